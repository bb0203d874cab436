from typing import Annotated, Literal

from tensorgauge.core.settings import SamplingSettings, Settings, at_least
from tensorgauge.gpu.vendors import VENDORS
from tensorgauge.memory.settings import ProcessSettings


class GpuSettings(Settings, frozen=True, kw_only=True):
    """The `gpu` section: which vendors to read, how often, and with what patience."""

    vendors: tuple[Literal[tuple(VENDORS)], ...] = tuple(VENDORS)  # type: ignore[valid-type]
    interval: Annotated[float, at_least("50ms")] | None = None
    timeout: Annotated[float, at_least("100ms")] = 3.0
    release: bool = False


class GpuConfig(Settings, frozen=True, kw_only=True):
    """The keys of the configuration file that GPUs depend on."""

    sampling: SamplingSettings = SamplingSettings()
    processes: ProcessSettings = ProcessSettings()  # For `max_gpu_pids`.
    gpu: GpuSettings = GpuSettings()
