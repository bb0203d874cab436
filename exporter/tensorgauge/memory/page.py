from collections import defaultdict

from tensorgauge.core.markup import Html, join, tag
from tensorgauge.core.state import DaemonState
from tensorgauge.core.widgets import card, note, size, sparkline, table
from tensorgauge.memory.records import (
    TREND_POINTS,
    TREND_STEP,
    GpuHoldings,
    MemorySample,
    WorkloadSample,
    total,
)
from tensorgauge.text import format_seconds

_TOP = 12


def section(state: DaemonState) -> Html:
    if not (memory := state.sample(MemorySample)):
        return card("Workloads", note("No figures while the processes source is down."))
    on_gpus = defaultdict(list)
    for sample in state.samples(GpuHoldings):
        for key, held in sample.by_workload():
            on_gpus[key].append(held)

    def gpu_memory(workload: WorkloadSample) -> int | None:
        return total(on_gpus.get((workload.name, workload.k8s_namespace), []))

    ranked = sorted(memory.workloads, key=lambda w: -(w.resident_peak or 0) - (gpu_memory(w) or 0))
    span = format_seconds(TREND_POINTS * TREND_STEP)
    headings = ["Workload", ">Processes", ">Resident", ">Peak", f"Resident, last {span}"]
    rows = [
        [
            join(tag("span", w.k8s_namespace and f"{w.k8s_namespace}/", css="muted"), w.name),
            str(len(w.pids)),
            size(w.usage.resident if w.usage else None),
            size(w.resident_peak),
            sparkline(w.trend, TREND_POINTS),
            *([size(gpu_memory(w))] if on_gpus else []),
        ]
        for w in ranked[:_TOP]
    ]
    smaller = len(ranked) - len(rows)
    return card(
        "Workloads",
        table([*headings, ">GPU memory"] if on_gpus else headings, rows),
        note(f"and {smaller} smaller" if smaller else None),
    )
