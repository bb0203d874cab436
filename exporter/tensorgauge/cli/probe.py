from contextlib import closing
from pathlib import Path
from typing import Any

import click

from tensorgauge.children.supervisor import Supervisor
from tensorgauge.config import part_of
from tensorgauge.config.scalars import suggestion
from tensorgauge.core.errors import InputError, JobError
from tensorgauge.core.reports import require_writable, write_whole
from tensorgauge.core.settings import at_least, parse_url
from tensorgauge.core.units import parse_percentage
from tensorgauge.daemon.features import load_config
from tensorgauge.probes.arguments import probe_settings
from tensorgauge.probes.gate import read_baseline, require_variants, run_gate
from tensorgauge.probes.reports.json import json_report
from tensorgauge.probes.reports.progress import show_progress
from tensorgauge.probes.reports.text import text_report
from tensorgauge.probes.run import ProbeRun
from tensorgauge.probes.runtimes import RUNTIMES
from tensorgauge.probes.settings import MAX_ITERATIONS, ProbesConfig, ProbeSettings
from tensorgauge.probes.variants import MAX_THREADS, PRECISIONS
from tensorgauge.text import printable

_FILE = click.Path(path_type=Path, readable=False)
_EXAMPLES = """\b
Examples:
  tensorgauge probe model.onnx --input sequence_length=128
  tensorgauge probe model.pt2 --accelerator cuda --precision fp32 --precision fp16
  tensorgauge probe pipeline.py:load --baseline main.json --max-regression 10%
  tensorgauge probe smol --url http://127.0.0.1:8000/v1
  tensorgauge probe --config tensorgauge.yaml embed"""


@click.command("probe", epilog=_EXAMPLES)
@click.argument("target", metavar="MODEL|NAME")
@click.option("--config", type=_FILE, metavar="FILE", help="Run the probe NAME of this file.")
@click.option("--runtime", type=click.Choice(list(RUNTIMES)), help="If MODEL doesn't show it.")
@click.option("--warmup", type=click.IntRange(0, MAX_ITERATIONS), metavar="N", help="Default: 20.")
@click.option(
    "--iterations", type=click.IntRange(1, MAX_ITERATIONS), metavar="N", help="Default: 200."
)
@click.option(
    "--max-time",
    type=at_least("1ms").parse,
    metavar="DURATION",
    help="Make do with the samples taken by then.",
)
@click.option("--timeout", type=at_least("100ms").parse, metavar="DURATION", help="Default: 10m.")
@click.option(
    "--accelerator",
    "accelerators",
    type=str.lower,
    multiple=True,
    metavar="NAME",
    help="Repeat it to try several in order. Default: cpu.",
)
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    multiple=True,
    help="Repeat it to compare several.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="SHAPE",
    help="NAME=1x128, NAME=1x128:int64, DIMENSION=128, or FILE.npz.",
)
@click.option("--threads", type=click.IntRange(1, MAX_THREADS), metavar="N", help="CPU threads.")
@click.option("--signature", metavar="NAME", help="Of a SavedModel or a LiteRT model.")
@click.option("--gpu", metavar="INDEX|UUID", help="Default: the first that is visible.")
@click.option("--python", metavar="PATH", help="The interpreter that has the runtime.")
@click.option("--url", type=parse_url, metavar="URL", help="Probe MODEL on this server.")
@click.option("--api", type=click.Choice(["chat", "completions", "embeddings"]))
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the server's key.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]))
@click.option("--output", type=_FILE, metavar="FILE", help="Save the report; *.json means JSON.")
@click.option("--baseline", type=_FILE, metavar="REPORT", help="Fail if slower than this report.")
@click.option(
    "--max-regression",
    type=parse_percentage,
    metavar="PERCENT",
    help="How much slower p50 may be. Default: 10%.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show the runtime's output and tracebacks.")
def command(
    target: str,
    config: Path | None,
    output_format: str | None,
    output: Path | None,
    baseline: Path | None,
    max_regression: float | None,
    verbose: bool,
    **options: Any,
) -> None:
    """Time a model, a Python call or a server, once."""
    if max_regression is not None and not baseline:
        raise click.UsageError("--max-regression needs --baseline")
    settings = probe_settings(target, _configured(config, target) if config else None, options)
    if earlier := baseline and read_baseline(baseline):
        require_variants(earlier, [variant.name for variant in settings.resolved_variants()])
    if output:
        require_writable(output)
        if baseline and output.exists() and output.samefile(baseline):
            raise click.UsageError("--output would overwrite the baseline; name another file")
    suffix = output.suffix.lower() if output else ""
    as_json = output_format == "json" or (not output_format and suffix == ".json")

    try:
        with closing(Supervisor()) as supervisor, show_progress(plain=verbose) as progress:
            run = ProbeRun(supervisor, settings, progress=progress, show_output=verbose)
            if earlier:
                allowed = 0.1 if max_regression is None else max_regression
                measurements, gate = run_gate(run.measure, earlier, allowed)
            else:
                measurements, gate = run.measure(), None
    except JobError as error:
        if as_json and not output:  # The file may hold the last good report.
            click.echo(json_report(settings, failure=error))
        click.echo(f"The probe failed ({error.reason}): {error}", err=True)
        raise SystemExit(1) from None

    table = text_report(settings, measurements, gate)
    report = json_report(settings, measurements, gate) if as_json else table
    click.echo(table if output else report)
    if output:
        write_whole(output, f"{report}\n".encode())
    if gate and not gate.passed:
        raise SystemExit(1)


def _configured(config: Path, name: str) -> ProbeSettings:
    probes = {probe.name: probe for probe in part_of(load_config(config), ProbesConfig).probes}
    if name not in probes:
        hint = suggestion(name, probes) or f"; it has {', '.join(probes) or 'none'}"
        raise InputError(printable(f"{config} has no probe '{name}'{hint}", 1000))
    return probes[name]
