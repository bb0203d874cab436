"""Probes as the daemon sees them: a job for each, metrics and a section of the page."""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import partial
from urllib.parse import urlsplit

from tensorgauge.children.supervisor import Supervisor
from tensorgauge.feature import Feature, JobPlan
from tensorgauge.probes import metrics, page
from tensorgauge.probes.records import Histogram, Measurement, ProbeResult
from tensorgauge.probes.run import ProbeRun
from tensorgauge.probes.settings import ProbesConfig, ProbeSettings

_MAX_HISTOGRAMS = 64


def probe_queue(settings: ProbeSettings) -> str:
    """Probes in one queue take turns: two on one device or server would each time the other.

    All local probes share one, since a probe on a GPU needs the CPU too.
    """
    if not settings.url:
        return "probes"
    address = urlsplit(settings.url)
    return f"server {address.hostname}:{address.port or address.scheme}"


def run_probe(
    supervisor: Supervisor,
    settings: ProbeSettings,
    previous: ProbeResult | None,
    cancelled: threading.Event,
) -> ProbeResult:
    earlier = previous.measurements if previous else ()
    run = ProbeRun(supervisor, settings, cancelled, scheduled=True, earlier=earlier)
    measurements = run.measure()
    histograms = _accumulate(previous.histograms if previous else (), measurements)
    return ProbeResult(measurements=measurements, histograms=histograms)


def _accumulate(
    earlier: Sequence[Histogram], measurements: Sequence[Measurement]
) -> tuple[Histogram, ...]:
    """Histograms of accelerators that this run did not use stay, or they would seem to reset."""
    histograms = {(each.variant, each.accelerator, each.hardware): each for each in earlier}
    for run in measurements:
        old = histograms.pop(key := (run.variant, run.accelerator, run.hardware), None)
        seconds = run.latency.stats["mean"] * run.latency.samples
        histograms[key] = Histogram(
            variant=run.variant,
            accelerator=run.accelerator,
            hardware=run.hardware,
            buckets=dict(Counter(run.buckets) + Counter(old.buckets if old else {})),
            total_seconds=seconds + (old.total_seconds if old else 0),
        )
    return tuple(histograms.values())[-_MAX_HISTOGRAMS:]


def _jobs(config: ProbesConfig, supervisor: Supervisor) -> list[JobPlan]:
    return [
        JobPlan("probe", probe, probe_queue(probe), partial(run_probe, supervisor, probe))
        for probe in config.probes
    ]


FEATURE = Feature(config=ProbesConfig, jobs=_jobs, metrics=[metrics.GROUP], section=page.section)
