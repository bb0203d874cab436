"""The settings for processes and workloads."""

from typing import Annotated

from tensorgauge.core.errors import SettingError
from tensorgauge.core.settings import (
    Count,
    Name,
    Pattern,
    SamplingSettings,
    Settings,
    at_least,
    require_unique_names,
)
from tensorgauge.memory.kubernetes.settings import KubernetesSettings
from tensorgauge.memory.records import OTHER


class WorkloadRule(Settings, frozen=True, kw_only=True):
    name: Name
    cmdline: Pattern

    def __post_init__(self) -> None:
        if self.name == OTHER:
            raise SettingError("this name is kept for the workloads past 'max_workloads'", "name")


class ProcessSettings(Settings, frozen=True, kw_only=True):
    max_pids: Count = 50
    max_gpu_pids: Count = 512
    max_workloads: Count = 100
    max_cgroups: Count = 250
    pss: bool = False
    pss_interval: Annotated[float, at_least("1s")] = 60.0
    workloads: tuple[WorkloadRule, ...] = ()

    def __post_init__(self) -> None:
        require_unique_names("workloads", [rule.name for rule in self.workloads])


class MemoryConfig(Settings, frozen=True, kw_only=True):
    """The keys of the configuration file that host memory depends on."""

    sampling: SamplingSettings = SamplingSettings()
    processes: ProcessSettings = ProcessSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()
