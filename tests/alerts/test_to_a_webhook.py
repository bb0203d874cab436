"""A real leak and a real slowdown, through the daemon, Prometheus and Alertmanager."""

import json
import subprocess

import pytest

from tensorgauge.alerts.export import rule_files
from tensorgauge.alerts.settings import LatencySettings, MemorySettings, RuleSettings
from tests.support import MIB
from tests.support.model_servers import ScriptedServer
from tests.support.needs import linux_only, need_program
from tests.support.prometheus import free_port
from tests.support.waiting import wait_for

CONFIG = """
sampling: {interval: 200ms}
processes:
  workloads: [{name: leaky, cmdline: webhook_leaky}, {name: calm, cmdline: webhook_calm}]
probes:
  - {name: embed, runtime: python, model: "model.py:load", every: 1s, warmup: 0, iterations: 5}
"""
MODEL = """
import pathlib, time
def load():
    slow = pathlib.Path(__file__).with_name("slow").exists()
    return lambda: time.sleep(0.1 if slow else 0.02)
"""
# An hour passes in six seconds. The margin is wide because a busy machine does slow a probe.
SETTINGS = RuleSettings(
    speed_up=600,
    latency=LatencySettings(slowdown=1.0, window=3600, history=5400),
    memory=MemorySettings(workloads='workload=~"leaky|calm"', leak_bytes_per_hour=4 * MIB),
)
# By the clock and with an end, so that neither a starved process nor a stuck test bends it.
LEAK = (
    "import threading; kept, began = [], time.monotonic(); threading.Thread(daemon=True, target="
    "lambda: [(time.sleep(max(0, began + n / 10 - time.monotonic())), kept.append(b'x' * 200_000))"
    " for n in range(1800)]).start()"
)


@pytest.fixture
def webhook(cleanup):
    return cleanup.enter_context(ScriptedServer([]))


@pytest.fixture
def alertmanager(tmp_path, cleanup, webhook):
    program = need_program("prometheus-alertmanager")
    route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"name": "hook", "webhook_configs": [{"url": webhook.url}]}
    (tmp_path / "routes.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path}/routes.yml", f"--storage.path={tmp_path}/silences"]
    flags += [f"--web.listen-address={address}", "--cluster.listen-address="]
    cleanup.callback(cleanup.enter_context(subprocess.Popen([program, *flags])).kill)
    return address


@linux_only
def test_a_leak_and_a_slowdown_reach_a_webhook(
    tmp_path, start_daemon, start_program, start_prometheus, alertmanager, webhook
):
    def received():
        alerts = [alert for request in webhook.requests for alert in request.body["alerts"]]
        return {
            (labels["alertname"], labels.get("workload") or labels.get("probe")): notes
            for labels, notes in ((alert["labels"], alert["annotations"]) for alert in alerts)
        }

    (tmp_path / "model.py").write_text(MODEL)
    for name, text in rule_files(SETTINGS).items():
        (tmp_path / name).write_text(text)
    start_program("webhook_calm.py").hold(100 * MIB)
    start_program("webhook_leaky.py").run(LEAK)
    daemon = start_daemon(CONFIG)
    prometheus = start_prometheus(
        daemon.address,
        job={"scrape_interval": "500ms"},
        config={
            "rule_files": [f"{tmp_path}/{name}.rules.yaml" for name in ("leaks", "latency")],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
        },
    )
    assert 0.02 <= prometheus.wait_for_value("probe:tensorgauge_latency_seconds:baseline") < 0.05
    leak, slowdown = ("TensorgaugeMemoryLeak", "leaky"), ("TensorgaugeLatencyRegression", "embed")
    assert slowdown not in received()

    (tmp_path / "slow").touch()
    wait_for(lambda: {leak, slowdown} <= set(received()), 150, lambda: str(received()))
    alerts = received()
    assert ("TensorgaugeMemoryLeak", "calm") not in alerts
    assert f"leaky on {daemon.address} has risen by" in alerts[leak]["description"]
    assert "ms over the last 6s, against " in alerts[slowdown]["description"]
