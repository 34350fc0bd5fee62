"""From `muster cluster init` to a training job and `down` on AKS, through real helm, kubectl and kube-apiserver.

Azure is a fake. So are other projects' charts and manifests, which a loopback mirror serves: no node would run
their operators.
"""

import contextlib
import io
import json
import subprocess
import tarfile

import kube_api
import pytest
import yaml
from cloud import CPU, GB300, H100, MI300X, STORAGE, Cloud
from harness import REPOSITORY, installed, wait_until
from journey import Journey

MIRROR = "http://127.0.0.1:8080"
CUSTOM = [
    ("kueue.x-k8s.io", "v1beta2", "ResourceFlavor", "resourceflavors", "Cluster"),
    ("kueue.x-k8s.io", "v1beta2", "ClusterQueue", "clusterqueues", "Cluster"),
    ("kueue.x-k8s.io", "v1beta2", "LocalQueue", "localqueues", "Namespaced"),
    ("kueue.x-k8s.io", "v1beta2", "Topology", "topologies", "Cluster"),
    ("mellanox.com", "v1alpha1", "NicClusterPolicy", "nicclusterpolicies", "Cluster"),
    ("nfd.k8s-sigs.io", "v1alpha1", "NodeFeatureRule", "nodefeaturerules", "Cluster"),
    ("monitoring.coreos.com", "v1", "PodMonitor", "podmonitors", "Namespaced"),
    ("monitoring.coreos.com", "v1", "PrometheusRule", "prometheusrules", "Namespaced"),
]
CHARTS = {"kueue": "kueue.x", "network-operator": ("mellanox", "nfd"), "kube-prometheus-stack": "monitoring"}
LUSTRE = "rbac-csi-azurelustre-{controller,node} csi-azurelustre-{driver,controller,node-jammy,node-noble}"
WEBHOOK = yaml.safe_load("""
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kueue}
webhooks:
  - name: pods.kueue.example
    clientConfig: {service: {namespace: kueue-system, name: none}}
    namespaceSelector: {matchLabels: {queued: "yes"}}
    sideEffects: None
    admissionReviewVersions: [v1]
""")


def definition(group, version, kind, plural, scope):
    """The project's own if it is at hand, else one that takes anything."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    return kube_api.definitions().get((group, kind)) or {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions},
    }


def note(name):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})


def write_mirror(folder):
    """Gives the entries of "versions" that lead there. Each chart brings the kinds that its project does."""
    folder.mkdir()
    pins = {
        pin["name"]: pin
        for pin in yaml.safe_load((REPOSITORY / "deploy/provision/versions.yaml").read_text())["versions"]
    }
    entries = {}
    for name in (file.stem for file in (REPOSITORY / "deploy/provision/aks/values").iterdir()):
        chart = {"apiVersion": "v2", "name": name, "version": pins[name]["version"]}
        files = {"Chart.yaml": json.dumps(chart), "templates/note.yaml": note(name)}
        if name == "kueue":
            files["templates/webhook.yaml"] = json.dumps(WEBHOOK)
        files |= {
            f"crds/{own[3]}.yaml": json.dumps(definition(*own))
            for own in CUSTOM
            if own[0].startswith(CHARTS.get(name, ()))
        }
        with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"{name}/{path}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        entries[name] = [chart | {"urls": [f"{name}.tgz"]}]
    (folder / "index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": entries}))
    for name in ["mpi", *subprocess.check_output(["bash", "-c", f"echo {LUSTRE}"], text=True).split()]:
        (folder / f"{name}.yaml").write_text(note(name))
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "localhost/c"}]}}
    operator = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "training-operator"}}
    operator["spec"] = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    clash = definition("kubeflow.org", "v1", "Clash", "mpijobs", "Namespaced")
    jobs = definition("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs", "Namespaced")
    (folder / "training.yaml").write_text(yaml.safe_dump_all([operator, clash, jobs]))
    sources = {"mpi-operator": "/mpi.yaml", "training-operator": "/training.yaml", "azurelustre-csi-driver": ""}
    return [{"name": name, "source": MIRROR + path} for name, path in (sources | dict.fromkeys(entries, "")).items()]


@contextlib.contextmanager
def mirror(api, folder):
    versions = write_mirror(folder)
    command = [*api.prefix, "/usr/bin/python3", "-m", "http.server", "--bind", "127.0.0.1", "-d", folder, "8080"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: api.run("bash", "-c", ": </dev/tcp/127.0.0.1/8080").returncode == 0)
            yield versions
        finally:
            server.kill()


def node(name, **resources):
    """With no kubelet behind it, so a check finds it out of reach at once."""
    status = {"capacity": resources, "conditions": [{"type": "Ready", "status": "False"}]}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"agentpool": "gpu", "ib/torset": "torset-00"}},
        "status": status,
    }


def quotas(api):
    flavors = api.get("clusterqueue", "gpu-queue")["spec"]["resourceGroups"][0]["flavors"]
    return {
        flavor["name"]: {own["name"]: str(own["nominalQuota"]) for own in flavor["resources"]} for flavor in flavors
    }


def disturb(api, cloud, folder):
    """What befalls a cluster between two runs of `up`."""
    # AKS edits every webhook.
    edit = [{"op": "add", "path": "/webhooks/0/namespaceSelector/matchLabels/aks", "value": "no"}]
    patch = ["--type=json", "--field-manager=admissionsenforcer", "--patch", json.dumps(edit)]
    api.kubectl("patch", "mutatingwebhookconfiguration", "kueue", *patch)
    # As Helm 3 would have left a release.
    values = ["--values", folder / "values/gpu-queue.json", "--labels=installer=muster"]
    api.helm("upgrade", "gpu-queue", folder / "helm/kueue-queue", "--namespace=team", "--server-side=false", *values)
    # A helm that was killed, and a pool that Azure could not fill.
    (record, *_) = api.get("secrets", "--namespace=monitoring", "--selector=status=deployed")
    pending = [record["metadata"]["name"], "status=pending-upgrade", "--overwrite"]
    api.kubectl("label", "--namespace=monitoring", "secret", *pending)
    (pool,) = (path for path in cloud.state["things"] if path.endswith("/agentPools/gpu"))
    with cloud.editing() as state:
        state["things"][pool]["properties"]["provisioningState"] = "Failed"


def check_software(api):
    releases = json.loads(api.helm("list", "--all-namespaces", "--output=json"))
    assert [release["status"] for release in releases] == ["deployed"] * 9
    assert [claim["metadata"]["name"] for claim in api.get("pvc", "--namespace=team")] == ["blob", "lustre"]
    assert api.get("pv", "team-lustre")["spec"]["csi"]["volumeAttributes"]["mgs-ip-address"] == "10.0.128.4"
    assert [queue["metadata"]["namespace"] for queue in api.get("localqueue", "-A")] == ["muster", "team"]
    operator = api.get("deployment", "training-operator")["spec"]["template"]["spec"]["containers"][0]
    assert operator["args"] == ["--enable-scheme=pytorchjob"]
    assert "mpijobs" not in api.kubectl("get", "crd", "--output=name")


def check_job(api, cloud, name, nodes):
    """Everything that the job refers to must exist."""
    job = api.get("--namespace=team", f"pytorchjob/{name}")
    queue = api.get("--namespace=team", "localqueue", job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"])
    assert queue["spec"]["clusterQueue"] == "gpu-queue"
    replicas = job["spec"]["pytorchReplicaSpecs"]
    assert sum(replica["replicas"] for replica in replicas.values()) == nodes
    template = replicas["Worker"]["template"]
    pod = template["spec"]
    assert pod["volumes"] == replicas["Master"]["template"]["spec"]["volumes"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    assert volumes["storage"]["persistentVolumeClaim"]["claimName"] == "lustre"
    named = [f"configmap/{volumes['plan']['configMap']['name']}", f"serviceaccount/{pod['serviceAccountName']}"]
    files = api.get("--namespace=team", *named, "pvc/lustre")[0]["data"]
    assert {"rank.sh", "bundle.sh", "gpu_cpus.sh", "ndv5-topo.xml"} <= files.keys()

    built = [call[call.index("--image") + 1] for call in cloud.state["calls"] if call[:2] == ["acr", "build"]]
    assert pod["initContainers"][0]["image"] == f"images.example/{built[-1]}"
    limits = pod["containers"][0]["resources"]["limits"]
    assert limits == {"nvidia.com/gpu": 8, "rdma/ib": 8}
    level = template["metadata"]["annotations"]["kueue.x-k8s.io/podset-preferred-topology"]
    selector = ",".join([level, *map("=".join, pod["nodeSelector"].items())])
    fitting = api.get("nodes", f"--selector={selector}")
    assert sum(limits.keys() <= own["status"]["allocatable"].keys() for own in fitting) >= nodes
    (flavor,) = (own for own in api.get("resourceflavors") if "topologyName" in own["spec"])
    assert flavor["spec"]["nodeLabels"] == pod["nodeSelector"]
    assert {"nodeLabel": level} in api.get("topology", flavor["spec"]["topologyName"])["spec"]["levels"]
    quota = quotas(api)[flavor["metadata"]["name"]]
    assert all(int(quota[resource]) >= count * nodes for resource, count in limits.items())


def test_from_an_empty_subscription_to_a_training_job_and_back(tmp_path):
    with kube_api.serving() as api, mirror(api, tmp_path / "mirror") as versions:
        cloud = Cloud(tmp_path, {name: installed(name) for name in ("helm", "kubectl")}, api.prefix)
        cloud.env["TEST_KUBECONFIG"] = api.env["KUBECONFIG"]
        # Its network holds nothing but the API server, the mirror and the Hub.
        cloud.env["no_proxy"] = "*"
        ready = {"nvidia.com/gpu": "8", "rdma/ib": "8"}
        names = [f"n{number}" for number in range(64)]
        api.kubectl("create", "--filename=-", objects=[node(name, **ready) for name in names])
        settings = {"versions": versions, "namespace": "team", "storage": {"lustre": STORAGE["lustre"]}}
        with Journey(cloud, "aks", pools=[H100 | {"count": 64}], **settings) as user:
            # Only what the pool already holds lets a second run pass.
            cloud.set(limits={"standardNDSH100v5Family": 96 * 64})
            # The second of these leaves little for the next run but to repeat every step.
            lost_at = ["create pool gpu", "install node-agent-nvidia"]
            assert cloud.fail_at_each_step(after=lambda _: True, only=lost_at) == []
            for count, words in [(1, "`up` removes none"), (65, "96 more are needed")]:
                user.edit(pools=[H100 | {"count": count}])
                assert words in cloud.up("--wait=0").err
            user.edit(pools=[H100 | {"count": 64}])
            disturb(api, cloud, tmp_path / "home/clusters/training")
            assert "Failed" in cloud.cluster("status").out
            assert cloud.fail_at_each_step(after=lambda _: False, only=["clear unfinished releases"]) == []
            assert [change.split()[2] for change in cloud.changes() if "nodepool" in change] == ["add", "update"]

            # Azure lacks one of the machines that are now asked for, and one that it gives gets no InfiniBand.
            api.kubectl("create", "--filename=-", objects=[node("n64", **{"nvidia.com/gpu": "8"})])
            cloud.set(limits={}, free_machines=65)
            user.edit(pools=[H100 | {"count": 67, "min_count": 66}])
            assert "This is a lack of capacity" in cloud.up("--wait=0").err
            user.edit(pools=[H100 | {"count": 67, "min_count": 64}, CPU | {"spot": True}])
            result = user.run("cluster", "up", "--yes", "--wait=0", "--format=json", code=3)
            assert "Azure gave 65 of the 67 nodes" in result.err
            assert "or no rdma/ib on n64" in result.err
            assert result.verdicts == dict.fromkeys([*names, "n64"], "unknown")
            assert "nodes reported" not in result.out
            assert cloud.state["registry"] == "Deny"
            check_software(api)
            gpus, cpus = quotas(api)["gpu-queue-gpu"], quotas(api)["gpu-queue-htc"]
            assert (gpus["nvidia.com/gpu"], cpus["nvidia.com/gpu"], cpus["memory"]) == ("520", "0", "180Gi")
            assert api.get("resourceflavor", "gpu-queue-htc")["spec"]["tolerations"][-1]["value"] == "spot"

            user.prepare_data()
            job = ["gpt3-175b", "--nodes=64"]
            assert "one of: blob, lustre" in user.run("train", "plan", *job, "--set=kube.claim=mine", code=2).err
            user.run("train", "submit", *job, "--yes")
            check_job(api, cloud, "gpt3-175b", 64)
            assert user.run("train", "status", "gpt3-175b", "--format=json", code=3).run["state"] == "queued"

            for kind, key in [("blob", "resourceGroup"), ("lustre", "resource-group-name")]:
                api.helm("install", f"more-{kind}", kube_api.CHARTS / "storage", f"--set=type={kind}")
                made = api.get("storageclass", f"default-more-{kind}")["parameters"]
                assert (made[key], made["tags"].split(",")[0]) == ("training-storage", "muster-cluster=training")
            user.take_down()


@pytest.mark.parametrize("pools", [[H100 | {"spot": True}, MI300X], [GB300]])
def test_the_hardware_chart_is_accepted(api, tmp_path, pools):
    cloud = Cloud(tmp_path)
    cloud.describe("aks", pools=pools)
    cloud.steps("-o", "plan")
    values = json.loads((tmp_path / "plan/values/hardware.json").read_text())
    assert kube_api.helm("lint", "--strict", "plan/helm/hardware", values=values).returncode == 0
    objects = kube_api.documents(kube_api.helm("template", "plan/helm/hardware", values=values).stdout)
    own = "ComputeDomain" if pools == [GB300] else "DaemonSet"
    assert {item["kind"] for item in objects} == {
        "NodeFeatureRule",
        "NicClusterPolicy",
        "StorageClass",
        "ConfigMap",
        own,
    }
    api.accepts([item for item in objects if item["kind"] != "ConfigMap"])
