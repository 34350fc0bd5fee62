"""What `muster train plan` writes for Kubernetes and Azure ML, through their own tools."""

import pytest
import yaml
from harness import muster
from kube_api import one, render
from training import AWKWARD, ROOMY, settings


def plan(recipe, platform, nodes, values):
    arguments = [recipe, f"--on={platform}", f"--nodes={nodes}", "--profile=nd-h100-v5", ROOMY, *settings(values)]
    result = muster("train", "plan", *arguments, "-o", "job")
    assert result.code == 0, result.err
    return arguments


@pytest.mark.parametrize(("recipe", "nodes"), [("gpt3-175b", 64), ("mpt-70b", 16), ("mpt-125m", 1)])
def test_the_api_server_accepts_the_job(api, tmp_path, recipe, nodes):
    values = {"kube.queue": "team-a", "kube.secret": "hub", "kube.selector": ["nvidia.com/gpu.present=true"]}
    plan(recipe, "kube", nodes, values | {"env.MINE": AWKWARD + " {{ .Release }}"})
    objects = render("training", yaml.safe_load((tmp_path / "job/values.yaml").read_text()))
    job = one(objects, "PyTorchJob")
    replicas = job["spec"]["pytorchReplicaSpecs"].values()
    assert sum(replica["replicas"] for replica in replicas) == nodes
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "team-a"
    for replica in replicas:
        pod = replica["template"]["spec"]
        assert pod["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": 8, "rdma/ib": 8}
        assert pod["nodeSelector"] == {"nvidia.com/gpu.present": "true"}
    files = one(objects, "ConfigMap")["data"]
    assert files["rank.sh"] == (tmp_path / "job/rank.sh").read_text()
    assert "offer NCCL_IB_QPS_PER_CONNECTION 4" in files["rank.sh"]
    api.accepts(objects)


@pytest.mark.parametrize(("nodes", "strength"), [(16, "required"), (32, "preferred")])
def test_a_job_on_gb200_gets_a_compute_domain_and_keeps_to_a_clique(api, tmp_path, nodes, strength):
    given = settings({"kube.queue": "gpu", "kube.topology": "nvidia.com/gpu.clique"})
    result = muster(
        "train", "plan", "gpt3-175b", "--on=kube", f"--nodes={nodes}", "--profile=nd-gb200-v6", *given, "-o", "job"
    )
    assert result.code == 0, result.err
    objects = render("training", yaml.safe_load((tmp_path / "job/values.yaml").read_text()))
    made = one(objects, "ComputeDomain")["spec"]["channel"]["resourceClaimTemplate"]["name"]
    for replica in one(objects, "PyTorchJob")["spec"]["pytorchReplicaSpecs"].values():
        pod = replica["template"]["spec"]
        assert pod["resourceClaims"] == [{"name": "nvlink", "resourceClaimTemplateName": made}]
        assert pod["containers"][0]["resources"]["claims"] == [{"name": "nvlink"}]
        assert list(pod["affinity"]["podAffinity"]) == [f"{strength}DuringSchedulingIgnoredDuringExecution"]
        annotations = replica["template"]["metadata"]["annotations"]
        assert annotations[f"kueue.x-k8s.io/podset-{strength}-topology"] == "nvidia.com/gpu.clique"
    api.accepts([item for item in objects if item["kind"] != "ComputeDomain"])


def test_submit_installs_the_chart_once(api, tmp_path):
    api.define({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob"})
    arguments = plan("gpt3-125m", "kube", 2, {"kube.muster_image": "localhost/muster:1"})

    def submit(*more):
        return muster("train", "submit", *arguments, "-o", 'a, "b"', "--yes", *more, env=api.env, prefix=api.prefix)

    assert "has no claim 'shared'" in submit().err
    room = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}, "spec": room}
    api.kubectl("create", "--filename=-", objects=[claim])
    assert [submit().code, submit("--prepare-only").code] == [0, 0]
    assert "`helm uninstall gpt3-125m`" in submit().err
    (alone,) = api.get("pytorchjob/gpt3-125m-prepare")["spec"]["pytorchReplicaSpecs"].values()
    assert alone["template"]["spec"]["containers"][0]["resources"] == {"limits": {}}
    result = muster("train", "status", 'a, "b"', "--format=json", env=api.env, prefix=api.prefix)
    assert (result.code, result.run["state"]) == (3, "queued")
    api.helm("uninstall", "gpt3-125m", "gpt3-125m-prepare")
    api.kubectl("delete", "pvc/shared")
