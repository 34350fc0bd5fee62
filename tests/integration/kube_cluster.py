"""A real API server, scheduler and kubelet. muster runs as the service account of deploy/kubernetes/rbac.yaml."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PATH, finish, processes_with, require, start, wait_until

PROGRAMS = "etcd kube-apiserver kubelet kubectl containerd runc podman busybox ip openssl strip /usr/lib/cni/bridge"
PROBE = "localhost/probe:1"


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        spaces = f"/proc/{(folder / 'pid').read_text().strip()}/ns"
        self.prefix = ["nsenter", f"--net={spaces}/net"]
        self.enter = [*self.prefix, f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]

    def env(self, user):
        return {"PATH": PATH, "KUBECONFIG": f"{self.folder}/{user}.conf", "KUBECACHEDIR": f"{self.folder}/cache"}

    def kubectl(self, *arguments, stdin=""):
        command = [*self.prefix, "kubectl", *arguments]
        done = subprocess.run(command, env=self.env("admin"), input=stdin, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        answer = json.loads(self.kubectl("get", *arguments, "--output=json"))
        return answer.get("items", answer)

    def create(self, *objects):
        self.kubectl("create", "--filename=-", stdin="\n".join(map(json.dumps, objects)))

    def patch(self, name, change, *options):
        self.kubectl("patch", name, "--patch", json.dumps(change), *options)

    def add_image(self, name, *programs):
        script = Path(__file__).with_name("kube_image.sh")
        subprocess.run([*self.enter, script, name, *programs], env={"PATH": PATH}, check=True)

    def add_muster_image(self):
        """It holds what Containerfile.muster's does."""
        self.add_image("localhost/muster:1", BUILD / "bin/muster-probe", BUILD / "bin/muster", "kubectl", "fio")

    def add_nodes(self, *names, ready="True", message="", gpus=8):
        """Nodes that no kubelet stands behind."""
        status = {
            "capacity": {"cpu": "8", "memory": "64Gi", "pods": "99", "nvidia.com/gpu": str(gpus)},
            "conditions": [{"type": "Ready", "status": ready, "message": message}],
        }
        node = {"apiVersion": "v1", "kind": "Node", "status": status}
        self.create(*(node | {"metadata": {"name": name, "labels": {"fake": "yes"}}} for name in names))

    def start(self, *arguments, user="muster", **options):
        return start(*arguments, env=self.env(user), prefix=self.prefix, **options)

    def muster(self, *arguments, **options):
        return finish(self.start(*arguments, **options))

    def start_check(self, *arguments, image=PROBE, level="quick", **options):
        return self.start(
            "check", "--kube", "--format=json", f"--image={image}", f"--level={level}", *arguments, **options
        )

    def check(self, *arguments, **options):
        return finish(self.start_check(*arguments, **options))

    def musters(self):
        """The musters that the tests started, and all that those did."""
        return processes_with(self.env("muster")["KUBECONFIG"])

    def kill_musters(self):
        """All at once, as when their machine goes."""
        ids = self.musters()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in ids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

    def await_objects(self, kind, count, *options):
        return wait_until(lambda: len(found := self.get(kind, *options)) == count and (found or True), 60)

    def await_running_pod(self):
        return self.await_objects("pods", 1, "--field-selector=status.phase=Running")[0]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    require(*PROGRAMS.split())
    if not Path("/sys/fs/cgroup/devices").is_dir():
        pytest.skip("kube.sh confines its kubelet with cgroups v1, which this machine lacks")
    folder = tmp_path_factory.mktemp("kube")
    command = [Path(__file__).with_name("kube.sh"), folder, BUILD / "bin" / "muster-probe"]
    env = {"PATH": PATH, "HOME": str(folder)}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        assert script.stdout.readline() == b"ready\n"
        yield Cluster(folder)
    assert not processes_with(f"HOME={folder}")


@pytest.fixture
def cluster(servers):
    """Every test also shows that muster leaves no Job and no process behind."""
    yield servers
    try:
        wait_until(lambda: not servers.musters())
    finally:
        servers.kill_musters()
    left = servers.get("jobs", "--all-namespaces")
    servers.kubectl("delete", "jobs,pods", "--all", "--force", "--wait=false")
    servers.kubectl("delete", "nodes", "--selector=fake", "--wait=false")
    assert not left
