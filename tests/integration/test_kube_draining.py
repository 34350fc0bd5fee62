"""Draining, repairing and resuming the nodes of a real Kubernetes cluster."""

import json
import shutil
import subprocess
import time

import pytest
from harness import REPOSITORY, finish, shell_script, start
from kube_cluster import PROBE, cluster, servers  # noqa: F401
from machine import Machine

# ruff: noqa: F811


class OwnMuster:
    """The muster of one node, with a made-up machine and a history of its own."""

    def __init__(self, cluster, folder, name):
        self.cluster = cluster
        self.machine = Machine(folder / name)
        self.machine.write("proc/sys/kernel", {"hostname": name})
        self.env = {"MUSTER_HOME": str(folder / name / "history")}
        self.gpu = self.machine.amd(0)

    def check(self, healthy):
        self.machine.write(self.gpu, {"ras/umc_err_count": f"ue: {0 if healthy else 1}\nce: 0"})
        self.machine.write("proc/sys/kernel", {"random/boot_id": f"boot-{healthy}"})
        assert self.machine.check(env=self.env).code == (0 if healthy else 1)

    def start(self, action, *arguments):
        env = self.cluster.env("muster") | self.env
        return start("nodes", action, "--kube", "--yes", *arguments, env=env, prefix=self.cluster.prefix)

    def act(self, action):
        return finish(self.start(action))


def cordoned(cluster):
    return {node["metadata"]["name"] for node in cluster.get("nodes") if node["spec"].get("unschedulable")}


def conditions(cluster, name):
    return {condition["type"]: condition for condition in cluster.get(f"node/{name}")["status"]["conditions"]}


@pytest.fixture
def failed(cluster, tmp_path):
    cluster.add_nodes("g1")
    own = OwnMuster(cluster, tmp_path, "g1")
    own.check(healthy=False)
    return own


def test_a_drain_is_a_cordon_and_a_condition_and_resuming_undoes_both(cluster, failed, tmp_path, monkeypatch):
    asks = {"command": "delete", "options": [{"name": "interactive", "default": "true"}]}
    preference = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference", "defaults": [asks]}
    (tmp_path / "kuberc").write_text(json.dumps(preference))
    monkeypatch.setenv("KUBERC", str(tmp_path / "kuberc"))
    assert failed.act("drain").code == 0
    assert cordoned(cluster) == {"g1"}
    assert conditions(cluster, "g1")["MusterFault"]["message"].startswith("muster: gpu.ecc")
    assert not cluster.get("leases", "--namespace=default")
    assert "muster: gpu.ecc" in cluster.muster("nodes", "list", "--kube").out
    (held,) = cluster.muster("report", "--kube", "--hosts=g1", "--format=json").run["out_of_service"]
    assert (held["cause"], held["held_by"], "since" in held) == ("gpu.ecc", "muster", True)
    assert failed.act("resume").code == 1
    failed.check(healthy=True)
    assert failed.act("resume").code == 0
    assert not cordoned(cluster)
    assert set(conditions(cluster, "g1")) == {"Ready"}
    monkeypatch.delenv("KUBERC")


@pytest.fixture
def node_programs(cluster, tmp_path):
    """Puts stand-ins for the programs that reset and reboot first on the node's PATH. Gives the log of their calls."""
    for name in ("nvidia-smi", "systemd-run"):
        shell_script(tmp_path / "sbin" / name, f'echo "{name} $*" >>{tmp_path}/calls')
    subprocess.run([*cluster.enter, "mount", "--bind", tmp_path / "sbin", "/usr/local/sbin"], check=True)
    yield tmp_path / "calls"
    subprocess.run([*cluster.enter, "umount", "/usr/local/sbin"], check=True)
    cluster.kubectl("uncordon", "real")


def test_a_repair_resets_and_reboots_through_a_privileged_pod(cluster, machine, node_programs):
    probing = ["--hosts=real", f"--root=/host{machine.root}"]
    repair = ["nodes", "repair", "--kube", f"--image={PROBE}", *probing, "--wait=1s", "--yes"]
    machine.log("NVRM: Xid (PCI:0000:1a:00): 95, pid=1, Uncontained: FBHUB. RST: Yes, D-RST: No")
    assert cluster.check(*probing, "--drain", "--yes").code == 1
    assert "deploy/kubernetes/repair.yaml" in cluster.muster(*repair).err
    cluster.kubectl("apply", "--filename", REPOSITORY / "deploy/kubernetes/repair.yaml")

    spec = {"nodeName": "real", "containers": [{"name": "a", "image": "localhost/base:1"}]}
    spec |= {"automountServiceAccountToken": False, "tolerations": [{"operator": "Exists"}]}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "training"}, "spec": spec})
    cluster.kubectl("wait", "pod/training", "--for=condition=Ready")
    assert "it still runs jobs" in cluster.muster(*repair).out
    assert not node_programs.exists()
    cluster.kubectl("delete", "pod/training", "--force")

    result = cluster.muster(*repair)
    assert "did not come back from a reboot" in result.out
    reset, reboot = node_programs.read_text().splitlines()
    assert reset == "nvidia-smi --gpu-reset"
    assert reboot.endswith("systemctl reboot")

    # This kubelet cannot be given another boot id, so the reason is given an earlier one.
    machine.log()
    machine.write("proc/sys/kernel", {"random/boot_id": "boot-2"})
    fault = conditions(cluster, "real")["MusterFault"]
    fault["message"] = fault["message"].replace(cluster.get("node/real")["status"]["nodeInfo"]["bootID"], "earlier")
    cluster.patch("node/real", {"status": {"conditions": [fault]}}, "--subresource=status")
    result = cluster.muster(*repair)
    assert not cordoned(cluster), result.out
    assert result.code == 0


def test_a_drain_and_a_repair_travel_in_the_nodes_annotation(cluster, failed, tmp_path):
    def actions(*options):
        listed = cluster.muster("runs", "actions", "--format=json", "--hosts=g1", *options)
        return [row["action"] for row in listed.run["actions"]]

    assert failed.act("drain").code == 0
    assert cluster.get("node/g1")["metadata"]["annotations"]["muster/journal"].startswith("muster-journal/1:")
    assert actions("--kube") == ["drain"]
    assert cluster.muster("nodes", "list", "--kube", "--hosts=g1", "--format=json").node["verdict"] == "fail"
    assert cluster.muster("nodes", "repaired", "g1", "--note", "new board").code == 0
    shutil.rmtree(tmp_path / "home")
    assert actions("--kube") == ["repair", "drain"]


@pytest.mark.parametrize("once_ours", [False, True])
def test_a_cordon_of_someone_else_is_left_alone(cluster, failed, once_ours):
    if once_ours:
        assert failed.act("drain").code == 0
        cluster.kubectl("uncordon", "g1")
    cluster.kubectl("cordon", "g1")
    assert "someone else" in failed.act("drain").out
    failed.check(healthy=True)
    assert "someone else" in failed.act("resume").out
    assert cordoned(cluster) == {"g1"}


def test_a_reason_stays_text(cluster, tmp_path):
    hostile = "\"}]}} '$(reboot)'; <b>"
    cluster.add_nodes("g1")
    own = OwnMuster(cluster, tmp_path, "g1")
    profile = own.machine.profile(json.dumps({"host": {"mounts": [{"path": "/" + hostile}]}}))
    own.machine.write("proc/1", {"mountinfo": "1 0 8:1 / / rw - ext4 /dev/sda1 rw"})
    assert own.machine.check(*profile, env=own.env).code == 1
    assert own.act("drain").code == 0
    assert hostile in conditions(cluster, "g1")["MusterFault"]["message"]


def test_musters_that_drain_at_once_keep_to_the_cap(cluster, tmp_path):
    names = [f"g{number}" for number in range(19)]
    cluster.add_nodes(*names)
    musters = [OwnMuster(cluster, tmp_path, name) for name in names[:6]]
    for own in musters:
        own.check(healthy=False)
    results = [finish(process) for process in [own.start("drain", "--max-percent=10") for own in musters]]
    assert len(cordoned(cluster)) == 2
    assert sorted(result.code for result in results) == [0, 0, 1, 1, 1, 1]
    assert not cluster.get("leases", "--namespace=default")


def test_a_lock_is_waited_for_and_taken_over_when_it_lapses(cluster, failed):
    metadata = {"name": "muster-drain-lock", "namespace": "default"}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    began = time.monotonic()
    cluster.create(lease | {"spec": {"holderIdentity": "dead", "leaseDurationSeconds": 4}})
    assert failed.act("drain").code == 0
    assert time.monotonic() - began > 4
    assert cordoned(cluster) == {"g1"}
