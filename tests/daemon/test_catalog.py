import math

from prometheus_client import generate_latest
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tensorgauge.core.metrics import Scrape
from tensorgauge.daemon.catalog import GROUPS, METRICS, markdown
from tests.support import REPOSITORY
from tests.support.prometheus import check_metrics


def test_the_metrics_page_is_current():
    assert (REPOSITORY / "docs/metrics.md").read_text() == markdown(), "run `make docs`"


def test_no_name_is_declared_twice():
    assert len(METRICS) == sum(len(group.metrics) for group in GROUPS)


def test_no_label_collides_with_one_that_prometheus_attaches():
    taken = {"job", "instance", "pod", "namespace", "container", "service", "node", "cluster"}
    assert not [metric.name for metric in METRICS.values() if taken & set(metric.labels)]


def test_promtool_and_the_openmetrics_parser_accept_every_declared_metric():
    scrape = Scrape()
    for metric in METRICS.values():
        labels = dict.fromkeys(metric.labels, "x")
        if metric.kind == "histogram":
            scrape.add_histogram(metric, [(1.0, 1), (math.inf, 2)], 3.0, labels)
        else:
            scrape.add(metric, 1, labels)
    assert check_metrics(generate_latest(scrape).decode()) == ""
    families = text_string_to_metric_families(openmetrics.generate_latest(scrape).decode())
    assert [family.documentation for family in families] == [m.help for m in METRICS.values()]
