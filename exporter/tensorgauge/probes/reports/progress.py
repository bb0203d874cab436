"""Progress, on standard error: a bar on a terminal, and a line a phase in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tensorgauge.probes.run import RunProgress


@contextmanager
def show_progress(plain: bool) -> Iterator[RunProgress]:
    if plain or not sys.stderr.isatty():

        def log(variant: str, phase: str, done: int, total: int) -> None:
            if not done:
                click.echo(_title(variant, phase) + (f" ({total})" if total else ""), err=True)

        yield log
        return

    from rich import console, progress

    # Drawn only when the child reports: a refreshing thread would compete with the model.
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
    ) as bar:
        task = bar.add_task("starting", count="")

        def draw(variant: str, phase: str, done: int, total: int) -> None:
            title, count = _title(variant, phase), f"{done}/{total}" if total else ""
            bar.update(task, description=title, completed=done, total=total or 1, count=count)
            bar.refresh()

        yield draw


def _title(variant: str, phase: str) -> str:
    return phase if variant == "default" else f"{variant}: {phase}"
