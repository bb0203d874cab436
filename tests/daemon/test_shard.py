import pytest

from tensorgauge.daemon.shard import Shard
from tests.support.daemon import run_cli

JOBS = [f"probe model-{number}" for number in range(600)]


def owners(count):
    return {job: [i for i in range(count) if Shard(i, count).owns(job)] for job in JOBS}


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_each_job_has_one_owner_and_the_shares_are_near_even(count):
    found = list(owners(count).values())
    assert {len(indexes) for indexes in found} == {1}
    assert min(found.count([index]) for index in range(count)) > 0.75 * len(JOBS) / count


def test_a_new_replica_only_takes_jobs_and_moves_no_other():
    before, after = owners(3), owners(4)
    assert {after[job][0] for job in JOBS if after[job] != before[job]} == {3}


def test_a_lower_count_takes_no_job_from_a_replica_that_stays():
    before, after = owners(5), owners(2)
    assert {before[job][0] for job in JOBS if after[job] != before[job]} == {2, 3, 4}


def test_owners_stay_the_same_from_release_to_release():
    """Otherwise jobs would run twice during an upgrade."""
    assert [index for (index,) in owners(3).values()][:8] == [2, 0, 2, 1, 2, 2, 0, 1]


def test_the_index_may_be_the_end_of_a_pods_name():
    assert Shard.parse("gpu-2-runner-11/12") == Shard.parse("11/12") == Shard(11, 12)


@pytest.mark.parametrize(
    ("text", "cause"), [("3/3", "from 0 to 2"), ("0/0", "from 1 to"), ("-1/3", "INDEX/COUNT")]
)
def test_a_bad_shard_is_explained(text, cause):
    done = run_cli("serve", "--web.listen-address=127.0.0.1:0", f"--jobs.shard={text}")
    assert (done.returncode, cause in done.stderr) == (2, True)
