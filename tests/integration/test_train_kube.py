"""A training job's pods on a real kubelet. The test plays the part of Kubeflow's operator."""

import copy
import json
import shutil
import subprocess

import yaml
from harness import MUSTER, installed, muster, wait_until
from kube_api import definitions, one, render
from kube_cluster import servers  # noqa: F401
from machine import Machine
from pytest import skip
from training import TRAINER, events, settings

# ruff: noqa: F811

XID_79 = "NVRM: Xid (PCI:0000:1a:00): 79, pid=1, GPU has fallen off the bus."


def pod_of(job, kind, rank, master):
    """As the operator makes it, from the job's template as it is now."""
    template = copy.deepcopy(job["spec"]["pytorchReplicaSpecs"][kind]["template"])
    env = {"RANK": str(rank), "MASTER_ADDR": master, "MASTER_PORT": "23456"}
    template["spec"]["containers"][0]["env"] += [{"name": name, "value": value} for name, value in env.items()]
    template["metadata"]["name"] = f"mine-{kind.lower()}-0"
    template["spec"]["restartPolicy"] = "Never"
    return {"apiVersion": "v1", "kind": "Pod"} | template


def test_a_pod_leaves_its_broken_node_and_resumes_once_there_is_another(servers, tmp_path):
    if ("kubeflow.org", "PyTorchJob") not in definitions():
        skip("the definition of PyTorchJob is not at hand")
    servers.create(definitions()["kubeflow.org", "PyTorchJob"])
    shared, folder = tmp_path / "shared", tmp_path / "shared/mine"
    folder.mkdir(parents=True)
    # The test cluster's image has only BusyBox and a C library. Its muster and tools come from the shared volume.
    (shared / "bin").mkdir()
    for name in "env", "dirname", "mkdir", "touch":
        (shared / "bin" / name).symlink_to("/bin/busybox")
    shutil.copy(TRAINER[1], shared)
    shutil.copy(installed("kubectl"), shared / "bin")
    machine = Machine(shared / "root")
    (folder / "at-3").write_text("touch held; while [ ! -e crash ]; do sleep 0.1; done; exit 1")

    given = {"name": "mine", "image.name": "localhost/base:1", "gpu.per_node": 0}
    given |= {"kube.queue": "gpu", "kube.topology": "ib/torset"}
    given["recovery.check_options"] = ["--root=/shared/root", "--level=quick", "--timeout=30s"]
    command = ["--", "sh", "/shared/trainer.sh", 6]
    assert muster("train", "plan", "command", "--on=kube", *settings(given), "-o", "plan", *command).code == 0
    subprocess.run(["sh", "plan/bundle.sh", MUSTER, shared / "bin"], check=True)
    objects = render("training", yaml.safe_load((tmp_path / "plan/values.yaml").read_text()), "mine", "muster")
    spec = one(objects, "PyTorchJob")["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    del spec["initContainers"]
    # No controller takes the new node's taint off, and the test cluster's pod network has no route to the API server.
    spec |= {"tolerations": [{"operator": "Exists"}], "hostNetwork": True}
    for volume in spec["volumes"]:
        if path := {"muster": shared / "bin", "storage": shared}.get(name := volume["name"]):
            volume.clear()
            volume.update(name=name, hostPath={"path": str(path)})
    spec["containers"][0]["env"].append({"name": "PATH", "value": "/bin:/muster/bin"})
    wait_until(lambda: "kube-root-ca.crt" in servers.kubectl("get", "configmaps"), 60)
    wait_until(lambda: "pytorchjobs" in servers.kubectl("api-resources"), 60)
    servers.create(*objects)

    def exit_code():
        (state,) = servers.get("pod/mine-master-0")["status"].get("containerStatuses", [{"state": {}}])
        return state["state"].get("terminated", {}).get("exitCode")

    servers.create(pod_of(servers.get("pytorchjob/mine"), "Master", 0, "mine-master-0"))
    wait_until(lambda: (folder / "held").exists() or exit_code() is not None, 120)
    machine.log(XID_79)
    (folder / "at-3").unlink()
    (folder / "crash").touch()
    assert wait_until(exit_code, 120) >= 128, servers.kubectl("logs", "mine-master-0")
    assert servers.muster("train", "status", tmp_path / "plan", "--format=json", user="admin").run["step"] == 2

    servers.kubectl("delete", "pod/mine-master-0")
    replacement = pod_of(servers.get("pytorchjob/mine"), "Master", 0, "mine-master-0")
    # Kueue places a job anew when its containers change.
    variables = {own["name"]: own.get("value") for own in replacement["spec"]["containers"][0]["env"]}
    assert variables["MUSTER_PLACEMENT"] != "first"
    servers.create(replacement)
    wait_until(lambda: "didn't match Pod's node affinity" in json.dumps(servers.get("pod/mine-master-0")["status"]), 60)

    # There is one kubelet, so the repaired node stands in for another.
    servers.kubectl("delete", "pod/mine-master-0")
    machine.log()
    del replacement["spec"]["affinity"]
    replacement["spec"]["containers"][0]["env"][2] = {"name": "MUSTER_NODE", "value": "another"}
    servers.create(replacement)
    wait_until(lambda: exit_code() is not None, 120)
    assert exit_code() == 0
    assert events(folder, "start") == [
        "training on real, from the beginning",
        "training on another, from checkpoint step-2",
    ]
