"""Probes: slower than before, over budget, failing, late, or on the wrong device."""

from collections.abc import Iterator

from tensorgauge.alerts.phrases import DURATION, NODE, PERCENTAGE
from tensorgauge.alerts.settings import MINUTE
from tensorgauge.alerts.writer import Alert, PrometheusRule, RecordingRule, RuleWriter

_ALIKE = ("probe", "variant", "accelerator", "hardware")
_PROBE = (
    "{{ $labels.probe }}"
    '{{ with $labels.variant }}{{ if ne . "default" }} ({{ . }}){{ end }}{{ end }}'
)
_HARDWARE = '{{ with $labels.hardware }}{{ if ne . "unknown" }} on {{ . }}{{ end }}{{ end }}'


def rules(w: RuleWriter) -> Iterator[PrometheusRule]:
    latency = w.settings.latency
    yield from _regression(w, "Latency", "latency", "latency")
    yield from _regression(w, "TimeToFirstToken", "time_to_first_token", "time to first token")
    yield from _regression(w, "TimePerToken", "time_per_output_token", "time per output token")
    yield _over_budget(w)
    yield Alert(
        "TensorgaugeProbeFellBack",
        "warning",
        "A probe's model runs on the CPU, not on the accelerator that it asked for.",
        f"Probe {_PROBE} on {NODE} wanted {{{{ $labels.wanted }}}}, and ran on "
        "{{ $labels.accelerator }}: {{ $labels.reason }}.",
        w.metric("probe_fallback_info", 'accelerator=~"cpu|cpu_only"'),
        pending=latency.failing_for,
    )
    yield Alert(
        "TensorgaugeProbeFailing",
        "warning",
        "A probe's latest run failed, so its latency is unknown.",
        f"Probe {_PROBE} on {NODE} has had no good run for at least "
        f"{w.duration(latency.failing_for)}. The daemon's page has the error.",
        f"{w.metric('probe_success')} == 0",
        pending=latency.failing_for,
    )
    yield Alert(
        "TensorgaugeProbeOverdue",
        "warning",
        "A probe's run is long overdue, so its figures are old.",
        f"Probe {_PROBE} on {NODE} was due {DURATION} ago, and has not ended.",
        f"time() - {w.metric('probe_due_timestamp_seconds')} > {w.seconds(latency.overdue_by)}",
    )


def _over_budget(w: RuleWriter) -> Alert:
    def excess(figure: str, budget: str) -> str:
        return f"""label_replace(
          {w.metric(f"probe_{figure}_seconds")}
            / ignoring (variant, accelerator, hardware) group_left ()
              {w.metric(f"probe_{budget}_seconds")} - 1 > 0,
          "figure", "{figure}", "", ""
        )"""

    return Alert(
        "TensorgaugeLatencyOverBudget",
        "warning",
        "A probe is slower than its budget allows.",
        f"The {{{{ $labels.stat }}}} {{{{ $labels.figure }}}} of {_PROBE} on {NODE} is "
        f"{PERCENTAGE} over its budget.",
        f"""
        {excess("latency", "budget")}
        or {excess("time_to_first_token", "time_to_first_token_budget")}
        or {excess("time_per_output_token", "time_per_output_token_budget")}
        """,
        pending=w.settings.latency.over_budget_for,
    )


def _regression(w: RuleWriter, title: str, metric: str, words: str) -> Iterator[PrometheusRule]:
    """benchmarks/alert_accuracy.py measures these; run it after changing them."""
    latency = w.settings.latency
    name = f"Tensorgauge{title}Regression"
    alike = w.fleet(*_ALIKE)
    median, recent, baseline = (
        f"probe:tensorgauge_{metric}_seconds:{operation}"
        for operation in ("p50", "recent", "baseline")
    )
    half, window, long_window = (w.duration(times * latency.window) for times in (0.5, 1, 3))
    length = w.duration(latency.baseline)
    past = f"{median}[{length}] offset {window}"
    limit = f"{1 + latency.slowdown:g}"
    runs = w.metric("probe_runs_total")

    def figure(record: str) -> str:
        labels = alike.split(", ")
        matchers = ",".join(f"{label}=%q" for label in labels)
        values = " ".join(f"$labels.{label}" for label in labels)
        lookup = f'printf "{record}{{{matchers}}}" {values} | query'
        return f"{{{{ range {lookup} }}}}{{{{ .Value | humanizeDuration }}}}{{{{ end }}}}"

    # Without `instance`, the history goes on through a rollout.
    series = w.metric(f"probe_{metric}_seconds", 'stat="p50"')
    yield RecordingRule(median, f"quantile by ({alike}) (\n  0.5, {series} > 0\n)")
    yield RecordingRule(recent, f"quantile_over_time(0.5, {median}[{window}])\nand {median}")
    yield RecordingRule(
        baseline,
        f"""
        quantile_over_time(0.5, {past})
        and {median}
        and count_over_time({median}[{length}] offset {w.duration(latency.history)})
        """,
    )
    yield Alert(
        name,
        "warning",
        f"A probe's {words} has risen, and stayed there.",
        f"The median {words} of {_PROBE}{_HARDWARE} is {PERCENTAGE} above its baseline: "
        f"{figure(recent)} over the last {window}, against {figure(baseline)}.",
        f"""
        {recent} / {baseline} - 1
        and (
          {recent} > {limit} * {baseline}
          # Beyond what is usual for this probe, such as a daily swing.
          and {recent}
            > quantile_over_time(0.9, {past})
          # Back from a gap, its first runs are not yet a median.
          and count_over_time({median}[{half}] offset {half})
          # One slow run of a rare probe fills the window, so those take a longer one.
          unless (
            quantile_over_time(0.5, {median}[{long_window}])
              <= {limit} * {baseline}
            and on ({w.fleet("probe")})
              sum by ({w.fleet("probe")}) (changes({runs}[{window}])) < 5
          )
        or
          # Once firing, it stays until half of the slowdown is gone.
          {recent} > {1 + latency.slowdown / 2:g} * {baseline}
          and on ({alike}) {w.firing(name)}
        )
        """,
        lingering=15 * MINUTE,
    )
