import contextlib
from typing import Annotated

from tensorgauge.core.errors import SettingError
from tensorgauge.core.settings import (
    Count,
    FilePath,
    Mark,
    Name,
    Parsed,
    Pattern,
    SamplingSettings,
    Settings,
    at_least,
    parse_url,
    require_unique_names,
)
from tensorgauge.memory.records import OTHER


class WorkloadRule(Settings, frozen=True, kw_only=True):
    """Names the processes whose command line matches a pattern."""

    name: Name
    cmdline: Pattern

    def __post_init__(self) -> None:
        if self.name == OTHER:
            raise SettingError("this name is kept for the workloads past 'max_workloads'", "name")


class ProcessSettings(Settings, frozen=True, kw_only=True):
    """The `processes` section: how workloads are named, and the caps on their series."""

    max_pids: Count = 50
    max_gpu_pids: Count = 512
    max_workloads: Count = 100
    max_cgroups: Count = 250
    pss: bool = False
    pss_interval: Annotated[float, at_least("1s")] = 60.0
    workloads: tuple[WorkloadRule, ...] = ()

    def __post_init__(self) -> None:
        require_unique_names("workloads", [rule.name for rule in self.workloads])


_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def _parse_api_url(text: str) -> str:
    with contextlib.suppress(ValueError):
        if "@" not in text:
            return parse_url(text)
    raise ValueError("expected https://HOST:PORT, without credentials")


class KubernetesSettings(Settings, frozen=True, kw_only=True):
    """The `kubernetes` section: how the daemon learns about pods."""

    node: str | None = None
    api_url: Annotated[str, Parsed(_parse_api_url), Mark.SECRET] | None = None
    token_file: FilePath = f"{_SERVICE_ACCOUNT}/token"
    ca_file: FilePath = f"{_SERVICE_ACCOUNT}/ca.crt"
    container: str | None = None
    memory_limit_file: FilePath | None = None

    def __post_init__(self) -> None:
        if self.container and not self.memory_limit_file:
            raise SettingError("this names the container of 'memory_limit_file'", "container")


class MemoryConfig(Settings, frozen=True, kw_only=True):
    """The keys of the configuration file that host memory depends on."""

    sampling: SamplingSettings = SamplingSettings()
    processes: ProcessSettings = ProcessSettings()
    kubernetes: KubernetesSettings = KubernetesSettings()
