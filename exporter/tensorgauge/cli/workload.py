import click

from tensorgauge.core.errors import InputError
from tensorgauge.samples.profiled import WORKLOADS
from tensorgauge.text import safe_message


@click.command("workload")
@click.argument("kind", type=click.Choice(list(WORKLOADS)))
def command(kind: str) -> None:
    """Run a sample under the profiler, to check an installation."""
    from tensorgauge.profiler import Profiler, runtime

    load, extra = WORKLOADS[kind]
    try:
        title, work = load()
    except ImportError as error:
        cure = f"pip install 'tensorgauge[{extra}]'"
        raise InputError(f"can't load {extra} ({safe_message(str(error))}); {cure}") from None
    profiler = Profiler()
    profiler.profile_function(work)()
    runtime.current().publisher.flush()  # So that the summary can tell whether writing works.
    summary = profiler.get_summary()
    click.echo(f"{title}\n\n{summary}")
    if summary.snapshot_file and not summary.snapshot_error:
        click.echo(f"\nSnapshot for the daemon: {click.format_filename(summary.snapshot_file)}")
