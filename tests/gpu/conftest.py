import sys
from pathlib import Path

import pytest

from tensorgauge.gpu import presence
from tensorgauge.memory.pid_namespaces import inspect_pid_namespaces
from tests.support.fake_host import FakeHost
from tests.support.gpu_amd import show_kernel_threads


def pytest_runtest_setup():
    if sys.platform != "linux":
        pytest.skip("needs Linux")


@pytest.fixture
def on_host():
    """For tests, marked `machine`, whose outcome differs inside a container."""
    if not inspect_pid_namespaces(Path("/proc")).on_host:
        pytest.skip("needs the host's PID namespace")


@pytest.fixture
def host(tmp_path):
    """A /proc in which any driver's PIDs can be looked up, wherever the tests run."""
    host = FakeHost(tmp_path)
    show_kernel_threads(host)
    host.write("proc/self/status", "NSpid:\t1\n")
    return host


@pytest.fixture
def no_real_gpus(tmp_path, host):
    """An environment that hides the machine's own libraries, if it has any."""
    empty = tmp_path / "empty"
    empty.mkdir()
    if presence.detect("nvidia", host.procfs, host.sysfs).library:
        (empty / "libnvidia-ml.so.1").touch()  # The linker gives up at one that it can't load.
    return {"ROCM_HOME": str(empty), "LD_LIBRARY_PATH": str(empty)}


@pytest.fixture
def watch(start_daemon, host, no_real_gpus):
    """Starts a daemon on the fake host with the given stand-ins, sampling fast."""

    def start(*libraries, config="", env=None, **options):
        env = no_real_gpus | (env or {})
        for library in libraries:
            env |= library.env
        config = f"sampling: {{interval: 100ms}}\n{config}"
        return start_daemon(config, *host.flags, env=env, **options)

    return start
