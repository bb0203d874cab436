from tensorgauge.core.exporter_metrics import OMITTED
from tensorgauge.core.metrics import MetricGroup, Scrape
from tensorgauge.core.state import DaemonState
from tensorgauge.memory.identity import IDENTITY_LABELS
from tensorgauge.memory.records import KubernetesSample, MemorySample

GROUP = MetricGroup(
    "Cgroups",
    "One series for each cgroup that holds a visible process. `cgroup` is its path. "
    "See [Limits and OOM kills](memory.md#limits-and-oom-kills).",
)

_LABELS = ["cgroup", *IDENTITY_LABELS]
INFO = GROUP.gauge(
    "cgroup_info", "Always 1. Names the largest workload in the cgroup.", [*_LABELS, "workload"]
)
USAGE = GROUP.gauge("cgroup_memory_usage_bytes", "Memory charged, page cache included.", _LABELS)
WORKING_SET = GROUP.gauge(
    "cgroup_memory_working_set_bytes", "Usage less inactive page cache.", _LABELS
)
LIMIT = GROUP.gauge(
    "cgroup_memory_limit_bytes", "The tightest limit on the cgroup or an ancestor.", _LABELS
)
HEADROOM = GROUP.gauge(
    "cgroup_memory_headroom_bytes",
    "How far the working set can grow before it meets a limit, its own or a shared one.",
    _LABELS,
)
OOM_KILLS = GROUP.counter("cgroup_oom_kills_total", "Processes ended by the OOM killer.", _LABELS)
PARENT_OOM_KILLS = GROUP.counter(
    "cgroup_parent_oom_kills_total",
    "OOM kills under a pod's, job's or other parent cgroup, which outlives its containers.",
    _LABELS,
)
CONTAINER_LIMIT = GROUP.gauge(
    "container_memory_limit_bytes",
    "A sidecar's neighbour's memory limit, from the downward API.",
    ["k8s_namespace", "k8s_pod", "k8s_container"],
)
HOST_OOM_KILLS = GROUP.counter("host_oom_kills_total", "OOM kills on the whole machine.")


@GROUP.filled_by
def fill(state: DaemonState, scrape: Scrape) -> None:
    if not (memory := state.sample(MemorySample)):
        return
    for cgroup in memory.cgroups.cgroups:
        labels = {"cgroup": cgroup.path, **cgroup.identity.labels}
        scrape.add(INFO, 1, {**labels, "workload": cgroup.workload})
        scrape.add(USAGE, cgroup.usage, labels)
        scrape.add(WORKING_SET, cgroup.working_set, labels)
        scrape.add(LIMIT, cgroup.limit, labels)
        scrape.add(HEADROOM, cgroup.headroom, labels)
        scrape.add(OOM_KILLS, cgroup.oom_kills, labels)
    for parent in memory.cgroups.parent_oom_kills:
        labels = {"cgroup": parent.path, **parent.identity.labels}
        scrape.add(PARENT_OOM_KILLS, parent.kills, labels)
    scrape.add(HOST_OOM_KILLS, memory.host_oom_kills)
    scrape.add(OMITTED, memory.cgroups.omitted, {"cap": "max_cgroups"})


@GROUP.filled_by
def fill_neighbour(state: DaemonState, scrape: Scrape) -> None:
    if (pod := state.sample(KubernetesSample)) and pod.container:
        scrape.add(CONTAINER_LIMIT, pod.memory_limit, pod.container.labels)
