import platform

from tensorgauge import __version__
from tensorgauge.core.metrics import MetricGroup, Scrape
from tensorgauge.core.state import DaemonState

GROUP = MetricGroup(
    "The exporter", "Sources are sampled in the background, and a scrape shows their latest sample."
)

BUILD_INFO = GROUP.gauge("build_info", "Always 1.", ["version", "python_version"])
SOURCE_UP = GROUP.gauge(
    "source_up",
    "1 if the source has a fresh sample. At 0, all of its series are withdrawn.",
    ["source"],
)
SOURCE_DURATION = GROUP.gauge(
    "source_duration_seconds", "How long the source's latest attempt took.", ["source"]
)
SOURCE_AGE = GROUP.gauge(
    "source_sample_age_seconds", "Time since the source's latest good sample.", ["source"]
)
RELOAD_SUCCESSFUL = GROUP.gauge(
    "config_last_reload_successful", "0 if the latest reload failed and the old settings remain."
)
RELOAD_TIME = GROUP.gauge(
    "config_last_reload_success_timestamp_seconds", "When the settings in use were loaded."
)
CLOCK_JUMPS = GROUP.counter("clock_jumps_total", "Times the wall clock was set by 5 s or more.")
OMITTED = GROUP.gauge(
    "cap_omitted", "How many things have no series of their own because of this cap.", ["cap"]
)


@GROUP.filled_by
def fill(state: DaemonState, scrape: Scrape) -> None:
    scrape.add(BUILD_INFO, 1, {"version": __version__, "python_version": platform.python_version()})
    scrape.add(RELOAD_SUCCESSFUL, state.reload.error is None)
    scrape.add(RELOAD_TIME, state.reload.succeeded_at)
    scrape.add(CLOCK_JUMPS, state.clock_jumps)
    for source in state.sources:
        labels = {"source": source.name}
        scrape.add(SOURCE_UP, source.up, labels)
        scrape.add(SOURCE_DURATION, source.duration, labels)
        scrape.add(SOURCE_AGE, source.age, labels)
