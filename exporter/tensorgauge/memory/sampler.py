import heapq
import sys
from collections.abc import Collection
from pathlib import Path

from tensorgauge.memory.cgroup_tree import CgroupTree
from tensorgauge.memory.cgroups import Cgroups
from tensorgauge.memory.kubernetes.downward import own_pod, sees_only_own_pod
from tensorgauge.memory.kubernetes.pods import PodDirectory
from tensorgauge.memory.locator import Locator
from tensorgauge.memory.naming import Namer
from tensorgauge.memory.process import Identify, Process, ProcessTable
from tensorgauge.memory.records import MemorySample, ProcessSample
from tensorgauge.memory.settings import ProcessSettings
from tensorgauge.memory.workloads import Workloads, usage_of


class MemorySampler:
    """Reads the process table, names each process, and sums workloads and cgroups."""

    def __init__(self, procfs: Path, sysfs: Path) -> None:
        self._namer = Namer()
        self.table = _open_table(procfs, self._namer.identify)
        self.pods = PodDirectory()
        self._locator = Locator(self.pods, own_pod(), sees_only_own_pod(procfs))
        self._workloads = Workloads()
        self._cgroups = Cgroups(CgroupTree(procfs, sysfs))
        self._exported: set[int] = set()

    def sample(
        self, settings: ProcessSettings, window: float, now: float, gpu_pids: Collection[int] = ()
    ) -> MemorySample:
        if settings.workloads != self._namer.rules:
            self._namer.use(settings.workloads)
            self.table.forget_identities()
        by_pid = self.table.refresh(detailed=self._exported)
        processes = by_pid.values()
        self._locator.locate(processes)
        self._namer.assign(by_pid)
        for process in processes:
            if process.resident != process.peak.level:
                process.peak.record(process.resident, now, window)
        workloads = self._workloads.sample(processes, settings, now, window)
        exported = _select(
            [by_pid[pid] for pid in gpu_pids if pid in by_pid], settings.max_gpu_pids
        )
        exported += _select([p for p in processes if p.pid not in gpu_pids], settings.max_pids)
        self._exported = {process.pid for process in exported}
        return MemorySample(
            processes=tuple(_freeze(process, now, window) for process in exported),
            workloads=workloads,
            cgroups=self._cgroups.sample(processes, settings.max_cgroups, now),
            host_oom_kills=self.table.host_oom_kills(),
            omitted_processes=len(processes) - len(exported),
            omitted_workloads=self._workloads.omitted,
        )


def _open_table(procfs: Path, identify: Identify) -> ProcessTable:
    # Each is imported only where it serves: one needs POSIX, the other costs memory.
    if sys.platform == "linux":
        from tensorgauge.memory.procfs import ProcfsTable

        return ProcfsTable(procfs, identify)
    else:  # noqa: RET505 (mypy follows a platform check only in this form)
        from tensorgauge.memory.psutil_table import PsutilTable

        return PsutilTable(identify)


def _select(processes: Collection[Process], cap: int) -> list[Process]:
    """Those that get series of their own: configured workloads first, then the largest."""
    return heapq.nlargest(cap, processes, key=lambda p: (p.rule is not None, p.resident))


def _freeze(process: Process, now: float, window: float) -> ProcessSample:
    return ProcessSample(
        pid=process.pid,
        workload=process.workload,
        identity=process.identity,
        usage=usage_of([process]),
        resident_peak=process.peak.record(process.resident, now, window),
        cpu_seconds=process.cpu_seconds,
    )
