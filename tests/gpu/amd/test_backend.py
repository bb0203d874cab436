import ctypes
import shutil
import subprocess
import sys

import pytest

from tests.support import MIB
from tests.support.daemon import environment
from tests.support.gpu import GIB, Nvidia
from tests.support.gpu_amd import (
    GTT_IDLE,
    GTT_TOTAL,
    KFD_IDS,
    MI300X_IDLE,
    MI300X_TOTAL,
    NA,
    NEWEST,
    OLDEST,
    Amdgpu,
    Rocm,
    amd_uuid,
    bindings,
    mi300x,
)
from tests.support.gpu_checks import by_label, first_sample
from tests.support.gpu_library import CRASH
from tests.support.prometheus import check_metrics


def assert_is_the_mi300x(metrics):
    expected = {
        "gpu_up": 1,
        "gpu_unified_memory": 0,
        "gpu_memory_total_bytes": MI300X_TOTAL,
        "gpu_memory_used_bytes": MI300X_IDLE,
        "gpu_gtt_total_bytes": GTT_TOTAL,
        "gpu_gtt_used_bytes": GTT_IDLE,
        "gpu_utilization_ratio": 0.87,
        "gpu_memory_activity_ratio": 0.01,
        "gpu_power_watts": 412,
        "gpu_power_limit_watts": 750,
    }
    labels = {"uuid": amd_uuid(0), "vendor": "amd", "gpu": 0}
    assert {name: metrics.value(name, **labels) for name in expected} == expected
    assert by_label(metrics, "gpu_temperature_celsius", "sensor") == {"hotspot": 61, "memory": 48}
    assert by_label(metrics, "gpu_ecc_errors_total", "type") == {
        "correctable": 3,
        "uncorrectable": 0,
    }
    assert metrics.value("gpu_clock_hertz", clock="graphics") == 1.9e9
    assert metrics.value("gpu_clock_max_hertz", clock="graphics") == 2.1e9
    assert metrics.value("gpu_info", pci_bus_id="0000:08:00.0") == 1


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_the_stand_ins_records_have_the_sizes_that_the_bindings_expect(tmp_path, release):
    rocm = Rocm(tmp_path, release=release)
    script = (
        "import ctypes; from amdsmi.amdsmi_wrapper import *\n"
        "print(*map(ctypes.sizeof, [amdsmi_proc_info_t, amdsmi_power_info_t, amdsmi_version_t]))"
    )
    env = environment(rocm.env | {"PYTHONPATH": str(bindings(release))})
    theirs = subprocess.check_output([sys.executable, "-c", script], env=env).split()
    ours = (ctypes.c_uint32 * 3).in_dll(ctypes.CDLL(rocm.library), "record_sizes")
    assert list(ours) == list(map(int, theirs))


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_an_mi300x_through_rocms_own_bindings(tmp_path, watch, release):
    users = [(10, 200 * MIB, 8 * MIB), (11, 0, 0), (12, 50 * MIB, 0), (0, MIB, 0)]
    rocm = Rocm(tmp_path, [mi300x(processes=users)], release)
    # Bindings of the other release are installed too, and must not be the ones that are used.
    other = bindings(NEWEST if release == OLDEST else OLDEST)
    path = f"{other}:{environment()['PYTHONPATH']}"
    metrics = first_sample(watch(rocm, env={"PYTHONPATH": path}), "amd")
    assert metrics.value("gpu_driver_info", backend="amdsmi", driver_version="6.14.14") == 1
    assert_is_the_mi300x(metrics)
    assert rocm.sessions == ["init"]  # And no locks that other programs would wait for.
    assert metrics.value("gpu_energy_joules_total") == 61
    assert by_label(metrics, "process_gpu_memory_bytes", "pid") == {"10": 200 * MIB, "12": 50 * MIB}
    assert by_label(metrics, "process_gpu_gtt_bytes", "pid") == {"10": 8 * MIB}
    assert metrics.value("gpu_processes") == 2
    assert metrics.value("gpu_memory_unattributed_bytes") == MI300X_IDLE - 250 * MIB
    assert check_metrics(metrics.text) == ""


def test_the_same_mi300x_with_no_library(watch, host):
    Amdgpu(host).card(0, ras__gpu_vram_bad_pages="0x00000001 : 0x00001000 : R")
    metrics = first_sample(watch(), "amd")
    assert metrics.value("gpu_driver_info", backend="sysfs") == 1
    assert_is_the_mi300x(metrics)
    assert metrics.value("gpu_retired_pages") == 1
    assert not metrics.series("gpu_view_limited")


def test_both_vendors_at_once_with_installed_bindings(tmp_path, watch):
    path = f"{bindings(NEWEST)}:{environment()['PYTHONPATH']}"
    daemon = watch(Nvidia(tmp_path), Rocm(tmp_path, own_bindings=False), env={"PYTHONPATH": path})
    metrics = daemon.scrape_until(lambda m: len(m.series("gpu_up")) == 2)
    assert by_label(metrics, "gpu_power_watts", "vendor") == {"nvidia": 631.95, "amd": 412}


def test_sentinels_cost_only_their_own_series(tmp_path, watch):
    ones = 2**32 - 1
    older = mi300x(power=(NA, 20), activity=(0, NA), graphics_clock=(ones, NA), hotspot=NA)
    blank = mi300x(power=(ones, ones), activity=(ones, 1), gtt=None, ecc=(2**64 - 1, 0))
    metrics = first_sample(watch(Rocm(tmp_path, [older, blank])), "amd")
    assert by_label(metrics, "gpu_power_watts", "gpu") == {"0": 20}
    assert by_label(metrics, "gpu_utilization_ratio", "gpu") == {"0": 0}
    assert by_label(metrics, "gpu_memory_activity_ratio", "gpu") == {"1": 0.01}
    assert by_label(metrics, "gpu_gtt_used_bytes", "gpu") == {"0": GTT_IDLE}
    assert list(by_label(metrics, "gpu_clock_max_hertz", "clock", gpu=0)) == ["memory"]
    assert list(by_label(metrics, "gpu_temperature_celsius", "sensor", gpu=0)) == ["memory"]
    assert list(by_label(metrics, "gpu_ecc_errors_total", "type", gpu=1)) == ["uncorrectable"]


@pytest.mark.parametrize(
    ("release", "expected"),
    [(NEWEST, {"power_cap": 0, "hw_thermal": 1}), (OLDEST, {"unspecified": 1})],
)
def test_throttling(tmp_path, watch, release, expected):
    daemon = watch(Rocm(tmp_path, [mi300x(throttle=(0, 5))], release))
    metrics = daemon.scrape_until(lambda m: m.series("gpu_throttled"))
    assert by_label(metrics, "gpu_throttled", "reason") == expected


@pytest.mark.parametrize(
    ("installed", "symbols_of", "cause"),
    [
        (NEWEST, [OLDEST], "undefined symbol"),
        (OLDEST, [OLDEST, NEWEST], "bindings 6.2.4 don't fit library 26.0"),
        (None, None, "bindings are not installed"),
    ],
)
def test_bindings_that_do_not_fit_fall_back_on_sysfs(
    tmp_path, watch, host, installed, symbols_of, cause
):
    Amdgpu(host).card(0)
    rocm = Rocm(tmp_path, own_bindings=False, symbols_of=symbols_of)
    path = f"{bindings(installed)}:" if installed else ""
    daemon = watch(rocm, env={"PYTHONPATH": path + environment()["PYTHONPATH"]})
    metrics = first_sample(daemon, "amd")
    assert metrics.value("gpu_driver_info", backend="sysfs") == 1
    assert metrics.value("gpu_view_limited", reason="library") == 1
    assert_is_the_mi300x(metrics)
    assert cause in daemon.log


def test_a_library_that_crashes_gives_way_to_sysfs_under_the_same_name(tmp_path, watch, host):
    Amdgpu(host).card(0)
    rocm = Rocm(tmp_path)
    daemon = watch(rocm)
    assert first_sample(daemon, "amd").value("gpu_driver_info", backend="amdsmi") == 1
    rocm.fail(CRASH, "amdsmi_get_power_info")
    assert_is_the_mi300x(
        daemon.scrape_until(lambda m: m.series("gpu_driver_info", backend="sysfs"))
    )
    assert "Segmentation fault" in daemon.log


@pytest.mark.parametrize("first_speaks_for_all", [False, True])
def test_partitions_through_the_library(tmp_path, watch, host, first_speaks_for_all):
    kernel, share = Amdgpu(host), MI300X_TOTAL // 8
    kernel.card(0, KFD_IDS, mem_info_vram_used=3 * GIB)
    kernel.compute(10, {KFD_IDS[2]: 2 * GIB})
    listed = [(10, 2 * GIB, 0)]  # On every partition.
    parts = [
        {"bdf": 8 << 8 | n, "vram": (share, MIB), "mode": "CPX", "processes": listed}
        for n in range(8)
    ]
    parts[2]["vram"] = (share, 2 * GIB + MIB)
    parts[0] = mi300x(**parts[0]) | (
        {"vram": (MI300X_TOTAL, 3 * GIB)} if first_speaks_for_all else {}
    )
    metrics = first_sample(watch(Rocm(tmp_path, parts)), "amd")
    assert metrics.value("gpu_memory_total_bytes") == MI300X_TOTAL
    assert metrics.value("gpu_power_watts") == 412
    assert len(metrics.series("gpu_partition_info", profile="CPX", uuid=amd_uuid(0))) == 8
    totals = [sample.value for sample in metrics.series("gpu_partition_memory_total_bytes")]
    assert totals == [share] * (7 if first_speaks_for_all else 8)
    assert by_label(metrics, "process_gpu_memory_bytes", "partition") == {"2": 2 * GIB}
    assert metrics.value("gpu_partition_memory_unattributed_bytes", partition=2) == MIB
    assert metrics.value("gpu_memory_unattributed_bytes") == GIB


def test_a_gpu_that_vanishes_stays_listed(watch, host):
    kernel = Amdgpu(host)
    kernel.card(0)
    kernel.card(1)
    daemon = watch()
    first_sample(daemon, "amd")
    kernel.remove_card(0)
    metrics = daemon.scrape_until(lambda m: m.series("gpu_down_info", reason="lost"))
    assert by_label(metrics, "gpu_up", "uuid") == {amd_uuid(0): 0, amd_uuid(1): 1}
    assert list(by_label(metrics, "gpu_power_watts", "uuid")) == [amd_uuid(1)]
    kernel.remove_card(1)
    metrics = daemon.scrape_until(lambda m: len(m.series("gpu_down_info", reason="lost")) == 2)
    assert metrics.value("source_up", source="amd") == 1


@pytest.mark.machine
@pytest.mark.usefixtures("on_host")
def test_the_kernels_figures_win_over_the_librarys_sum_of_descriptors(tmp_path, watch, host):
    kernel = Amdgpu(host)
    kernel.card(0)
    kernel.card(1)
    kernel.compute(10, {KFD_IDS[0]: GIB})
    kernel.compute(11, {}, queues=[KFD_IDS[1]])
    fdinfo = "drm-pdev:\t0000:09:00.0\ndrm-client-id:\t1\ndrm-memory-vram:\t2 MiB\n"
    for descriptor in (3, 4):
        kernel.client(11, descriptor, fdinfo)
    doubled = [[(10, 2 * GIB, 0)], [(11, 4 * MIB, 0), (12, MIB, 0)]]
    metrics = first_sample(watch(Rocm(tmp_path, [mi300x(processes=p) for p in doubled])), "amd")
    held = by_label(metrics, "process_gpu_memory_bytes", "pid")
    assert held == {"10": GIB, "11": 2 * MIB, "12": MIB}
    assert len(metrics.series("process_gpu_info", type="compute")) == 3


def test_the_librarys_ecc_sum_serves_only_where_the_kernels_can_not(tmp_path, watch, host):
    kernel, no_counts = Amdgpu(host), {"ras__umc_err_count": None, "ras__gfx_err_count": None}
    kernel.card(0)
    kernel.card(1, **no_counts)  # It has no ECC.
    kernel.card(2, ras__features="feature mask: 0x1", **no_counts)
    metrics = first_sample(watch(Rocm(tmp_path, [mi300x(ecc=(1, 0))] * 3)), "amd")
    assert by_label(metrics, "gpu_ecc_errors_total", "gpu", type="correctable") == {"0": 3, "2": 1}


def test_whole_gpus_in_one_slot_are_not_partitions(tmp_path, watch, host):
    kernel = Amdgpu(host)
    kernel.card(0)
    kernel.card(1, uevent="PCI_SLOT_NAME=0000:08:00.1")
    shutil.rmtree(host.sysfs / "class/kfd")
    gpus = [mi300x(), mi300x(bdf=8 << 8 | 1, power=(100, NA))]
    metrics = first_sample(watch(Rocm(tmp_path, gpus)), "amd")
    assert by_label(metrics, "gpu_power_watts", "gpu") == {"0": 412, "1": 100}
    assert not metrics.series("gpu_partition_info")


def test_partitions_that_only_the_library_remembers_are_gone(tmp_path, watch, host):
    Amdgpu(host).card(0)
    stale = [mi300x(bdf=8 << 8 | n, mode="CPX") for n in range(8)]
    assert not first_sample(watch(Rocm(tmp_path, stale)), "amd").series("gpu_partition_info")


def test_a_gpu_keeps_its_names_while_it_sleeps(tmp_path, watch, host):
    Amdgpu(host).card(0, unique_id=None)
    daemon = watch(Rocm(tmp_path))
    awake = first_sample(daemon, "amd").series("gpu_info")
    host.write("sys/class/drm/card1/device/power/runtime_status", "suspended\n")
    metrics = daemon.scrape_until(lambda m: not m.series("gpu_power_watts"))
    assert metrics.series("gpu_info") == awake
