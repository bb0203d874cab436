"""The compose stack, by each program's own validator. No engine runs it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tensorgauge.cli.serve import command as serve
from tensorgauge.daemon.features import load_config
from tests.support import REPOSITORY
from tests.support.kubernetes import output, run

COMPOSE = REPOSITORY / "deploy/compose"


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    files = [f"--file={COMPOSE / name}" for name in ("compose.yaml", "nvidia.yaml", "amd.yaml")]
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path_factory.mktemp('compose')}/absent"}
    done = run("docker-compose", *files, "config", "--format=json", env=no_engine)
    assert not done.stderr
    return json.loads(output(done))["services"]


def files_seen_by(service, root):
    """Copies what is mounted to where the container has it, under `root`."""
    for volume in service["volumes"]:
        if volume["type"] == "bind" and volume["source"] != "/sys":
            source, target = Path(volume["source"]), root / volume["target"].lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    return root


def address_of(services, name):
    return f"{name}:{services[name]['ports'][0]['target']}"


def test_every_port_is_on_loopback(services):
    assert set(services) == {"tensorgauge", "prometheus", "alertmanager", "grafana"}
    assert {port["host_ip"] for s in services.values() for port in s["ports"]} == {"127.0.0.1"}


def test_the_exporter_may_open_either_vendors_gpus(services):
    exporter = services["tensorgauge"]
    assert {device["target"] for device in exporter["devices"]} == {"/dev/kfd", "/dev/dri"}
    assert exporter["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


def test_the_exporter_takes_its_flags_and_its_file(services, tmp_path):
    root = files_seen_by(services["tensorgauge"], tmp_path)
    (root / "host/sys").mkdir(parents=True)
    flags = [flag.replace("=/", f"={root}/") for flag in services["tensorgauge"]["command"][1:]]
    assert load_config(serve.make_context("serve", flags).params["config_file"]).probes == ()


def test_prometheus_finds_every_rule_and_both_peers(services, tmp_path):
    file = files_seen_by(services["prometheus"], tmp_path) / "etc/prometheus/prometheus.yml"
    rules = list(REPOSITORY.glob("deploy/rules/*.rules.yaml"))
    assert f"{len(rules)} rule files found" in output(run("promtool", "check", "config", file))
    assert address_of(services, "tensorgauge") in file.read_text()
    assert address_of(services, "alertmanager") in file.read_text()


def test_alertmanager_takes_its_file(services, tmp_path):
    root = files_seen_by(services["alertmanager"], tmp_path)
    file = services["alertmanager"]["command"][0].removeprefix("--config.file=/")
    assert "SUCCESS" in output(run("amtool", "check-config", root / file))


def test_grafana_is_pointed_at_prometheus_and_the_dashboards(services, tmp_path):
    root = files_seen_by(services["grafana"], tmp_path)
    dashboards, sources = (
        yaml.safe_load(path.read_text()) for path in sorted(root.glob("etc/grafana/*/*/*.yaml"))
    )
    assert sources["datasources"][0]["url"] == f"http://{address_of(services, 'prometheus')}"
    folder = root / dashboards["providers"][0]["options"]["path"].lstrip("/")
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert root / home.lstrip("/") in folder.glob("*.json")
