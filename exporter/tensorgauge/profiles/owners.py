import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from tensorgauge.core.kernel_files import (
    list_numbers,
    parse_int,
    read_bytes,
    read_fields,
    read_link,
)
from tensorgauge.memory.identity import Identity
from tensorgauge.memory.procfs_parse import parse_stat
from tensorgauge.memory.records import MemorySample
from tensorgauge.profiles.files import SnapshotFile
from tensorgauge.profiles.records import Owner, WriterProcess
from tensorgauge.text import printable

# Samples for which a new writer waits to be sampled as a process, so that its labels don't change.
_PATIENCE = 3


@dataclass(slots=True)
class _Known:
    owner: Owner
    samples: int = 0
    pid: int | None = None  # Where it was last found.


class WriterOwners:
    """Finds a writer among the processes that the daemon sees.

    A PID alone proves nothing, since every container has its own. The PID namespace and the start
    time must agree too.
    """

    def __init__(self, procfs: Path) -> None:
        self._procfs = str(procfs)
        self._known: dict[str, _Known] = {}
        self._start_ticks: dict[int, int | None] = {}  # By PID, for one sample.

    def find(self, files: Sequence[SnapshotFile], memory: MemorySample | None) -> dict[str, Owner]:
        """By the writer's key. An ended writer keeps the owner that it had."""
        previous, self._known, self._start_ticks = self._known, {}, {}
        owners = {}
        for file in files:
            process = file.profile.process
            known = previous.get(process.key) or _Known(self._stranger(process))
            self._known[process.key] = known
            known.samples += 1
            pid = known.pid = self._locate(file, known)
            if pid and memory:
                known.owner = _joined(known.owner, pid, memory)
            if known.owner.joined or not pid or known.samples > _PATIENCE:
                owners[process.key] = known.owner
        return owners

    def _stranger(self, process: WriterProcess) -> Owner:
        ours = process.pid_namespace in (0, self._namespace("self"))
        return Owner(
            pid=process.pid,
            workload=printable(process.program) or "python",
            pid_namespace="" if ours else str(process.pid_namespace),
        )

    def _locate(self, file: SnapshotFile, known: _Known) -> int | None:
        process, holder = file.profile.process, file.lock.pid
        if sys.platform != "linux":  # There are no namespaces, and a lock ends with its process.
            return holder if holder == process.pid else None
        if known.pid and self._started_as(known.pid, process):
            return known.pid
        boot_id = read_bytes(f"{self._procfs}/sys/kernel/random/boot_id").strip()
        if boot_id and boot_id != process.boot_id.encode():
            return None
        # The kernel has translated the holder's PID from its namespace to ours. That takes no
        # privilege, as reading another user's namespace does.
        if holder and self._started_as(holder, process) and self._own_pid(holder) == process.pid:
            return holder
        candidates = [process.pid]
        if known.samples == 1 and not file.profile.exited:  # The procfs may be the host's.
            candidates += list_numbers(self._procfs)
        return self._first_match(candidates, process)

    def _first_match(self, pids: Iterable[int], process: WriterProcess) -> int | None:
        for pid in pids:
            if (
                self._started_as(pid, process)
                and self._namespace(pid) == process.pid_namespace
                and self._own_pid(pid) == process.pid
            ):
                return pid
        return None

    def _started_as(self, pid: int, process: WriterProcess) -> bool:
        if pid not in self._start_ticks:
            try:
                self._start_ticks[pid] = parse_stat(
                    read_bytes(f"{self._procfs}/{pid}/stat")
                ).start_ticks
            except ValueError:
                self._start_ticks[pid] = None
        return self._start_ticks[pid] == process.start_ticks

    def _own_pid(self, pid: int) -> int:
        """What the process calls itself: the last of its PIDs, one for each namespace."""
        pids = read_fields(f"{self._procfs}/{pid}/status").get("NSpid", "").split()
        return int(pids[-1]) if pids else pid

    def _namespace(self, pid: int | str) -> int | None:
        return parse_int(read_link(f"{self._procfs}/{pid}/ns/pid").strip("pid:[]"))


def _joined(owner: Owner, pid: int, memory: MemorySample) -> Owner:
    for process in memory.processes:
        if process.pid == pid:
            return Owner(pid=pid, workload=process.workload, identity=process.identity, joined=True)
    # Past `max_pids` only the workload is known. What we learned earlier still holds.
    for workload in memory.workloads:
        if pid in workload.pids:
            identity = owner.identity if owner.joined else Identity()
            identity = replace(
                identity, k8s_namespace=workload.k8s_namespace or identity.k8s_namespace
            )
            return Owner(pid=pid, workload=workload.name, identity=identity, joined=True)
    return owner
