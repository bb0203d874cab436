import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tensorgauge.core.metrics import MetricGroup, Scrape
from tests.support.metrics import Metrics


@given(st.text(min_size=1), st.floats(allow_nan=False) | st.integers(0, 2**53) | st.booleans())
def test_the_official_parser_reads_back_any_label_and_value(label, value):
    metric, scrape = (
        MetricGroup("", "").gauge("example", 'A "quote" and a \\.', ["a", "b"]),
        Scrape(),
    )
    scrape.add(metric, value, {"a": label, "b": ""})
    (family,) = text_string_to_metric_families(openmetrics.generate_latest(scrape).decode())
    assert family.documentation == metric.help
    assert [(sample.labels, sample.value) for sample in family.samples] == [({"a": label}, value)]


def test_a_scrape_holds_no_unknown_value_duplicate_or_undeclared_label():
    metric, scrape = MetricGroup("", "").gauge("example", "Example.", ["a"]), Scrape()
    for value, label in ((None, "unknown"), (1, "twice"), (2, "twice")):
        scrape.add(metric, value, {"a": label})
    assert Metrics(generate_latest(scrape)).value("example") == 1
    with pytest.raises(ValueError, match="does not declare"):
        scrape.add(metric, 1, {"b": "x"})


def test_a_name_that_is_not_utf_8_costs_only_its_character():
    metric, scrape = MetricGroup("", "").gauge("example", "Example.", ["a"]), Scrape()
    scrape.add(metric, 1, {"a": "caf\udce9"})
    assert Metrics(generate_latest(scrape)).value("example", a="caf?") == 1
