"""Host memory as the daemon sees it: its sources, metrics and section of the page."""

import time

from tensorgauge.core.errors import SourceError
from tensorgauge.feature import Feature, Host, Source
from tensorgauge.memory import cgroup_metrics, metrics, page
from tensorgauge.memory.kubernetes.source import KubernetesSource
from tensorgauge.memory.proportional import sample_proportional
from tensorgauge.memory.records import (
    GpuHoldings,
    MemorySample,
    ProportionalSample,
    largest_holders,
)
from tensorgauge.memory.sampler import MemorySampler
from tensorgauge.memory.settings import MemoryConfig


class _ProcessSource(Source[MemoryConfig]):
    name = "processes"
    is_essential = True

    def __init__(self, sampler: MemorySampler, host: Host) -> None:
        self._sampler, self._state = sampler, host.state

    def interval(self, config: MemoryConfig) -> float:
        return config.sampling.interval

    def sample(self, config: MemoryConfig) -> MemorySample:
        settings, window = config.processes, config.sampling.peak_window
        holders, _ = largest_holders(self._state().samples(GpuHoldings), settings.max_gpu_pids)
        gpu_pids = {pid for pid, pid_namespace in holders if not pid_namespace}
        return self._sampler.sample(settings, window, time.monotonic(), gpu_pids)


class _ProportionalSource(Source[MemoryConfig]):
    name = "pss"

    def __init__(self, sampler: MemorySampler, host: Host) -> None:
        self._read, self._state = sampler.table.proportional, host.state

    def interval(self, config: MemoryConfig) -> float:
        return config.processes.pss_interval

    def sample(self, config: MemoryConfig) -> ProportionalSample | None:
        if not config.processes.pss:
            return None
        if not (memory := self._state().sample(MemorySample)):
            raise SourceError("it needs the processes source, which is down")
        return sample_proportional(memory, self._read)


def _sources(host: Host) -> list[Source[MemoryConfig]]:
    sampler = MemorySampler(host.procfs, host.sysfs)
    return [
        _ProcessSource(sampler, host),
        _ProportionalSource(sampler, host),
        KubernetesSource(sampler.pods),
    ]


FEATURE = Feature(
    config=MemoryConfig,
    sources=_sources,
    metrics=[metrics.GROUP, cgroup_metrics.GROUP],
    section=page.section,
)
