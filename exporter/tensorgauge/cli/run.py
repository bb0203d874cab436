import os
import signal
import subprocess
import sys
from pathlib import Path

import click

import tensorgauge
from tensorgauge.core.errors import InputError
from tensorgauge.profiler.handover import FOLDER_VARIABLE, TENSOR_INTERVAL_VARIABLE, named_folder
from tensorgauge.text import printable

_BOOTSTRAP = Path(tensorgauge.__file__).with_name("profiler") / "bootstrap"


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--track-tensors", is_flag=True, help="Also count live tensors, every 30 s.")
@click.argument("program", nargs=-1, required=True, type=click.UNPROCESSED)
def command(program: tuple[str, ...], track_tensors: bool) -> None:
    """Profile a Python program without editing it.

    Every Python process that PROGRAM starts is profiled passively, for the daemon to export:

    \b
      tensorgauge run -- python train.py
      tensorgauge run -- torchrun --nproc-per-node 8 train.py
    """
    environment = dict(os.environ)
    search_path = (str(_BOOTSTRAP), environment.get("PYTHONPATH"))
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    if folder := named_folder():  # Made absolute, as the program may change its directory.
        environment[FOLDER_VARIABLE] = folder
    if track_tensors:
        environment.setdefault(TENSOR_INTERVAL_VARIABLE, "30")
    try:
        _become(program, environment)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it has no name"
        hint = f"; try: tensorgauge run -- python {program[0]}" * program[0].endswith(".py")
        raise InputError(printable(f"can't run '{program[0]}': {cause}{hint}", 500)) from None


def _become(program: tuple[str, ...], environment: dict[str, str]) -> None:
    """With no process in between, signals, the terminal and the exit status are the program's."""
    if sys.platform == "win32":  # It has no true exec.
        sys.exit(subprocess.call(program, env=environment))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(program[0], program, environment)
