"""The status page, in Chromium."""

import time

import pytest

from tensorgauge.core.errors import Failure, RunFailure
from tensorgauge.core.jobs import JobState
from tensorgauge.core.state import DaemonState, ReloadState, SourceState
from tensorgauge.daemon.features import FEATURES
from tensorgauge.gpu import records as gpu
from tensorgauge.probes import records as probe_runs
from tensorgauge.probes.reasons import ProbeFailure
from tensorgauge.probes.settings import ProbeSettings
from tensorgauge.scan import records as scans
from tensorgauge.scan.settings import ScanSettings
from tensorgauge.web.page import page_response
from tests.support.needs import need_module, need_program

GIB = 1 << 30
MARKUP = "\"'><img src=x><script>document.title=1</script>&lt;"


@pytest.fixture(scope="module")
def browser():
    need_module("playwright")
    from playwright.sync_api import sync_playwright

    chromium = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def busy_machine(text):
    """The daemon's state, with `text` wherever the words come from outside."""
    device = gpu.Device(uuid=text, index=0, model=text, memory_used=60 * GIB, memory_total=80 * GIB)
    stranger = gpu.GpuUser(process=gpu.GpuProcess(pid=77, pid_namespace="host", memory=GIB))
    held = gpu.GpuWorkload(name=text, processes=1, memory=50 * GIB)
    gpus = (
        gpu.Gpu(device=device, unattributed=9 * GIB, users=(stranger,), workloads=(held,)),
        gpu.Gpu(device=gpu.Device(uuid="b", index=1, down="lost")),
    )
    sample = gpu.GpuSample(vendor="nvidia", backend="", limits={"a": text}, gpus=gpus, max_pids=9)
    run = probe_runs.Measurement(
        variant=text,
        accelerator="cpu",
        hardware=text,
        info=probe_runs.ModelInfo(runtime="onnx"),
        latency=probe_runs.Timings(samples=9, stats={"p50": 0.03}, p50_low=0, p50_high=1),
        buckets={},
        first_inference_seconds=1,
        fallbacks=(probe_runs.Fallback(accelerator="cuda", reason="unavailable", message=text),),
    )
    probe = ProbeSettings(name=text, every=1, runtime="onnx", model="m", budget={"p50": 0.02})
    finding = scans.ServedFinding(
        id="R1", severity="high", blocker=True, file=text, line=3, code_snippet=text
    )
    summary = scans.ScanSummary(
        score=61, label="L", files_scanned=1, counts=(), findings=(finding,), warnings=(text,)
    )
    ran = {"due_at": 0, "succeeded_at": time.time() - 7200}
    measured, failure = (
        probe_runs.ProbeResult(measurements=(run,)),
        Failure(ProbeFailure.LOAD, text),
    )
    scan = ScanSettings(name=text, every=1, path="x")
    return DaemonState(
        reload=ReloadState(succeeded_at=0, error=text),
        sources=(
            SourceState(name="nvidia", sample=sample, failure=None, duration=0.01, age=0),
            SourceState(
                name="processes",
                sample=None,
                failure=Failure(RunFailure.ERROR, text),
                duration=0,
                age=9,
            ),
        ),
        jobs=(
            JobState(settings=probe, result=measured, **ran),
            JobState(settings=probe, result=measured, failure=failure, **ran),
            JobState(settings=scan, result=summary, failure=failure, **ran),
        ),
    )


def show(page, text="plain"):
    page.set_content(page_response(FEATURES, busy_machine(text)).body.decode())


def test_the_demo_shows_its_workload_probe_and_scan_with_one_request(page, start_daemon):
    daemon, requests, complaints = start_daemon(command="demo"), [], []
    daemon.scrape_until(lambda m: m.series("scan_success") and m.value("probe_success"))
    daemon.scrape_until(
        lambda m: m.value("workload_resident_peak_bytes", workload="demo-trainer") > 5e7
    )
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(daemon.url)
    assert (requests, complaints) == ([f"{daemon.url}/"], [])
    assert "processes: up" in page.inner_text("#sources")
    assert page.locator("#workloads svg polyline").count() > 0
    assert "demo-model" in page.inner_text("#probes")
    assert "/100" in page.text_content("#scans")
    page.click("text=Metrics")
    assert "tensorgauge_build_info" in page.content()


def test_troubles_are_spelt_out(page):
    show(page)
    gpus, probes = page.inner_text("#gpus"), page.locator("#probes tr").all_inner_texts()
    for expected in (
        "60.0 GiB of 80.0 GiB",
        "PID 77 1.0 GiB",
        "unattributed 9.0 GiB",
        "down: lost",
    ):
        assert expected in gpus
    assert "30 ms" in probes[1]
    assert "Not cuda" in probes[1]
    assert page.inner_text("#probes .note.bad >> nth=0") == "budget 20 ms"
    assert "failed: load" in probes[2]
    assert "30 ms" not in probes[2]
    assert "This result is old: it is from 2 h ago" in page.inner_text("#scans")
    assert "processes source is down" in page.inner_text("#workloads")


def test_text_from_outside_stays_text(page):
    show(page)
    elements, places = page.locator("*").count(), page.text_content("body").count("plain")
    show(page, MARKUP)
    assert (page.title(), page.locator("*").count()) == ("tensorgauge", elements)
    assert page.text_content("body").count(MARKUP) == places > 10


def test_it_follows_the_colour_scheme_and_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    show(page, "long" * 30)
    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        brightness[scheme] = int(colour.removeprefix("rgb(").split(",")[0])
    assert brightness["dark"] < 50 < 200 < brightness["light"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
