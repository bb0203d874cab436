import atexit
import sys

import pytest

from tensorgauge.profiler import Profiler, runtime
from tensorgauge.profiler.handover import FOLDER_VARIABLE
from tests.profiler.helpers import PRELUDE
from tests.support.daemon import environment


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The snapshot folder of this test and its children. It is as a new process to the profiler."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "profiles"))
    yield tmp_path / "profiles"
    if started := runtime._current:
        started.finish()
        atexit.unregister(started.finish)
        runtime._current = None


@pytest.fixture
def profiler():
    return Profiler()


@pytest.fixture
def start_writer(start_program, monkeypatch):
    """Starts a real program that has a `profiler`, and has been through the scope `step`."""

    def start(*args, **kwargs):
        monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
        program = start_program(*args, **kwargs)
        program.run(f"exec({PRELUDE!r}); profiler = Profiler()")
        program.run("with profiler.profile_context('step'): spike(20)")
        return program

    return start
