import ctypes
import os
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tensorgauge.children.supervisor import Supervisor
from tensorgauge.daemon.features import Config
from tensorgauge.daemon.store import Store
from tensorgauge.feature import Host
from tensorgauge.gpu import source as gpu_source
from tensorgauge.gpu.settings import GpuConfig, GpuSettings
from tensorgauge.gpu.source import gpu_sources
from tests.support.gpu import (
    GPU_LOST,
    MISMATCH,
    NO_DRIVER,
    NO_PERMISSION,
    UNKNOWN,
    Nvidia,
    h100,
    uuid,
)
from tests.support.gpu_amd import Amdgpu, Rocm, mi300x
from tests.support.gpu_checks import by_label, children, first_sample
from tests.support.gpu_library import CRASH, HANG, SLOW
from tests.support.processes import is_running
from tests.support.waiting import wait_for

PTRACE_SEIZE, WAIT_FOR_ANY_KIND = 0x4206, 0x40000000


@pytest.fixture
def source_of(host, no_real_gpus, monkeypatch, cleanup):
    """Takes a vendor's samples one by one, and looks at the bus before each."""
    monkeypatch.setattr(gpu_source, "_LOOK_PERIOD", 0)
    supervisor = Supervisor()
    cleanup.callback(supervisor.close)

    def open_source(vendor, library):
        for name, value in (no_real_gpus | library.env).items():
            monkeypatch.setenv(name, value)
        shared = Host(
            procfs=host.procfs, sysfs=host.sysfs, state=Store().state, supervisor=supervisor
        )
        (source,) = (s for s in gpu_sources(shared) if s.name == vendor)
        cleanup.callback(source.sample, Config(gpu=GpuSettings(vendors=())))
        return lambda: source.sample(GpuConfig(gpu=GpuSettings(timeout=45)))

    return open_source


def is_down(reason):
    return lambda metrics: metrics.series("gpu_driver_error", reason=reason)


def assert_withdrawn(metrics, vendor="nvidia"):
    assert metrics.value("source_up", source=vendor) == 0
    left = {sample.name for sample in metrics.samples if sample.labels.get("vendor") == vendor}
    assert left == {"tensorgauge_gpu_driver_error"}


def test_a_machine_with_no_gpu_logs_one_calm_line(watch):
    daemon = watch()
    daemon.wait_for_log("INFO no GPU found")
    assert not children(daemon)
    assert "gpu" not in "".join(sample.name for sample in daemon.scrape().samples)
    assert not {"nvidia", "amd"} & by_label(daemon.scrape(), "source_up", "source").keys()
    assert daemon.log.count("GPU") == 1


def test_a_driver_that_is_installed_later_is_noticed(tmp_path, source_of):
    nvidia = Nvidia(tmp_path, installed=False)
    sample = source_of("nvidia", nvidia)
    assert sample() is None
    nvidia.install()
    assert sample().gpus[0].device.uuid == uuid(0)


def test_a_library_without_hardware_is_no_fault(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    nvidia.fail(NO_DRIVER)
    daemon = watch(nvidia, Rocm(tmp_path, []))
    daemon.wait_for_log("INFO no GPU found")
    assert not daemon.scrape().series("gpu_driver_error")
    assert not children(daemon)


@pytest.mark.parametrize(
    ("code", "reason", "cure"),
    [
        (MISMATCH, "mismatch", "reboot or reload"),
        (NO_DRIVER, "no_driver", "modprobe nvidia"),
        (NO_PERMISSION, "permission", "/dev/nvidiactl"),
        (UNKNOWN, "access_lost", "recreate the container"),
        (CRASH, "crash", "Segmentation fault"),
    ],
)
def test_a_driver_that_does_not_start_is_explained_and_retried(
    tmp_path, watch, host, code, reason, cure
):
    host.write("sys/bus/pci/devices/0000:00:09.0/vendor", "0x10de\n")
    host.write("sys/bus/pci/devices/0000:00:09.0/class", "0x030200\n")
    nvidia = Nvidia(tmp_path)
    nvidia.fail(code)
    daemon = watch(nvidia)
    assert_withdrawn(daemon.scrape_until(is_down(reason)))
    daemon.wait_for_log(cure)
    nvidia.mend()
    assert not first_sample(daemon).series("gpu_driver_error")


def test_a_hung_driver_is_withdrawn_without_piling_up_and_comes_back(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia, Rocm(tmp_path), config="gpu: {timeout: 1s}")
    first_sample(daemon, "amd")
    first_sample(daemon)
    before = {child.pid for child in children(daemon)}
    nvidia.fail(HANG)

    def has_been_replaced(metrics):
        now = {child.pid for child in children(daemon)}
        assert len(now) <= 2
        return now - before and metrics.series("gpu_power_watts", vendor="amd")

    assert_withdrawn(daemon.scrape_until(has_been_replaced))
    assert daemon.scrape().value("gpu_driver_error", reason="timeout") == 1
    assert daemon.scrape().value("source_sample_age_seconds", source="nvidia") > 1
    nvidia.mend()
    assert first_sample(daemon).value("source_up", source="nvidia") == 1


@pytest.mark.machine
def test_no_child_is_started_beside_one_that_can_not_be_reaped(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia, config="gpu: {timeout: 1s}")
    first_sample(daemon)
    (child,) = children(daemon)
    # Until its tracer has waited for it, a parent can no more reap it than one in state D.
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, child.pid, None, None):
        pytest.skip("needs the right to trace a descendant")
    try:
        nvidia.fail(HANG)
        daemon.wait_for_log(f"the last child, {child.pid}, has not ended")
        nvidia.mend()
        assert_withdrawn(daemon.scrape())
        assert children(daemon) == [child]
    finally:
        child.kill()
        os.waitpid(child.pid, WAIT_FOR_ANY_KIND)
    assert first_sample(daemon).value("gpu_up") == 1


def test_one_stuck_gpu_costs_only_itself(tmp_path, watch):
    nvidia = Nvidia(tmp_path, [h100()] * 3)
    daemon = watch(nvidia, config="gpu: {timeout: 1s}")
    daemon.scrape_until(lambda m: len(m.series("gpu_power_watts")) == 3)
    nvidia.fail(HANG, "nvmlDeviceGetPowerUsage", gpu=0)
    daemon.scrape_until(lambda m: m.series("gpu_down_info", uuid=uuid(0), reason="timeout"))
    nvidia.set(2, power=1000)
    daemon.scrape_until(lambda m: by_label(m, "gpu_power_watts", "gpu") == {"1": 631.95, "2": 1})
    nvidia.mend()
    daemon.scrape_until(lambda m: m.value("gpu_up", gpu=0))


def test_sixteen_slow_gpus_all_answer_within_the_time_that_four_would_take_in_turn(tmp_path, watch):
    rocm = Rocm(tmp_path, [mi300x()] * 16)
    daemon = watch(rocm, config="gpu: {timeout: 2s}")
    first_sample(daemon, "amd")  # A first reading gets more time.
    rocm.fail(SLOW, "amdsmi_get_power_info")
    for index in range(16):
        rocm.set(index, power=(1, 1))
    daemon.scrape_until(lambda m: [s.value for s in m.series("gpu_power_watts")] == [1] * 16)


def test_gpus_that_take_longer_to_wake_than_the_timeout_are_not_called_down(tmp_path, watch):
    nvidia = Nvidia(tmp_path, [h100()] * 8)
    nvidia.fail(SLOW, "nvmlDeviceGetHandleByIndex_v2")
    daemon = watch(nvidia, config="gpu: {timeout: 100ms, release: true, interval: 1h}")
    assert [sample.value for sample in first_sample(daemon).series("gpu_up")] == [1] * 8


def test_a_working_child_outlives_an_upgrade_and_a_gpu_that_leaves_the_bus(
    tmp_path, host, source_of
):
    for address in ("0000:00:09.0", "0000:00:0a.0"):
        host.write(f"proc/driver/nvidia/gpus/{address}/information", "")
    nvidia = Nvidia(tmp_path)
    sample = source_of("nvidia", nvidia)
    sample()
    nvidia.fail(MISMATCH, "nvmlInitWithFlags")
    nvidia.library.symlink_to(nvidia.library.rename(f"{nvidia.library}.595.80"))
    shutil.rmtree(host.procfs / "driver/nvidia/gpus/0000:00:0a.0")
    assert sample().gpus[0].device.power == 631.95

    nvidia.mend()
    host.write("proc/driver/nvidia/gpus/0000:00:0b.0/information", "")
    sample()
    assert nvidia.sessions == ["init", "shutdown", "init"]


def test_amdsmi_is_tried_again_after_a_crash_and_no_sample_is_missed(
    tmp_path, host, source_of, monkeypatch
):
    Amdgpu(host).card(0)
    rocm = Rocm(tmp_path)
    sample = source_of("amd", rocm)
    monkeypatch.setattr(gpu_source, "_LIBRARY_PAUSE", 3600)
    assert sample().backend == "amdsmi"
    rocm.fail(CRASH, "amdsmi_get_power_info")
    assert [sample().backend for _ in range(3)] == ["sysfs"] * 3
    assert rocm.sessions == ["init"]

    later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3601)
    monkeypatch.setattr(gpu_source, "time", later)
    monkeypatch.setattr(gpu_source, "_LIBRARY_PAUSE", 0)
    assert [sample().backend for _ in range(2)] == ["sysfs"] * 2
    assert rocm.sessions == ["init", "init"]
    rocm.mend()
    assert sample().backend == "amdsmi"


def test_a_lost_gpu_stays_listed_while_the_others_go_on(tmp_path, watch):
    nvidia = Nvidia(tmp_path, [h100(), h100()])
    daemon = watch(nvidia)
    first_sample(daemon)
    nvidia.fail(GPU_LOST, gpu=0)
    nvidia.xid(0, 79)
    metrics = daemon.scrape_until(
        lambda m: m.series("gpu_xid_errors_total") and m.series("gpu_down_info")
    )
    assert by_label(metrics, "gpu_up", "uuid") == {uuid(0): 0, uuid(1): 1}
    assert metrics.value("gpu_xid_errors_total", uuid=uuid(0), xid=79) == 1
    assert metrics.value("gpu_info", uuid=uuid(0), model="NVIDIA H100 80GB HBM3") == 1
    assert not metrics.series("gpu_memory_used_bytes", uuid=uuid(0))
    assert f"GPU 0 ({uuid(0)}) is down: lost" in daemon.log

    # A crash brings a child that never knew its name. Then the driver renumbers the other.
    nvidia.fail(CRASH, "nvmlDeviceGetCount_v2")
    daemon.scrape_until(is_down("crash"))
    nvidia.fail(0, "nvmlDeviceGetCount_v2")
    assert by_label(first_sample(daemon), "gpu_up", "uuid") == {uuid(0): 0, uuid(1): 1}
    del nvidia.gpus[0]
    nvidia.write()
    metrics = daemon.scrape_until(lambda m: m.series("gpu_up", uuid=uuid(1), gpu=0))
    assert by_label(metrics, "gpu_up", "uuid") == {uuid(0): 0, uuid(1): 1}


def test_access_that_is_taken_away_is_reported_with_its_cure(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia)
    first_sample(daemon)
    nvidia.fail(UNKNOWN, gpu=0)
    metrics = daemon.scrape_until(lambda m: m.series("gpu_view_limited", reason="access_lost"))
    assert metrics.value("gpu_up", uuid=uuid(0)) == 0
    assert "recreate the container" in daemon.log


def test_release_leaves_no_process_on_the_device_between_samples(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia, config="gpu: {release: true, interval: 1h}")
    assert first_sample(daemon).value("gpu_xid_watched") == 0
    assert nvidia.sessions == ["init", "shutdown"]
    assert not children(daemon)
    nvidia.set(power=1000)
    daemon.reload("gpu: {release: true, interval: 100ms}")
    daemon.scrape_until(lambda m: m.value("gpu_power_watts") == 1)


def test_a_vendor_that_is_switched_off_is_let_go(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia)
    first_sample(daemon)
    daemon.reload("gpu: {vendors: []}")
    daemon.scrape_until(lambda m: not m.series("source_up", source="nvidia"))
    assert nvidia.sessions == ["init", "shutdown"]


def test_the_library_is_shut_down_cleanly_and_never_loaded_by_the_daemon(tmp_path, watch):
    nvidia = Nvidia(tmp_path)
    daemon = watch(nvidia)
    first_sample(daemon)
    assert "libnvidia-ml" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    assert daemon.stop() == 0
    assert nvidia.sessions == ["init", "shutdown"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_hung_child_ends_with_the_daemon(tmp_path, watch, number):
    nvidia = Nvidia(tmp_path)
    nvidia.fail(HANG, "nvmlDeviceGetCount_v2")
    daemon = watch(nvidia)
    wait_for(lambda: nvidia.sessions)
    (child,) = children(daemon)
    daemon.process.send_signal(number)
    wait_for(lambda: not is_running(child.pid))
