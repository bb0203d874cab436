"""Compares a run with a baseline report. Slower counts only when noise can't explain it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from tensorgauge.core.errors import InputError
from tensorgauge.core.reports import read_report
from tensorgauge.probes.records import Measurement, ModelInfo, Timings
from tensorgauge.text import printable

FORMAT_VERSION = 1
RUNS_TO_CONFIRM = 3
_NOISY_BASELINE = 0.1  # How far its p50 may lie above its quietest stretch.

Verdict = Literal["ok", "noise", "regression"]


class _Tokens(msgspec.Struct):
    time_to_first_token: Timings
    time_per_output_token: Timings | None = None


class ProbeBaseline(msgspec.Struct):
    """As much of a report's measurement as the gate needs."""

    variant: str
    accelerator: str
    hardware: str
    info: ModelInfo
    latency: Timings
    tokens: _Tokens | None = None


class _Report(msgspec.Struct):
    measurements: list[ProbeBaseline]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    variant: str
    figure: str
    baseline_p50: float
    p50: float
    change: float  # 0.1 is 10% slower.
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """Whether a run passed against its baseline, figure by figure."""

    max_regression: float
    runs: int
    passed: bool
    comparisons: list[Comparison]
    warnings: list[str]


def read_baseline(path: Path) -> dict[str, ProbeBaseline]:
    runs = read_report(path, _Report, "probe", FORMAT_VERSION, mib=1).measurements
    figures = [summary for run in runs for summary in _figures(run).values()]
    if not figures or not all(0 < x.stats.get("p50", 0) < 1e9 for x in figures):
        raise InputError(f"{path} holds no latency to compare with; record it from a good run")
    return {run.variant: run for run in runs}


def require_variants(baseline: dict[str, ProbeBaseline], names: Sequence[str]) -> None:
    """A gate that compared nothing would always pass."""
    if not baseline.keys() & set(names):
        message = f"the baseline has the variants {', '.join(baseline)}, not {', '.join(names)}"
        raise InputError(printable(f"{message}; record it again", 1000))


def run_gate(
    measure: Callable[[], Sequence[Measurement]], baseline: dict[str, ProbeBaseline], allowed: float
) -> tuple[Sequence[Measurement], GateResult]:
    """The last run, and the verdict on it.

    A whole process can be unlucky in its neighbours or its memory's layout, which no statistic of
    its own samples shows. So a figure must be slower in each of several fresh ones.
    """
    cleared: set[tuple[str, str]] = set()
    runs, suspect = 0, True
    while suspect and runs < RUNS_TO_CONFIRM:
        runs += 1
        measurements, comparisons = measure(), []
        for run in measurements:
            for each in _compare(run, baseline.get(run.variant), allowed):
                if each.verdict != "regression":
                    cleared.add((each.variant, each.figure))
                elif (each.variant, each.figure) in cleared:
                    each = replace(each, verdict="noise")
                comparisons.append(each)
        suspect = any(each.verdict == "regression" for each in comparisons)
    return measurements, GateResult(
        max_regression=allowed,
        runs=runs,
        passed=not suspect,
        comparisons=comparisons,
        warnings=[text for run in measurements for text in _warnings(run, baseline, allowed)],
    )


def _figures(run: Measurement | ProbeBaseline) -> dict[str, Timings]:
    figures = {"latency": run.latency}
    if run.tokens:
        figures["time_to_first_token"] = run.tokens.time_to_first_token
        if run.tokens.time_per_output_token:
            figures["time_per_output_token"] = run.tokens.time_per_output_token
    return figures


def _compare(run: Measurement, baseline: ProbeBaseline | None, allowed: float) -> list[Comparison]:
    if not baseline:
        return []
    if (shape := baseline.info.input_shape) != run.info.input_shape:
        message = f"the baseline's inputs were '{shape}', and these are '{run.info.input_shape}'"
        raise InputError(printable(f"{message}; use the same, or record it again", 1000))
    comparisons, earlier = [], _figures(baseline)
    for figure, now in _figures(run).items():
        if then := earlier.get(figure):
            comparisons.append(
                Comparison(
                    variant=run.variant,
                    figure=figure,
                    baseline_p50=then.stats["p50"],
                    p50=now.stats["p50"],
                    change=now.stats["p50"] / then.stats["p50"] - 1,
                    verdict=_verdict(now, limit=then.stats["p50"] * (1 + allowed)),
                )
            )
    return comparisons


def _verdict(now: Timings, limit: float) -> Verdict:
    # Noise only ever adds time, so it can't explain a run whose quietest stretch is too slow.
    # Nor does a slow stretch of the baseline raise the limit: one can be twice the rest.
    if now.p50_low > limit:
        return "regression"
    return "noise" if now.stats["p50"] > limit else "ok"


def _warnings(run: Measurement, baselines: dict[str, ProbeBaseline], allowed: float) -> list[str]:
    if not (baseline := baselines.get(run.variant)):
        return [f"The baseline has no variant {run.variant}, so it was not compared."]
    conditions = {
        "accelerator": (baseline.accelerator, run.accelerator),
        "hardware": (baseline.hardware, run.hardware),
        **{
            name.replace("_", " "): (getattr(baseline.info, name), getattr(run.info, name))
            for name in ("runtime", "runtime_version", "precision", "threads", "model_hash")
        },
    }
    texts = [
        f"{name} was {then or 'unset'}, and is {now or 'unset'}."
        for name, (then, now) in conditions.items()
        if then != now
    ]
    for figure, summary in _figures(baseline).items():
        title = figure.replace("_", " ")
        if figure not in _figures(run):
            texts.append(f"this run has no {title}, so that was not compared.")
        elif summary.stats["p50"] > summary.p50_low * (1 + max(allowed, _NOISY_BASELINE)):
            texts.append(f"the baseline's {title} was noisy, and may hide a regression.")
    return [printable(f"{run.variant}: {text}", 400) for text in texts]
