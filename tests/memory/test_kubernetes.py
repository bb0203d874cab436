"""Pod naming, against a scripted API server. tests/deploy does the same against a real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tensorgauge.core.errors import SourceError
from tensorgauge.memory.kubernetes.api import Api
from tests.support import MIB

UID, ID = "2c48913c-b29f-11e7-9350-020968147796", "ab" * 32
CGROUP = f"/kubepods/pod{UID}/{ID}"
JOB_PATH = "/apis/batch/v1/namespaces/ml/jobs/nightly-29112345"


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": name, "controller": True}]}


def pod(name="web-7d9f-x2k9p", namespace="ml", uid=UID, container=ID, **metadata):
    return {
        "metadata": {"name": name, "namespace": namespace, "uid": uid, **metadata},
        "status": {"containerStatuses": [{"name": "main", "containerID": f"cri-o://{container}"}]},
    }


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            replies = {"/api/v1/pods": {"items": server.pods}, **server.jobs}
            reply = replies.get(self.path.partition("?")[0])
            self.send_response_only(server.status if reply else server.otherwise)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pods, server.jobs, server.requests, server.status = [], {}, [], 200
        server.otherwise = 403
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(server, host, sample):
    """Lets the directory update itself, then samples."""
    host.process(10, "python serve.py", cgroup=f"0::{CGROUP}")

    def ask(**settings):
        sample()
        sample.sampler.pods.update(Api(server.url, "", ""), "node-1", sample.now)
        return sample(**settings)

    return ask


def labels(metrics, pid=10):
    return metrics.series("process_resident_bytes", pid=pid)[0].labels


@pytest.mark.parametrize(
    ("metadata", "workload"),
    [
        ({**owned_by("ReplicaSet", "web-7d9f"), "labels": {"pod-template-hash": "7d9f"}}, "web"),
        (owned_by("ReplicaSet", "bare-set"), "bare-set"),
        (owned_by("StatefulSet", "db"), "db"),
        (owned_by("Job", "nightly-29112345"), "nightly"),
        ({**owned_by("Node", "node-1"), "name": "etcd-node-1"}, "etcd"),
        ({"generateName": "notebook-"}, "notebook"),
        ({"name": "debug"}, "debug"),
    ],
)
def test_the_top_owner_is_the_workload(server, ask, metadata, workload):
    server.pods = [pod(**metadata)]
    assert ask().value("workload_processes", workload=workload, k8s_namespace="ml") == 1
    assert "fieldSelector=spec.nodeName%3Dnode-1" in server.requests[0]


def test_a_job_is_asked_once_for_its_own_controller(server, ask, sample):
    server.pods = [pod(**owned_by("Job", "nightly-29112345"))]
    server.jobs = {JOB_PATH: {"metadata": {"name": "job", **owned_by("JobSet", "sweep")}}}
    ask()
    sample(70)
    assert labels(ask())["workload"] == "sweep"
    assert (len(server.requests), server.requests.count(JOB_PATH)) == (3, 1)


def test_a_rule_wins_and_the_pod_still_labels_process_and_cgroup(server, ask, host, sample):
    server.pods = [pod()]
    host.cgroup(f"/kubepods/pod{UID}")
    host.cgroup(CGROUP, limit=MIB)
    ask()
    metrics = sample(5, rules={"mine": "serve"})
    identity = {"k8s_namespace": "ml", "k8s_pod": "web-7d9f-x2k9p", "k8s_pod_uid": UID}
    container = {"k8s_container": "main", "container_id": ID[:12]}
    assert labels(metrics) == {"pid": "10", "workload": "mine", **identity, **container}
    assert metrics.value("cgroup_memory_limit_bytes", **identity, **container) == MIB
    assert metrics.value("cgroup_parent_oom_kills_total", **identity) == 0
    (series,) = metrics.series("workload_processes", workload="mine")
    assert series.labels == {"workload": "mine", "k8s_namespace": "ml"}


def test_one_name_in_two_namespaces_is_two_workloads(server, ask, host):
    server.pods = [pod("a"), pod("a", "staging", uid="other", container="cd" * 32)]
    host.process(11, cgroup=f"0::/../cri-containerd-{'cd' * 32}.scope")
    series = ask().series("workload_resident_bytes", workload="a")
    assert {each.labels["k8s_namespace"] for each in series} == {"ml", "staging"}


def test_a_static_pod_is_found_by_its_hash(server, ask):
    annotations = {"kubernetes.io/config.mirror": UID}
    server.pods = [pod("etcd", uid="mirror", container="none", annotations=annotations)]
    assert labels(ask())["k8s_pod"] == "etcd"


def test_names_outlast_the_server_and_the_pods_deletion(server, ask, sample):
    server.pods = [pod("debug")]
    ask()
    server.status = 500
    sample(70)
    with pytest.raises(SourceError, match="HTTP 500"):
        ask()
    assert labels(sample())["k8s_pod"] == "debug"
    server.status, server.pods = 200, []
    sample(20)
    assert labels(ask())["k8s_pod"] == "debug"


def test_an_unknown_container_is_asked_about_soon_and_then_ever_less(server, ask):
    assert labels(ask()) == {
        "pid": "10",
        "workload": "serve.py",
        "k8s_pod_uid": UID,
        "container_id": ID[:12],
    }
    for _ in range(5):
        ask()
    assert len(server.requests) == 2
    for _ in range(150):
        ask()
    assert len(server.requests) < 12


def test_a_service_is_the_workload_but_a_slurm_job_keeps_its_script(host, sample):
    host.process(10, "python serve.py", cgroup="0::/system.slice/vllm.service")
    host.process(11, "python train.py", cgroup="0::/system.slice/slurmstepd.scope/job_7/step_0")
    metrics = sample()
    assert labels(metrics, 10) == {"pid": "10", "workload": "vllm"}
    assert labels(metrics, 11) == {"pid": "11", "workload": "train.py", "slurm_job": "7"}


@pytest.mark.parametrize(("node", "expected"), [("", "web-0"), ("node-1", None)])
def test_only_a_sidecar_gives_its_own_pod_to_all_it_sees(host, sample, monkeypatch, node, expected):
    for name, value in {"POD_NAME": "web-0", "POD_NAMESPACE": "ml", "NODE_NAME": node}.items():
        monkeypatch.setenv(name, value)
    host.write("proc/self/ns/pid", "")
    host.process(10)
    assert labels(sample()).get("k8s_pod") == expected


def test_the_daemon_names_pods_and_says_when_the_server_is_away(server, host, start_daemon):
    host.process(10, cgroup=f"0::{CGROUP}")
    server.status, server.pods = 503, [pod("debug")]
    daemon = start_daemon(f"kubernetes: {{node: node-1, api_url: '{server.url}'}}", *host.flags)
    metrics = daemon.scrape_until(lambda m: m.value("source_up", source="kubernetes") == 0)
    assert labels(metrics)["workload"] == "app"
    server.status = 200
    metrics = daemon.scrape_until(lambda m: labels(m)["workload"] == "debug")
    assert metrics.value("source_up", source="kubernetes") == 1


def test_a_sidecar_follows_its_neighbours_limit(start_daemon, tmp_path):
    (tmp_path / "limit").write_text(f"{512 * MIB}\n")
    config = "kubernetes: {container: main, memory_limit_file: limit}"
    daemon = start_daemon(config, env={"POD_NAME": "web-0", "POD_NAMESPACE": "ml"})
    metrics = daemon.scrape_until(lambda m: m.series("container_memory_limit_bytes"))
    limit = metrics.value("container_memory_limit_bytes", k8s_pod="web-0", k8s_container="main")
    assert limit == 512 * MIB
    (tmp_path / "limit").write_text("512")
    daemon.wait_for_log("divisor of 1")
    assert not daemon.scrape().series("container_memory_limit_bytes")


def test_a_job_that_cannot_be_read_now_is_guessed_and_asked_for_again(server, ask, sample):
    server.pods, server.otherwise = [pod(**owned_by("Job", "nightly-29112345"))], 429
    assert labels(ask())["workload"] == "nightly"
    server.jobs = {JOB_PATH: {"metadata": {"name": "job", **owned_by("JobSet", "sweep")}}}
    sample(70)
    assert labels(ask())["workload"] == "sweep"
