"""Profiles as the daemon sees them: the snapshot folder as a source, and its metrics."""

import time

from tensorgauge.feature import Feature, Host, Source
from tensorgauge.gpu.records import GpuSample
from tensorgauge.memory.records import MemorySample
from tensorgauge.profiles import metrics
from tensorgauge.profiles.reader import ProfileReader
from tensorgauge.profiles.records import ProfilesSample
from tensorgauge.profiles.settings import ProfilesConfig


class _ProfileSource(Source[ProfilesConfig]):
    name = "profiles"

    def __init__(self, host: Host) -> None:
        self._reader, self._state = ProfileReader(host.procfs), host.state

    def interval(self, config: ProfilesConfig) -> float:
        return config.sampling.interval

    def sample(self, config: ProfilesConfig) -> ProfilesSample:
        state = self._state()
        memory, gpus = state.sample(MemorySample), state.samples(GpuSample)
        return self._reader.sample(config.profiles, time.time(), memory, gpus)


FEATURE = Feature(
    config=ProfilesConfig, sources=lambda host: [_ProfileSource(host)], metrics=[metrics.GROUP]
)
