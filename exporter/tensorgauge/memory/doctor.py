import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tensorgauge.core.doctor import Diagnosis, Grade
from tensorgauge.core.errors import SourceError
from tensorgauge.core.kernel_files import list_numbers, parse_int, read_fields, read_text
from tensorgauge.memory.kubernetes.pods import PodDirectory
from tensorgauge.memory.kubernetes.source import sample_kubernetes
from tensorgauge.memory.pid_namespaces import HOST_PIDS_ADVICE, inspect_pid_namespaces
from tensorgauge.memory.records import MemorySample
from tensorgauge.memory.sampler import MemorySampler
from tensorgauge.memory.settings import MemoryConfig
from tensorgauge.text import counted

_HIDING = ("1", "noaccess", "2", "invisible")
_HIDING_FROM_GROUP_TOO = ("4", "ptraceable")
_CAP_SYS_PTRACE = 1 << 19


class HostChecks:
    """What `tensorgauge doctor` checks of processes, permissions, cgroups and pods."""

    def __init__(self, config: MemoryConfig, procfs: Path, sysfs: Path) -> None:
        self._config, self._procfs, self._sysfs = config, procfs, sysfs
        self.memory: MemorySample | None = None  # For the later checks, once `processes` has run.

    def processes(self) -> Iterator[Diagnosis]:
        try:
            sampler = MemorySampler(self._procfs, self._sysfs)
            window = self._config.sampling.peak_window
            self.memory = sampler.sample(self._config.processes, window, time.monotonic())
        except (SourceError, OSError) as error:
            yield Diagnosis(Grade.FAIL, str(error))
            return
        workloads = self.memory.workloads
        processes = counted(sum(len(workload.pids) for workload in workloads), "process")
        yield Diagnosis(Grade.OK, f"{processes} in {counted(len(workloads), 'workload')}")
        if sys.platform == "linux":
            yield self._namespace()
            yield from self._permissions()

    def _namespace(self) -> Diagnosis:
        if inspect_pid_namespaces(self._procfs).procfs_is_hosts:
            return Diagnosis(Grade.OK, f"{self._procfs} shows the host's PID namespace")
        return Diagnosis(
            Grade.NOTE,
            f"{self._procfs} shows one PID namespace, not the whole host. A sidecar needs "
            f"shareProcessNamespace: true; to watch the node, {HOST_PIDS_ADVICE}",
        )

    def _permissions(self) -> Iterator[Diagnosis]:
        yield from self._hiding()
        closed = sum(map(self._is_closed, list_numbers(self._procfs)))
        if not closed:
            yield Diagnosis(Grade.OK, f"user {os.geteuid()} may inspect every process that it sees")
            return
        yield Diagnosis(
            Grade.WARN if self._config.processes.pss else Grade.NOTE,
            f"user {os.geteuid()} may not inspect {counted(closed, 'process')}. That costs only "
            "PSS, USS and AMD fdinfo, which take root with CAP_SYS_PTRACE",
        )

    def _hiding(self) -> Iterator[Diagnosis]:
        mounts = (line.split() for line in read_text(self._procfs / "self/mounts").splitlines())
        by_path = {fields[1]: fields[3] for fields in mounts if len(fields) > 3}
        listed = by_path.get(os.path.realpath(self._procfs), "").split(",")
        options = dict(option.partition("=")[::2] for option in listed)
        status = read_fields(self._procfs / "self/status")
        groups = [*status.get("Gid", "").split()[3:], *status.get("Groups", "").split()]
        mode, group = options.get("hidepid"), options.get("gid", "0")
        cure = "run with CAP_SYS_PTRACE" + f", or in group {group}" * (mode in _HIDING)
        hides = mode in _HIDING_FROM_GROUP_TOO or (mode in _HIDING and group not in groups)
        if hides and not (parse_int(status.get("CapEff", ""), 16) or 0) & _CAP_SYS_PTRACE:
            hidden = f"is mounted with hidepid={mode}, which hides other users' processes"
            yield Diagnosis(Grade.WARN, f"{self._procfs} {hidden}; {cure}")

    def _is_closed(self, pid: int) -> bool:
        try:
            os.readlink(f"{self._procfs}/{pid}/exe")  # Guarded as smaps and fdinfo are.
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def cgroups(self) -> Iterator[Diagnosis]:
        mount = self._sysfs / "fs/cgroup"
        if os.path.isdir(mount / "memory"):
            version = "v1"
        elif "memory" in read_text(mount / "cgroup.controllers").split():
            version = "v2"
        elif os.path.exists(mount / "cgroup.controllers"):
            cure = "delegate it, or boot with cgroup_enable=memory"
            yield Diagnosis(Grade.WARN, f"cgroup v2 at {mount} has no memory controller; {cure}")
            return
        else:
            cure = "mount the host's /sys, and name it with --path.sysfs"
            lack = "so no limits or OOM kills by container"
            yield Diagnosis(Grade.WARN, f"no memory cgroups at {mount}, {lack}; {cure}")
            return
        cgroups = self.memory.cgroups.cgroups if self.memory else ()
        limited = sum(cgroup.limit is not None for cgroup in cgroups)
        seen = f"{counted(len(cgroups), 'cgroup')} with processes, {limited} under a memory limit"
        yield Diagnosis(Grade.OK, f"cgroup {version} at {mount}: {seen}")

    def kubernetes(self) -> Iterator[Diagnosis]:
        try:
            sample = sample_kubernetes(self._config.kubernetes, PodDirectory())
        except SourceError as error:
            yield Diagnosis(Grade.FAIL, str(error))
            return
        if sample is None:
            yield Diagnosis(Grade.NOTE, "not asked for pod names; in a DaemonSet, set NODE_NAME")
        else:
            yield Diagnosis(Grade.OK, "what the configuration asks of it can be read")
