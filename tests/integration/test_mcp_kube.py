"""The official SDK and `muster mcp`, and `muster diagnose`, with a real API server and kubelet."""

import json
import shutil

import kube_cluster
import pytest
from harness import REPOSITORY, muster, wait_until
from mcp_clients import running_sdk

servers = kube_cluster.servers


@pytest.fixture
def tools(servers, tmp_path):
    (tmp_path / "muster.yaml").write_text(f"version: 1\nnodes: {{via: kube, image: '{kube_cluster.PROBE}'}}\n")
    muster("allow")
    with running_sdk() as sdk, sdk.stdio("--allow-load", env=servers.env("admin"), prefix=servers.prefix):
        yield sdk


def pod_spec(script, **more):
    container = {"name": "main", "image": "localhost/base:1", "command": ["/bin/sh", "-c", script]}
    # No controller here lifts a new node's taint, or gives pods a certificate.
    bare = {"tolerations": [{"operator": "Exists"}], "automountServiceAccountToken": False}
    return {"restartPolicy": "Never", "containers": [container]} | bare | more


def pod(name, spec, labels=None):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels or {}}, "spec": spec}


def test_nodes_and_failed_jobs(servers, tools):
    spec = {"backoffLimit": 0, "template": {"spec": pod_spec("echo step 1; echo CUDA out of memory; exit 7")}}
    kubeflow = {"training.kubeflow.org/job-name": "llama"}
    servers.create(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec},
        pod("llama-worker-0", pod_spec("echo ModuleNotFoundError; exit 1"), kubeflow),
        pod("llama-master-0", pod_spec("echo done"), kubeflow),
        pod("homeless", pod_spec("true", nodeSelector={"pool": "none"})),
    )
    checked = tools("test_nodes", via="kube", level="quick", only=["host.cpu"])
    assert checked["nodes"] == {"pass": {"count": 1, "names": "real"}}
    # One check says nothing of the node as a whole.
    assert [(node["name"], node["run"]) for node in tools("list_nodes")["nodes"]] == [("real", "")]
    assert tools("get_topology", via="kube")["node_count"] == 1
    servers.kubectl("wait", "job/train", "--for=condition=Failed", "--timeout=55s")
    wait_until(lambda: servers.get("pod/llama-worker-0")["status"]["phase"] == "Failed", 60)
    servers.kubectl("cordon", "real")

    result = tools("explain_job", job="train")
    assert (result["state"], result["exit_code"], result["nodes"]) == ("Failed", "7", "real")
    assert result["gaps"] == ["muster has no verdict on real"]
    assert (result["reason"][:20], result["clues"][0]["cause"]) == ("BackoffLimitExceeded", "gpu-out-of-memory")
    assert result["diagnosis"]["health"] == "failed"
    assert result["logs"][0]["tail"] == ["step 1", "CUDA out of memory"]
    assert [(node["name"], node["held_by"]) for node in result["held_nodes"]] == [("real", "other")]

    (clue,) = tools("explain_job", job="llama", namespace="muster")["clues"]
    assert (clue["cause"], clue["source"]) == ("missing-software", "llama-worker-0/main")
    about = {"involvedObject": {"kind": "Node", "name": "real"}, "type": "Warning", "reason": "Rebooted"}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e", "namespace": "default"}} | about
    (servers.folder / "event.json").write_text(json.dumps(event))
    servers.kubectl("create", "--namespace=default", "-f", str(servers.folder / "event.json"))
    assert any(line.startswith("real: Rebooted") for line in tools("explain_job", job="train")["events"])
    result = tools("explain_job", job="homeless")
    assert (result["state"], result["clues"][0]["cause"]) == ("Pending", "unschedulable")
    assert "FailedScheduling" in result["events"][0]
    assert "is the namespace right?" in tools.failure("explain_job", job="train", namespace="kube-system")


def test_a_stopped_rank_is_found_among_pods_that_share_a_node(servers, tmp_path):
    shutil.copy(REPOSITORY / "tests/fakes/lockstep_rank.py", tmp_path)
    folders = {"usr": "/usr", "job": str(tmp_path)}
    for rank in range(3):
        spec = pod_spec(
            "/usr/bin/python3 -S /job/lockstep_rank.py /job & wait",
            volumes=[{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
            nodeName="real",
        )
        settings = {"RANK": str(rank), "WORLD_SIZE": "3", "MASTER_ADDR": "gpt-0", "MASTER_PORT": "23456"}
        spec["containers"][0] |= {
            "name": "pytorch",
            "image": "localhost/tools:1",
            "env": [{"name": name, "value": value} for name, value in settings.items()],
            "volumeMounts": [{"name": name, "mountPath": f"/{name}", "readOnly": name == "usr"} for name in folders],
        }
        spec["containers"].insert(0, {"name": "sidecar", "image": "localhost/base:1"})
        servers.create(pod(f"gpt-{rank}", spec, {"training.kubeflow.org/job-name": "gpt"}))
    wait_until(lambda: len(list(tmp_path.glob("stepping-*"))) == 3, 60)
    servers.kubectl("wait", "pods", "--selector=training.kubeflow.org/job-name=gpt", "--for=condition=Ready")
    diagnose = ["diagnose", "--kube", "--job=gpt", "--format=json"]
    servers.kubectl("apply", "--filename", REPOSITORY / "deploy/kubernetes/diagnose.yaml")

    healthy = servers.muster(*diagnose, "--watch=4s")
    assert (healthy.code, healthy.run["culprits"], list(healthy.verdicts)) == (0, [], ["real"])
    assert [rank["node"] for rank in healthy.run["diagnosis"]["ranks"]] == ["real"] * 3
    servers.kubectl("exec", "gpt-2", "--container=pytorch", "--", "sh", "-c", "kill -STOP $(cat /job/pid-2)")
    hung = servers.muster(*diagnose)
    assert hung.code == 1, hung.run["diagnosis"]["summary"]
    assert [(culprit["rank"], culprit["node"]) for culprit in hung.run["culprits"]] == [(2, "real")]


def test_a_pod_that_ran_out_of_memory_is_named_with_its_node(servers):
    spec = pod_spec("echo step 1 loss 2.0; text=$(yes)", nodeName="real")
    spec["containers"][0]["resources"] = {"limits": {"memory": "24Mi"}}
    servers.create(pod("greedy-0", spec, {"jobset.sigs.k8s.io/jobset-name": "greedy"}))
    wait_until(lambda: servers.get("pod/greedy-0")["status"]["phase"] == "Failed", 60)
    result = servers.muster("diagnose", "--kube", "--job=greedy", "--format=json", user="admin")
    assert result.code == 1
    assert [(c["node"], c["cause"], c["blame"]) for c in result.run["culprits"]] == [
        ("real", "host-out-of-memory", "job")
    ]
