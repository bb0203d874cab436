"""PSS and USS, which count shared pages once. The kernel walks every page table to tell them."""

from collections.abc import Callable
from contextlib import suppress

from tensorgauge.memory.records import OTHER, MemorySample, Proportional, ProportionalSample, total


def sample_proportional(
    memory: MemorySample, read: Callable[[int], Proportional | None]
) -> ProportionalSample:
    """Covers the processes that are exported by PID, and the whole of their workloads."""
    exported = {process.pid for process in memory.processes}
    workloads = [w for w in memory.workloads if w.name != OTHER and not exported.isdisjoint(w.pids)]
    pids = exported.union(*(workload.pids for workload in workloads))
    figures: dict[int, Proportional | None] = {}
    for pid in pids:
        with suppress(ProcessLookupError):
            figures[pid] = read(pid)

    sums = {}
    for workload in workloads:
        parts = [figures[pid] for pid in workload.pids if pid in figures]
        if (uss := total([part.uss if part else None for part in parts])) is not None:
            pss = total([part.pss for part in parts if part])
            sums[workload.name, workload.k8s_namespace] = Proportional(pss, uss)
    return ProportionalSample(
        processes={
            (process.pid, process.usage.start_time): figure
            for process in memory.processes
            if (figure := figures.get(process.pid))
        },
        workloads=sums,
    )
