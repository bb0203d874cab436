"""Turns the daemon's state into a scrape, in either of Prometheus's text formats."""

from collections.abc import Sequence
from typing import Any

from prometheus_client import exposition
from prometheus_client.openmetrics import exposition as openmetrics

from tensorgauge.core import exporter_metrics
from tensorgauge.core.metrics import MetricGroup, Scrape
from tensorgauge.core.state import DaemonState
from tensorgauge.feature import Feature

TEXT = "text/plain; version=0.0.4; charset=utf-8"
OPENMETRICS = "application/openmetrics-text; version=1.0.0; charset=utf-8"


def metric_groups(features: Sequence[Feature[Any]]) -> list[MetricGroup]:
    return [*(group for feature in features for group in feature.metrics), exporter_metrics.GROUP]


def render(features: Sequence[Feature[Any]], state: DaemonState, content_type: str = TEXT) -> bytes:
    scrape = Scrape()
    for group in metric_groups(features):
        for fill in group.fillers:
            fill(state, scrape)
    encoder = openmetrics if content_type == OPENMETRICS else exposition
    return bytes(encoder.generate_latest(scrape))
