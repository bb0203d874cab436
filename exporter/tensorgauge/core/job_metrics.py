from collections.abc import Iterable

from tensorgauge.core.errors import Reason, RunFailure, RunSkip
from tensorgauge.core.jobs import JobSettings, JobState
from tensorgauge.core.metrics import MetricGroup, Scrape


class JobMetrics:
    """Declares and fills the metrics that every kind of scheduled job has."""

    def __init__(
        self,
        group: MetricGroup,
        kind: str,
        label: str,
        failure_reasons: Iterable[Reason],
        skip_reasons: Iterable[Reason] = (),
    ) -> None:
        self._label = label
        self._failure_reasons = (*RunFailure, *failure_reasons)
        self._skip_reasons = (*RunSkip, *skip_reasons)
        self.success = group.gauge(
            f"{kind}_success", "1 if the latest run succeeded. Absent until one has ended.", [label]
        )
        self.runs = group.counter(f"{kind}_runs_total", "Runs ended, failed ones too.", [label])
        self.failures = group.counter(
            f"{kind}_failures_total",
            f"Failed runs, by reason: {', '.join(self._failure_reasons)}.",
            [label, "reason"],
        )
        self.skips = group.counter(
            f"{kind}_skips_total",
            f"Runs not attempted, by reason: {', '.join(self._skip_reasons)}.",
            [label, "reason"],
        )
        self.duration = group.gauge(
            f"{kind}_run_duration_seconds", "Length of the latest run, without queueing.", [label]
        )
        self.last_success = group.gauge(
            f"{kind}_last_success_timestamp_seconds", "When a run last succeeded.", [label]
        )
        self.due = group.gauge(
            f"{kind}_due_timestamp_seconds",
            "When the first run that has not ended is due. Long past means overdue.",
            [label],
        )

    def add(self, scrape: Scrape, job: JobState[JobSettings, object]) -> None:
        labels = {self._label: job.settings.name}
        if job.duration is not None:
            scrape.add(self.success, job.failure is None, labels)
        scrape.add(self.runs, job.runs, labels)
        scrape.add(self.duration, job.duration, labels)
        scrape.add(self.last_success, job.succeeded_at, labels)
        scrape.add(self.due, job.due_at, labels)
        # Counters start at 0, or increase() would miss each reason's first event.
        for metric, reasons, counts in (
            (self.failures, self._failure_reasons, job.failures),
            (self.skips, self._skip_reasons, job.skips),
        ):
            for reason, count in {**dict.fromkeys(reasons, 0), **counts}.items():
                scrape.add(metric, count, {**labels, "reason": reason})
