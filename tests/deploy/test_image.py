"""The image. Building it takes minutes, so that part is asked for by TENSORGAUGE_TEST_IMAGE=1."""

import json
import os
import re
import ssl
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

from tests.support import REPOSITORY
from tests.support.needs import need_program
from tests.support.pod import Pod
from tests.support.prometheus import free_port
from tests.support.secured import SecuredDaemon, hashed
from tests.support.waiting import wait_for

ORPHANING = """\
import subprocess, time
def load():
    subprocess.Popen(["sleep", "600"])
    return lambda: 1
"""


def test_the_dockerfile_copies_what_the_wheel_needs_and_the_context_holds_it():
    dockerfile = (REPOSITORY / "Dockerfile").read_text()
    copied = " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.MULTILINE)).split()
    admitted = re.findall(r"^!(.*)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)
    assert sorted(copied) == sorted(admitted)
    assert all((REPOSITORY / path).exists() for path in copied)
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["project"]["readme"], *wheel["packages"], *wheel.get("force-include", ())]
    needed += [path.name for path in REPOSITORY.glob("LICEN[CS]E*")]  # hatchling takes it unasked.
    assert [path for path in needed if not path.startswith(tuple(copied))] == []


def test_the_health_check_tells_a_secured_daemon_from_none(tmp_path, cleanup):
    def check(address, path="/-/healthy"):
        command = [sys.executable, "-I", "-S", REPOSITORY / "deploy/image/healthcheck.py", path]
        environment = {"TENSORGAUGE_LISTEN_ADDRESS": address}
        return subprocess.run(command, env=environment, capture_output=True).returncode

    daemon = cleanup.enter_context(SecuredDaemon(tmp_path, basic_auth_users={"a": hashed("b")}))
    assert check(daemon.address) == 0
    assert check(daemon.address, "/metrics") == 1
    assert check(f":{free_port()}") == 1


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """With storage of its own, which has Debian with Python as `localhost/base`."""
    if not os.environ.get("TENSORGAUGE_TEST_IMAGE") or os.geteuid():
        pytest.skip("builds images for minutes: run as root with TENSORGAUGE_TEST_IMAGE=1")
    base = REPOSITORY / ".tools/image/base.tar"
    if not base.exists():
        base.parent.mkdir(parents=True, exist_ok=True)
        packages = "--include=python3,python3-venv,ca-certificates"
        mmdebstrap = need_program("mmdebstrap", "apt install mmdebstrap")
        subprocess.run([mmdebstrap, "--variant=apt", packages, "bookworm", base], check=True)
    folder = tmp_path_factory.mktemp("buildah")
    command = [need_program("buildah", "apt install buildah"), "--storage-driver=overlay"]
    command += [f"--root={folder}/storage", f"--runroot={folder}/run"]

    def buildah(*arguments):
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run(
            [*command, *arguments], env=environment, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    scratch = buildah("from", "scratch")
    buildah("add", "--quiet", scratch, base, "/")
    buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", scratch)
    buildah("commit", "--quiet", "--rm", scratch, "localhost/base")
    yield buildah
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")


@pytest.mark.machine
@pytest.mark.parametrize("runtimes", ["", "onnx"])
def test_the_image_builds_and_serves(buildah, runtimes, tmp_path, cleanup):
    authorities = ssl.get_default_verify_paths().cafile  # This machine may be behind a proxy.
    buildah(
        *("build", "--layers", "--pull-never", "--format=docker", "--tag=localhost/tensorgauge"),
        *("--build-arg=BASE_IMAGE=localhost/base", f"--build-arg=RUNTIMES={runtimes}"),
        *(f"--volume={authorities}:/etc/pip-ca.crt:ro", f"--volume={pip_settings(tmp_path)}"),
        REPOSITORY,
    )
    image = json.loads(buildah("inspect", "--type=image", "localhost/tensorgauge"))
    config = image["Docker"]["config"]
    root = Path(buildah("mount", buildah("from", "--pull-never", "localhost/tensorgauge")))
    (packages,) = root.glob("opt/tensorgauge/lib/*/site-packages")
    assert (packages / "onnxruntime").exists() == bool(runtimes)
    assert not (packages / "torch").exists()
    assert list(packages.glob("tensorgauge-*.dist-info/licenses/LICENSE"))
    assert list(packages.glob("tensorgauge/alerts/dashboards/*.json"))

    pod = cleanup.enter_context(Pod(tmp_path))
    folder = tmp_path / "config"
    folder.mkdir()
    (folder / "model.py").write_text(ORPHANING)
    (folder / "tensorgauge.yaml").write_text(
        "probes: [{name: p, runtime: python, model: 'model.py:load', every: 1h}]\n"
        "scans: [{name: s, path: ., every: 1h}]"
    )

    def start(*argv, **options):
        environment = dict(entry.split("=", 1) for entry in config["Env"])
        mounts = [(folder, "/etc/tensorgauge", True)]
        return pod.start(argv, config["User"].split(":"), environment, mounts, root, **options)

    health_check = config["Healthcheck"]["Test"][1:]
    assert start(*health_check).wait() == 1
    argv = [*config["Entrypoint"], *config["Cmd"], "--config=/etc/tensorgauge/tensorgauge.yaml"]
    container = start(*argv, own_pids=True)
    metrics = pod.scrape_until(lambda m: m.series("probe_success") and m.value("scan_runs_total"))
    assert (metrics.value("probe_success"), "failed" in pod.log) == (1, False), pod.log
    assert metrics.series("process_resident_bytes", pid=1, workload="tensorgauge")
    assert start(*health_check).wait() == 0
    assert start("git", "--version").wait() == 0
    _unshare, daemon, *_ = psutil.Process(container.pid).children(recursive=True)
    assert daemon.uids().effective != 0
    wait_for(lambda: not daemon.children())
    daemon.terminate()
    assert container.wait(30) == 0


def pip_settings(folder):
    (folder / "pip.conf").write_text("[global]\ncert = /etc/pip-ca.crt\ntimeout = 180\n")
    return f"{folder}/pip.conf:/etc/pip.conf:ro"
