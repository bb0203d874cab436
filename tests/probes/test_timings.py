import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorgauge.probes.records import BUCKET_BOUNDS
from tensorgauge.probes.timings import count_in_buckets, summarise


@pytest.mark.parametrize(("count", "last"), [(59, "p50"), (60, "p95"), (299, "p95"), (300, "p99")])
def test_a_percentile_is_given_only_with_enough_samples_and_is_numpys(count, last):
    samples = np.random.default_rng(0).lognormal(size=count)
    stats = summarise(list(samples)).stats
    assert list(stats)[-1] == last
    assert stats.pop("mean") == pytest.approx(samples.mean())
    assert stats == pytest.approx({key: np.percentile(samples, int(key[1:])) for key in stats})


@given(st.lists(st.floats(0, 1000), min_size=1))
def test_every_sample_is_counted_and_p50_lies_in_its_interval(samples):
    summary = summarise(samples)
    assert summary.p50_low <= summary.stats["p50"] <= summary.p50_high
    assert sum(count_in_buckets(samples).values()) == len(samples)


def test_the_interval_covers_the_true_median_and_a_slow_stretch():
    draw = random.Random(0).lognormvariate
    summaries = [summarise([draw(0, 1) for _ in range(30)]) for _ in range(400)]
    assert sum(each.p50_low <= 1 <= each.p50_high for each in summaries) >= 380
    assert summarise([1.0] * 160 + [2.0] * 40).p50_high == 2


def test_a_change_of_a_tenth_always_crosses_a_bound_and_a_bound_is_in_its_own_bucket():
    assert all(1 < high / low < 1.1 for low, high in pairwise(BUCKET_BOUNDS[:-1]))
    assert count_in_buckets([BUCKET_BOUNDS[7]]) == {7: 1}
