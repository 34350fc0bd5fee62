"""Storage tests, and the charts that run muster, in real pods. Volumes are folders of the node."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import kube_cluster
import pytest
from harness import PATH, Result, require, wait_until
from kube_api import CHARTS
from storage_tools import SMALL, workloads

servers = kube_cluster.servers
IMAGE = "localhost/muster:1"
QUICK = [*SMALL, "--workload=checkpoint-write"]


@pytest.fixture(scope="module")
def cluster(servers):
    require("fio", "helm")
    servers.add_muster_image()
    return servers


@pytest.fixture
def folder(tmp_path):
    """Another user's, as a team's share is."""
    path = tmp_path / "share"
    (path / "inner").mkdir(parents=True)
    for own in path, path / "inner":
        os.chown(own, 1234, 1234)
    yield path
    assert [own.name for own in path.rglob("*")] == ["inner"]


def bench(cluster, *arguments):
    return cluster.muster("bench", "storage", "--kube", f"--image={IMAGE}", "--format=json", *QUICK, *arguments)


def helm(cluster, *arguments, values=None):
    command = [*cluster.prefix, "helm", *arguments, *(["--values=-"] if values else [])]
    env = cluster.env("admin") | {"PATH": PATH, "HOME": os.getcwd()}
    subprocess.run(command, env=env, input=json.dumps(values).encode(), check=True)


def offer(cluster, name, folder, mode="ReadWriteOnce", **settings):
    """A storage class, with one volume ready."""
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "kubernetes.io/no-provisioner"}
    spec = {"storageClassName": name, "capacity": {"storage": "9Gi"}, "accessModes": [mode]}
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "spec": spec | {"hostPath": {"path": str(folder)}}}
    cluster.create(*(item | {"metadata": {"name": name}} for item in (kind | settings, volume)))


def claim(cluster, name):
    spec = {"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    cluster.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})


def test_a_folder_of_the_node(cluster, folder):
    result = bench(cluster, folder)
    assert (result.code, list(workloads(result))) == (0, ["checkpoint-write"])


@pytest.mark.parametrize(
    ("binding", "words"), [("Immediate", "for all the nodes"), ("WaitForFirstConsumer", "one on each node")]
)
def test_a_storage_class_needs_agreement_and_keeps_nothing(cluster, folder, binding, words):
    name = binding.lower()
    offer(cluster, name, folder, volumeBindingMode=binding)
    planned = bench(cluster, f"--storage-class={name}")
    assert (planned.code, cluster.get("jobs,pvc")) == (2, [])
    assert "1 volume of 1 GiB" in planned.err and words in planned.err
    assert bench(cluster, f"--storage-class={name}", "--yes").code == 0
    cluster.await_objects("jobs,pvc", 0)
    assert cluster.get(f"pv/{name}")["spec"]["claimRef"]["name"].startswith("muster-")


def test_a_claim_and_what_cannot_be_tested(cluster, folder):
    offer(cluster, "kept", folder, reclaimPolicy="Retain")
    claim(cluster, "kept")
    result = bench(cluster, "inner", "--claim=kept")
    assert (result.code, result.readings("storage.bench.path")[0]["value"]) == (0, "inner in claim kept")
    cluster.add_nodes("second")
    refusals = {
        "--claim=kept": "is not ReadWriteMany",
        "--claim=absent": "there is no pvc 'absent'",
        "--storage-class=kept": "retains its volumes",
    }
    results = {option: bench(cluster, option, "--yes") for option in refusals}
    cluster.kubectl("delete", "node/second", "pvc/kept", "--wait=false")
    for option, words in refusals.items():
        assert results[option].code == 2, results[option].err
        assert words in results[option].err, results[option].err


def test_the_validation_chart_runs_its_tests_and_fails_with_them(cluster, folder):
    def validate(name, values):
        # No controller here lifts the taint that a node starts with.
        values |= {"image": IMAGE, "format": "json", "tolerations": [{"operator": "Exists"}]}
        helm(cluster, "install", name, CHARTS / "validation", values=values)
        status = wait_until(lambda: cluster.get(f"job/{name}-1")["status"].get("conditions"), 90)
        logs = [cluster.kubectl("logs", f"job/{name}-1", f"--container={test}") for test in values["tests"]]
        helm(cluster, "uninstall", name)
        return status[0]["type"], logs

    offer(cluster, "team", folder)
    claim(cluster, "team")
    check = {"level": "quick", "extraArgs": ["--only=host.memory"]}
    storage = {"claim": "team", "jobFile": "[mine]\nrw=write\nsize=1m"}
    state, logs = validate("good", {"tests": ["check", "storage"], "check": check, "storage": storage})
    assert state in ("SuccessCriteriaMet", "Complete"), logs
    assert [Result(0, log, log).verdicts for log in logs] == [{"real": "pass"}] * 2
    state, (log,) = validate("bad", {"tests": ["check"], "check": check | {"profile": "nd-h100-v5"}})
    assert state in ("FailureTarget", "Failed")
    assert Result(1, log, log).verdicts == {"real": "fail"}


@contextlib.contextmanager
def agent(cluster, without):
    helm(cluster, "install", "agent", CHARTS / "node-agent", values={"image": IMAGE, without: {"enabled": False}})
    try:
        cluster.kubectl("rollout", "status", "daemonset/agent", "--timeout=55s")
        yield cluster.await_objects("pods", 1, "--selector=app.kubernetes.io/instance=agent")[0]
    finally:
        print(cluster.kubectl("logs", "daemonset/agent"))
        helm(cluster, "uninstall", "agent")
        cluster.kubectl("delete", "pods", "--all", "--force")


def test_the_agent_labels_its_node(cluster):
    # The node's /var/lib is the test cluster's own.
    pool = Path(f"/proc/{(cluster.folder / 'pid').read_text().strip()}/root/var/lib/hyperv/.kvp_pool_3")
    pool.parent.mkdir()
    pool.write_bytes(b"PhysicalHostName".ljust(512, b"\0") + b"HOST7".ljust(2048, b"\0"))
    with agent(cluster, without="watch"):
        wait_until(lambda: cluster.get("nodes", "--selector=hyperv/PhysicalHostName=HOST7"), 60)


def test_the_agent_serves_metrics(cluster):
    with agent(cluster, without="label") as pod:
        metrics = f"/api/v1/namespaces/muster/pods/{pod['metadata']['name']}:9428/proxy/metrics"
        wait_until(lambda: "muster_node_verdict" in cluster.kubectl("get", "--raw", metrics), 60)
