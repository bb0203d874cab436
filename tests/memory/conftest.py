from pathlib import Path

import pytest

from tensorgauge.core.state import DaemonState, ReloadState, SourceState
from tensorgauge.daemon.features import FEATURES
from tensorgauge.memory.sampler import MemorySampler
from tensorgauge.memory.settings import ProcessSettings, WorkloadRule
from tensorgauge.web.exposition import render
from tests.support.fake_host import FakeHost
from tests.support.metrics import Metrics


class Sampling:
    """Samples on a clock of its own, a second apart, and returns what a scrape would show."""

    def __init__(self, procfs, sysfs):
        self._roots = procfs, sysfs
        self.sampler = None
        self.now = 0.0

    def __call__(self, times=1, rules=None, **settings):
        self.sampler = self.sampler or MemorySampler(*self._roots)
        workloads = tuple(WorkloadRule(name=n, cmdline=c) for n, c in (rules or {}).items())
        for _ in range(times):
            self.now += 1
            self.latest = self.sampler.sample(
                ProcessSettings(workloads=workloads, **settings), 60, self.now
            )
        source = SourceState(name="processes", sample=self.latest, failure=None, duration=0, age=0)
        return Metrics(
            render(FEATURES, DaemonState(reload=ReloadState(succeeded_at=0), sources=(source,)))
        )


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


@pytest.fixture
def sample(host):
    return Sampling(host.procfs, host.sysfs)


@pytest.fixture
def sample_machine():
    if not Path("/proc/self/statm").exists():
        pytest.skip("needs Linux")
    sampling = Sampling(Path("/proc"), Path("/sys"))
    yield sampling
    if sampling.sampler:
        sampling.sampler.table.close()
