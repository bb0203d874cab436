"""The report for people: one column a variant."""

from collections.abc import Iterator, Sequence

from tensorgauge.probes.gate import GateResult
from tensorgauge.probes.records import Measurement, Timings
from tensorgauge.probes.settings import ProbeSettings
from tensorgauge.text import format_bytes, format_seconds, format_table, printable

_VERDICTS = {"ok": "ok", "noise": "within noise", "regression": "REGRESSION"}


def text_report(
    settings: ProbeSettings, runs: Sequence[Measurement], gate: GateResult | None
) -> str:
    facts, figures = [_facts(run) for run in runs], [_figures(run) for run in runs]
    # What all variants have in common is said once, above the table.
    common = {key: text for key, text in facts[0].items() if all(x[key] == text for x in facts)}
    columns = [
        {key: text for key, text in (own | numbers).items() if key not in common}
        for own, numbers in zip(facts, figures, strict=True)
    ]
    rows = [
        [key, *(column.get(key) or "-" for column in columns)]
        for key in dict.fromkeys(key for column in columns for key in column)
        if any(column.get(key) for column in columns)
    ]
    if len(runs) > 1:
        first = runs[0].latency.stats["p50"]
        speeds = [f"{first / run.latency.stats['p50']:.2f}x" for run in runs]
        rows = [["", *(run.variant for run in runs)], *rows, ["speed", *speeds]]
    heading = [["model", printable(settings.model)], *([k, v] for k, v in common.items() if v)]
    width = max(len(row[0]) for row in (*heading, *rows))
    sections = [
        [f"{key:{width}}  {text}" for key, text in heading],
        [format_table([[key.ljust(width), *cells] for key, *cells in rows], text_columns=1)],
        _remarks(settings, runs),
        _gate_lines(gate) if gate else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _facts(run: Measurement) -> dict[str, str]:
    return {
        "runtime": f"{run.info.runtime} {run.info.runtime_version}".strip(),
        "accelerator": run.accelerator,
        "hardware": "" if run.accelerator == "remote" else run.hardware,
        "precision": run.info.precision,
        "threads": run.info.threads,
        "inputs": run.info.input_shape,
        "model hash": run.info.model_hash,
    }


def _figures(run: Measurement) -> dict[str, str]:
    figures = {"samples": str(run.latency.samples), **_stats("latency", run.latency)}
    if tokens := run.tokens:
        figures |= _stats("time to first token", tokens.time_to_first_token)
        if tokens.time_to_first_answer_token != tokens.time_to_first_token:
            figures |= _stats("time to answer", tokens.time_to_first_answer_token)
        figures |= _stats("time per token", tokens.time_per_output_token)
        counts = {
            "tokens a second": tokens.output_tokens_per_second,
            "output tokens": tokens.output_tokens,
            "prompt tokens": tokens.prompt_tokens,
            "cached tokens": tokens.cached_tokens,
        }
        figures |= {key: f"{round(n, 1):g}" for key, n in counts.items() if n is not None}
    return figures | {
        "load": format_seconds(run.load_seconds) if run.load_seconds else "",
        "first inference": format_seconds(run.first_inference_seconds),
        "peak host memory": format_bytes(size) if (size := run.peak_resident_bytes) else "",
        "peak device memory": format_bytes(size) if (size := run.peak_device_bytes) else "",
    }


def _stats(title: str, summary: Timings | None) -> dict[str, str]:
    stats = summary.stats if summary else {}
    return {f"{title} {stat}": format_seconds(seconds) for stat, seconds in stats.items()}


def _remarks(settings: ProbeSettings, runs: Sequence[Measurement]) -> list[str]:
    variants: dict[str, list[str]] = {}
    for run in runs:
        fallbacks = [f"Fell back from {x.accelerator}: {x.message}." for x in run.fallbacks]
        for remark in (*fallbacks, *run.notes, *_over_budget(settings, run)):
            variants.setdefault(remark, []).append(run.variant)
    return [
        remark if len(names) == len(runs) else f"{', '.join(names)}: {remark}"
        for remark, names in variants.items()
    ]


def _over_budget(settings: ProbeSettings, run: Measurement) -> Iterator[str]:
    summaries = {
        "": run.latency,
        "ttft": run.tokens and run.tokens.time_to_first_token,
        "tpot": run.tokens and run.tokens.time_per_output_token,
    }
    for key, limit in settings.budget.items():
        figure, _, stat = key.rpartition("_")
        if (summary := summaries[figure]) and summary.stats.get(stat, 0) > limit:
            yield f"{key} is over its budget of {format_seconds(limit)}."


def _gate_lines(gate: GateResult) -> list[str]:
    outcome = "Passed" if gate.passed else f"Failed in each of {gate.runs} runs"
    lines = [f"{outcome}: p50 may be {gate.max_regression * 100:g}% slower than the baseline."]
    for each in gate.comparisons:
        then, now = format_seconds(each.baseline_p50), format_seconds(each.p50)
        title = f"{each.variant} {each.figure.replace('_', ' ')}".removeprefix("default ")
        lines.append(f"  {title}: {then} to {now}, {each.change:+.1%}, {_VERDICTS[each.verdict]}")
    if any(each.verdict == "noise" for each in gate.comparisons):
        lines.append("  To tell a change from noise, use more --iterations or a quieter machine.")
    return lines + [f"  {warning.removeprefix('default: ')}" for warning in gate.warnings]
