import functools
import gc
import json
import threading
import tracemalloc
from http.server import HTTPServer, SimpleHTTPRequestHandler

from tensorgauge.gpu.attribution import Attribution
from tensorgauge.gpu.records import Device, GpuProcess, Reading
from tensorgauge.memory.records import CgroupsSample, MemorySample, WorkloadSample
from tests.support import MIB
from tests.support.gpu import GIB, Nvidia, h100, uuid
from tests.support.gpu_checks import by_label

WINDOW = 60


def update(attribution, now, held, workloads):
    processes = tuple(GpuProcess(pid=pid, memory=size) for pid, size in held.items())
    device = Device(uuid="a", index=0, memory_used=10 * GIB, processes=processes)
    memory = MemorySample(
        processes=(),
        workloads=tuple(
            WorkloadSample(name=name, pids=pids, usage=None, resident_peak=None, cpu_seconds=None)
            for name, pids in workloads.items()
        ),
        cgroups=CgroupsSample(),
        host_oom_kills=None,
        omitted_processes=0,
        omitted_workloads=0,
    )
    (gpu,) = attribution.update(Reading(backend="nvml", devices=(device,)), memory, now, WINDOW)
    return gpu


def test_peaks_cover_the_window_and_a_workloads_outlives_its_processes():
    attribution, trainer = Attribution(), {"trainer": (1, 2)}
    update(attribution, 0, {1: 5 * GIB, 2: GIB}, trainer)
    gpu = update(attribution, 1, {1: GIB, 2: 3 * GIB}, trainer)
    assert [user.memory_peak for user in gpu.users] == [5 * GIB, 3 * GIB]
    assert (gpu.workloads[0].memory, gpu.workloads[0].memory_peak) == (4 * GIB, 6 * GIB)

    (ended,) = update(attribution, 30, {}, {}).workloads
    assert (ended.processes, ended.memory, ended.memory_peak) == (0, None, 6 * GIB)
    assert update(attribution, 62, {}, {}).workloads[0].memory_peak == 4 * GIB
    assert update(attribution, 91, {}, {}).workloads == ()


def test_a_reused_pid_does_not_inherit_a_peak():
    attribution = Attribution()
    update(attribution, 0, {1: 5 * GIB}, {})
    update(attribution, 1, {}, {})
    assert update(attribution, 2, {1: MIB}, {}).users[0].memory_peak == MIB


def test_a_sum_with_an_unknown_part_is_unknown_and_unattributed_is_never_negative():
    gpu = update(Attribution(), 0, {1: 11 * GIB, 2: None}, {"trainer": (1, 2)})
    assert (gpu.workloads[0].memory, gpu.workloads[0].processes, gpu.unattributed) == (None, 2, 0)


def test_churn_of_processes_and_workloads_leaves_nothing_behind():
    attribution = Attribution()

    def churn(seconds):
        for now in seconds:
            pids = tuple(range(10 * now, 10 * now + 10))
            update(attribution, 10 * now, dict.fromkeys(pids, GIB), {f"job-{now}": pids})
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled = churn(range(100))
        assert churn(range(100, 1100)) - settled < 8192  # 10,000 processes later.
    finally:
        tracemalloc.stop()


def test_sharers_get_their_own_gpu_and_host_memory_however_small(tmp_path, watch, host):
    for pid, command in ((10, "python train.py"), (11, "python train.py"), (12, "python serve.py")):
        host.process(pid, command, resident=pid * 65536)
    host.process(13, "database", resident=GIB)
    first = h100(compute={10: GIB, 11: 2 * GIB, 12: 1}, busy={10: 70, 11: 50})
    nvidia = Nvidia(tmp_path, [first, h100(compute={10: 4 * GIB})])
    config = r"processes: {max_pids: 0, workloads: [{name: trainer, cmdline: 'train\.py'}]}"
    daemon = watch(nvidia, config=config)
    metrics = daemon.scrape_until(lambda m: len(m.series("process_resident_bytes")) == 3)
    assert metrics.value("process_resident_bytes", pid=12) == 12 * 65536
    assert metrics.value("process_gpu_memory_bytes", pid=12) == 1
    held = by_label(metrics, "workload_gpu_memory_bytes", "uuid", workload="trainer")
    assert held == {uuid(0): 3 * GIB, uuid(1): 4 * GIB}
    busy = by_label(metrics, "workload_gpu_utilization_ratio", "workload", gpu=0)
    assert sorted(busy.values()) == [0, 1]

    host.end(11)
    nvidia.set(compute={10: MIB})
    metrics = daemon.scrape_until(lambda m: not m.series("process_gpu_info", pid=12))
    assert not metrics.series("process_gpu_memory_bytes", pid=11)
    assert metrics.value("process_gpu_memory_peak_bytes", pid=10, gpu=0) == GIB
    assert metrics.value("workload_gpu_memory_peak_bytes", workload="trainer", gpu=0) == 3 * GIB


def test_pods_and_a_slurm_job_that_share_a_gpu_each_get_their_own(tmp_path, watch, host, cleanup):
    pods = []
    for pid, namespace in ((10, "research"), (11, "production")):
        uid = f"{pid:08}-b29f-11e7-9350-020968147796"
        host.process(pid, "python serve.py", cgroup=f"0::/kubepods/pod{uid}/{pid:064}")
        owner = {"kind": "StatefulSet", "name": "embed", "controller": True}
        names = {"name": "embed-0", "namespace": namespace, "uid": uid}
        pods.append({"metadata": names | {"ownerReferences": [owner]}})
    host.process(12, "python fold.py", cgroup="0::/system.slice/slurmstepd.scope/job_211/step_0")
    host.write("cluster/api/v1/pods", json.dumps({"items": pods}))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "cluster")
    api = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=api.serve_forever, args=[0.01]).start()
    cleanup.callback(api.shutdown)

    nvidia = Nvidia(tmp_path, [h100(compute={10: GIB, 11: 2 * GIB, 12: 3 * GIB})])
    config = f"kubernetes: {{node: node-1, api_url: 'http://127.0.0.1:{api.server_port}'}}"
    metrics = watch(nvidia, config=config).scrape_until(
        lambda m: (
            len(m.series("workload_gpu_memory_bytes", workload="embed")) == 2
            and m.series("process_gpu_memory_bytes", slurm_job=211)
        )
    )
    for name, labels in (("workload", {"workload": "embed"}), ("process", {"k8s_pod": "embed-0"})):
        held = by_label(metrics, f"{name}_gpu_memory_bytes", "k8s_namespace", **labels)
        assert held == {"research": GIB, "production": 2 * GIB}
    assert metrics.value("process_gpu_memory_bytes", slurm_job=211) == 3 * GIB
    for on_host in metrics.series("process_resident_bytes"):
        assert metrics.series("process_gpu_memory_bytes", **on_host.labels)


def test_the_cap_keeps_the_largest_and_the_sums_keep_all(tmp_path, watch, host):
    for pid in (10, 11, 12):
        host.process(pid, "python train.py", resident=(20 - pid) * MIB)
    gpu = h100(memory=(80 * GIB, 0, 6 * GIB), compute={10: GIB, 11: 2 * GIB, 12: 3 * GIB})
    daemon = watch(Nvidia(tmp_path, [gpu]), config="processes: {max_pids: 0, max_gpu_pids: 2}")
    metrics = daemon.scrape_until(lambda m: m.series("process_resident_bytes"))
    for name in ("process_gpu_memory_bytes", "process_resident_bytes"):
        assert sorted(by_label(metrics, name, "pid")) == ["11", "12"]
    assert metrics.value("cap_omitted", cap="max_gpu_pids") == 1
    assert metrics.value("workload_gpu_memory_bytes") == 6 * GIB
    assert metrics.value("gpu_memory_unattributed_bytes") == 0


def test_prometheus_joins_a_real_process_to_its_gpu_memory(
    tmp_path, start_daemon, start_program, start_prometheus
):
    program = start_program("gpu_user.py")
    nvidia = Nvidia(tmp_path, [h100(compute={program.pid: GIB})])
    daemon = start_daemon("processes: {max_pids: 0}", env=nvidia.env)
    daemon.scrape_until(lambda m: m.series("process_resident_bytes", pid=program.pid))
    both = (
        "sum without (uuid, vendor, gpu) (tensorgauge_process_gpu_memory_bytes)"
        " and tensorgauge_process_resident_bytes"
    )
    assert start_prometheus(daemon.address).wait_for_value(both) == GIB
