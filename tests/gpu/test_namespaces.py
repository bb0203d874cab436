import pytest

from tensorgauge.gpu.namespaces import judge_nvidia
from tensorgauge.memory.pid_namespaces import PidView
from tests.support import MIB
from tests.support.gpu import GIB, Nvidia, h100, mebibytes
from tests.support.gpu_amd import Rocm, mi300x
from tests.support.gpu_checks import children, first_sample
from tests.support.needs import need_unshare

SIDECAR = PidView(on_host=False, procfs_is_hosts=False, procfs_is_ours=True)
HOSTS_PROC_MOUNTED = PidView(on_host=False, procfs_is_hosts=True, procfs_is_ours=False)
HOST_PID = PidView(on_host=True, procfs_is_hosts=True, procfs_is_ours=True)


@pytest.mark.parametrize(
    ("version", "in_sidecar", "with_hosts_proc"),
    [
        ("470.256.02", "host", ""),
        ("535.43.23", "host", ""),
        ("535.43.24", "host", "host"),
        ("535.54.03", "host", ""),
        ("535.104.12", "host", ""),
        ("535.113.01", "host", "host"),
        ("560.35.03", "host", "host"),
        ("565.57.01", "", "exporter"),
        ("595.80", "", "exporter"),
        ("", "host", "host"),
    ],
)
def test_whose_pids_each_driver_gives(version, in_sidecar, with_hosts_proc):
    assert judge_nvidia(SIDECAR, version).pid_namespace == in_sidecar
    assert judge_nvidia(HOSTS_PROC_MOUNTED, version).pid_namespace == with_hosts_proc
    assert judge_nvidia(HOST_PID, version).pid_namespace == ""
    assert "hostPID" in judge_nvidia(SIDECAR, version).problem


@pytest.fixture
def start_contained(start_daemon, cleanup):
    """The daemon is PID 1 of a namespace of its own."""

    def start(library, own_proc=True):
        unshare = need_unshare("--pid", "--fork", "--kill-child", *["--mount-proc"] * own_proc)
        daemon = start_daemon("sampling: {interval: 100ms}", env=library.env, wrapper=unshare)
        cleanup.callback(children(daemon)[0].terminate)  # unshare itself ignores SIGTERM.
        return daemon

    return start


@pytest.mark.machine
@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_hosts_pid_keeps_its_figure_and_gets_no_local_name(tmp_path, start_contained, vendor):
    if vendor == "nvidia":
        library = Nvidia(tmp_path, [h100(compute={1: GIB})], version="535.104.12")
    else:
        library = Rocm(tmp_path, [mi300x(processes=[(1, GIB, 0)])])
    metrics = first_sample(start_contained(library), vendor)
    assert metrics.series("process_resident_bytes", pid=1)
    (series,) = metrics.series("process_gpu_memory_bytes", pid=1, pid_namespace="host")
    assert series.value == GIB
    assert "workload" not in series.labels
    assert not metrics.series("workload_gpu_memory_bytes")


@pytest.mark.machine
def test_a_driver_that_lists_nothing_does_not_look_idle(tmp_path, start_contained):
    gpu = h100(memory=mebibytes(81559, 479, 7325), compute={})
    daemon = start_contained(Nvidia(tmp_path, [gpu], version="535.183.01"))
    metrics = first_sample(daemon)
    assert metrics.value("gpu_memory_unattributed_bytes") == 7325 * MIB
    assert metrics.value("gpu_view_limited", reason="pid_namespace") == 1
    assert "hostPID: true" in daemon.log


@pytest.mark.machine
@pytest.mark.parametrize("own_proc", [True, False])
def test_a_new_drivers_pids_are_named_only_in_our_own_proc(tmp_path, start_contained, own_proc):
    metrics = first_sample(start_contained(Nvidia(tmp_path, [h100(compute={1: GIB})]), own_proc))
    labels = metrics.series("process_gpu_memory_bytes")[0].labels
    assert ("workload" in labels) == own_proc
    assert labels.get("pid_namespace") == (None if own_proc else "exporter")


@pytest.mark.machine
@pytest.mark.usefixtures("on_host")
def test_an_old_drivers_pids_are_named_in_the_hosts_proc(tmp_path, start_contained, start_program):
    program = start_program("gpu_user.py")
    nvidia = Nvidia(tmp_path, [h100(compute={program.pid: GIB})], version="525.147.05")
    metrics = first_sample(start_contained(nvidia, own_proc=False))
    assert "gpu_user" in metrics.series("process_gpu_memory_bytes")[0].labels["workload"]
    assert not metrics.series("gpu_view_limited")
