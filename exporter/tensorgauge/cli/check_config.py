from datetime import UTC, datetime
from pathlib import Path

import click

from tensorgauge.children.supervisor import Supervisor
from tensorgauge.config import part_of
from tensorgauge.core.cron import load_timezone, next_firing
from tensorgauge.core.jobs import JobSettings
from tensorgauge.daemon.features import load_config, plan_jobs
from tensorgauge.memory.settings import MemoryConfig
from tensorgauge.text import format_seconds, printable


@click.command("check-config")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def command(file: Path) -> None:
    """Validate a configuration file, and say what it asks for."""
    config = load_config(file)
    memory = part_of(config, MemoryConfig)
    interval, window = memory.sampling.interval, memory.sampling.peak_window
    lines = [f"sample every {format_seconds(interval)}, peaks over {format_seconds(window)}"]
    lines += [f"workload {rule.name}: {rule.cmdline}" for rule in memory.processes.workloads]
    lines += [f"{job.key}: {_schedule(job.settings)}" for job in plan_jobs(config, Supervisor())]
    click.echo(f"{click.format_filename(file)} is valid.")
    for line in lines:
        click.echo(f"  {printable(line)}")


def _schedule(job: JobSettings) -> str:
    if not job.cron:
        return f"at start, then every {format_seconds(job.every or 0)}"
    zone = load_timezone(job.timezone)
    firing = next_firing(job.cron, zone, datetime.now(UTC)).astimezone(zone)
    return f"at start, then by cron '{job.cron}', next on {firing:%a %Y-%m-%d %H:%M %Z}"
