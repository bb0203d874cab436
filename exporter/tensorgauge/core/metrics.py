"""How a metric is declared, and how a scrape is filled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from prometheus_client import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from tensorgauge.core.state import DaemonState

PREFIX = "tensorgauge_"
MetricType = Literal["gauge", "counter", "histogram"]
Labels = Mapping[str, str]
_Pairs = tuple[tuple[str, str], ...]

_as_go: Callable[[float], str] = floatToGoString


@dataclass(frozen=True, eq=False)
class Metric:
    """The one declaration of a metric, from which scrapes and docs/metrics.md are made."""

    name: str
    kind: MetricType
    help: str
    labels: tuple[str, ...]  # All that it may carry.


class Scrape(Collector):
    """The series of one scrape. Each has its own, so what has left the store is gone from it."""

    def __init__(self) -> None:
        self._families: dict[Metric, Family] = {}
        self._seen: set[tuple[Metric, _Pairs]] = set()

    def add(self, metric: Metric, value: float | None, labels: Labels | None = None) -> None:
        """Unknown is no series: None adds nothing."""
        if value is not None and (known := self._claim(metric, labels or {})) is not None:
            self._families[metric].add_sample(metric.name, known, value)

    def add_histogram(
        self, metric: Metric, buckets: Sequence[tuple[float, int]], total: float, labels: Labels
    ) -> None:
        """`buckets` has upper bounds with cumulative counts, and ends with infinity."""
        if (known := self._claim(metric, labels)) is not None:
            add = self._families[metric].add_sample
            for bound, count in buckets:
                add(f"{metric.name}_bucket", known | {"le": _as_go(bound)}, count)
            add(f"{metric.name}_count", known, buckets[-1][1])
            add(f"{metric.name}_sum", known, total)

    def collect(self) -> Iterable[Family]:
        return self._families.values()

    def _claim(self, metric: Metric, labels: Labels) -> dict[str, str] | None:
        """The labels that have a value, or None if the scrape has this series already.

        Two names from outside can become one label once cleaned. Prometheus too keeps the first.
        """
        if undeclared := labels.keys() - metric.labels:
            raise ValueError(f"{metric.name} does not declare the labels {sorted(undeclared)}")
        known, identity = _cleaned(tuple(labels.items()))
        if (metric, identity) in self._seen:
            return None
        self._seen.add((metric, identity))
        if metric not in self._families:
            name = metric.name.removesuffix("_total") if metric.kind == "counter" else metric.name
            self._families[metric] = Family(name, metric.help, metric.kind)
        return known


@lru_cache(maxsize=1)  # Most series have the labels of the one before.
def _cleaned(labels: _Pairs) -> tuple[dict[str, str], _Pairs]:
    # A lone surrogate, as in a file's name that is not UTF-8, would fail the whole scrape.
    known = {key: text.encode(errors="replace").decode() for key, text in sorted(labels) if text}
    return known, tuple(known.items())


Filler = Callable[[DaemonState, Scrape], None]


@dataclass
class MetricGroup:
    """Metrics on one subject with the code that fills them: a section of docs/metrics.md."""

    title: str
    introduction: str
    metrics: list[Metric] = field(default_factory=list)
    fillers: list[Filler] = field(default_factory=list)

    def gauge(self, name: str, help_text: str, labels: Sequence[str] = ()) -> Metric:
        return self._declare(name, "gauge", help_text, labels)

    def counter(self, name: str, help_text: str, labels: Sequence[str] = ()) -> Metric:
        return self._declare(name, "counter", help_text, labels)

    def histogram(self, name: str, help_text: str, labels: Sequence[str] = ()) -> Metric:
        return self._declare(name, "histogram", help_text, labels)

    def filled_by(self, function: Filler) -> Filler:
        """Decorates a function that adds this group's series to a scrape."""
        self.fillers.append(function)
        return function

    def _declare(
        self, name: str, kind: MetricType, help_text: str, labels: Sequence[str]
    ) -> Metric:
        self.metrics.append(Metric(PREFIX + name, kind, help_text, tuple(labels)))
        return self.metrics[-1]
