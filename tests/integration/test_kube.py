"""Checking nodes, and running other commands, through pods of a real kubelet."""

import os
import signal
import time
from pathlib import Path

import pytest
from cabling import Fabric
from conformance import Backend, Conformance
from harness import PATH, finish, processes_with, shell_script, start, wait_until
from kube_cluster import PROBE, cluster, servers  # noqa: F401
from suites import suite_file, summary
from watching import watching

# ruff: noqa: F811


def cause(result, name="real"):
    (node,) = (node for node in result.run["nodes"] if node["name"] == name)
    assert node["verdict"] == "unknown"
    (finding,) = (finding for finding in node["findings"] if finding["check"] == "host.reach")
    return finding["message"]


def assert_checked(result):
    (node,) = (node for node in result.run["nodes"] if node["name"] == "real")
    assert not [finding for finding in node["findings"] if finding["status"] == "unknown"]
    assert result.readings("host.cpu.online")


def test_a_cordoned_and_tainted_node_is_checked_and_nothing_is_left(cluster):
    cluster.patch("node/real", {"spec": {"unschedulable": True, "taints": [{"key": "a", "effect": "NoExecute"}]}})
    result = cluster.check()
    cluster.kubectl("uncordon", "real")
    assert_checked(result)
    assert result.err == ""
    cluster.await_objects("pods", 0)
    # The node's own mounts, which a container does not have.
    assert "/var/log" in {reading["component"] for reading in result.readings("storage.mount.size")}


def test_passive_pods_take_no_gpu_and_active_ones_what_each_node_advertises(cluster):
    cluster.add_nodes("full")
    cluster.add_nodes("short", gpus=7)
    cluster.add_nodes("bare", gpus=0)
    cluster.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "a"}
    )
    for level, expected in ("quick", {}), ("standard", {"full": "8", "short": "7"}):
        process = cluster.start_check("--selector=fake=yes", level=level)
        pods = [pod["spec"] for pod in cluster.await_objects("pods", 3, "--field-selector=spec.nodeName!=")]
        process.send_signal(signal.SIGINT)
        finish(process)
        cluster.kubectl("delete", "pods", "--all", "--force")
        assert {pod["nodeName"] for pod in pods} == {"full", "short", "bare"}
        for pod in pods:
            (container,) = pod["containers"]
            assert container["resources"].get("limits", {}).get("nvidia.com/gpu") == expected.get(pod["nodeName"])
            assert ({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"} in container["env"]) == (level == "quick")
            assert pod["runtimeClassName"] == "nvidia"
            assert not {"hostPID", "hostNetwork", "hostIPC", "privileged"} & {*pod, *container["securityContext"]}
    cluster.kubectl("delete", "runtimeclass/nvidia")


def test_a_node_whose_gpus_are_taken_gets_only_the_passive_check(cluster):
    def advertise(count):
        gpus = {"nvidia.com/gpu": count}
        cluster.patch("node/real", {"status": {"capacity": gpus, "allocatable": gpus}}, "--subresource=status")

    advertise("7")
    assert_checked(cluster.check(level="standard"))
    container = {"name": "a", "image": "localhost/base:1", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    cluster.await_objects("pods", 0)
    spec = {"nodeName": "real", "containers": [container], "terminationGracePeriodSeconds": 0}
    spec |= {"automountServiceAccountToken": False, "tolerations": [{"operator": "Exists"}]}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "training"}, "spec": spec})
    cluster.await_running_pod()
    active, passive = cluster.start_check("--timeout=3s", level="standard"), cluster.start_check()
    active, passive = finish(active), finish(passive)
    advertise(None)
    assert "Insufficient nvidia.com/gpu" in cause(active)
    assert_checked(passive)


def test_dead_nodes_cost_the_rest_only_the_deadline(cluster):
    cluster.add_nodes("down", ready="False", message="<b>'$(reboot)'; DROP TABLE\x1b[2J")
    cluster.add_nodes("silent")
    began = time.monotonic()
    result = cluster.check("--timeout=5s")
    assert time.monotonic() - began < 15 + 15
    assert_checked(result)
    assert "NotReady: <b>'$(reboot)'; DROP TABLE" in cause(result, "down")
    assert "\x1b" not in cause(result, "down")
    assert "kubelet did not take up the pod within 15 s" in cause(result, "silent")


def test_a_pod_that_misbehaves_is_unknown_with_the_cause(cluster):
    causes = {
        "localhost/fault:refuses": "exit code 7 (Error: no <b>probe</b> here)",
        "localhost/fault:hangs": "its probe did not start within",
        "localhost/fault:dies": "its connection ended",
        "localhost/fault:rubbish": "rubbish",
        "localhost/fault:floods": "flooded",
        "localhost/absent:1": "localhost/absent:1",
        "-x;$(reboot)'\"<b>": "InvalidImageName",
    }
    running = {image: cluster.start_check("--timeout=7s", image=image) for image in causes}
    results = {image: finish(process) for image, process in running.items()}
    for image, result in results.items():
        assert result.code == 3
        assert causes[image] in cause(result)
    cluster.await_objects("pods", 0)


def test_a_pod_that_ends_just_before_the_attach_gives_its_exit_code(cluster, tmp_path):
    # Until the attach has failed, the list shows the pod as still running.
    script = f"""export PATH='{PATH}'
test -e {tmp_path}/attached || case "$*" in
  *"get pods"*) kubectl "$@" | sed 's/"Failed"/"Running"/; s/"terminated"/"earlier"/'; exit ;;
  *attach*)
    until kubectl get pods --output=json | grep -q '"phase": "Failed"'; do sleep 0.2; done
    touch {tmp_path}/attached ;;
esac
exec kubectl "$@"
"""
    shell_script(tmp_path / "kubectl", script)
    env = cluster.env("muster") | {"PATH": f"{tmp_path}:{PATH}"}
    arguments = ["check", "--kube", "--format=json", "--image=localhost/fault:refuses", "--level=quick"]
    result = finish(start(*arguments, env=env, prefix=cluster.prefix))
    assert (tmp_path / "attached").exists()
    assert result.code == 3
    assert "exit code 7" in cause(result)


def test_ctrl_c_keeps_what_has_come(cluster):
    cluster.add_nodes("silent")
    process = cluster.start_check("--timeout=60s")
    cluster.await_objects("pods", 1, "--field-selector=status.phase=Succeeded")
    process.send_signal(signal.SIGINT)
    result = finish(process, timeout=30)
    assert_checked(result)
    assert "interrupted" in cause(result, "silent")


def test_everything_is_removed_when_muster_is_killed(cluster):
    process = cluster.start_check("--timeout=60s", image="localhost/fault:lingers")
    cluster.await_running_pod()
    process.kill()
    finish(process)
    cluster.await_objects("jobs,pods", 0)


def test_a_kubelet_that_stops_mid_run(cluster):
    ours = processes_with(f"HOME={cluster.folder}")
    (kubelet,) = (pid for pid in ours if Path(f"/proc/{pid}/comm").read_text() == "kubelet\n")
    process = cluster.start_check("--timeout=5s", image="localhost/fault:lingers")
    pod = cluster.await_running_pod()["metadata"]["name"]
    wait_until(lambda: "asked" in cluster.kubectl("logs", pod))
    os.kill(kubelet, signal.SIGSTOP)
    try:
        result = finish(process)
    finally:
        os.kill(kubelet, signal.SIGCONT)
    assert "stopped answering" in cause(result)
    cluster.await_objects("pods", 0)


def test_queued_jobs_expire_when_nothing_of_muster_survives(cluster):
    process = cluster.start_check("--queue=team-a", "--timeout=60s")
    owner, queued = cluster.await_objects("jobs", 2)
    cluster.kill_musters()
    finish(process)
    assert queued["spec"]["suspend"]
    assert len(cluster.get("jobs")) == 2
    assert owner["spec"]["activeDeadlineSeconds"] > 0
    cluster.patch(f"job/{owner['metadata']['name']}", {"spec": {"activeDeadlineSeconds": 1}})
    cluster.await_objects("jobs", 0)


def test_a_queue_admits_one_job_and_not_the_other(cluster):
    """The test plays Kueue, whose part is to resume the Jobs that bear its label."""
    cluster.add_nodes("waiting")
    process = cluster.start_check("--queue=team-a", "--timeout=5s")
    real, _ = cluster.await_objects("jobs", 2, "--selector=kueue.x-k8s.io/queue-name=team-a")
    cluster.patch(f"job/{real['metadata']['name']}", {"spec": {"suspend": False}})
    result = finish(process)
    assert_checked(result)
    assert "the queue 'team-a' did not admit its Job" in cause(result, "waiting")


def test_a_namespace_that_refuses_says_why(cluster):
    result = cluster.check("--namespace=default")
    assert result.code != 0
    assert "forbidden" in result.err
    cluster.kubectl("label", "namespace/default", "pod-security.kubernetes.io/enforce=baseline")
    assert "violates PodSecurity" in cause(cluster.check("--namespace=default", user="admin"))


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--hosts=real,absent", "no node absent"),
        ("--hosts=-oops", "-oops"),
        ("--selector=no=match", "no node matches"),
        ("--selector=--server=$(touch x)", "is refused"),
        ("--namespace=--all", "takes a Kubernetes name"),
        ("--queue=a';<b>", "takes a Kubernetes name"),
    ],
)
def test_bad_options_are_refused(cluster, option, words):
    result = cluster.check(option)
    assert result.code == 2, result.err
    assert words in result.err, result.err


def test_a_missing_image_says_how_to_build_one(cluster):
    result = cluster.muster("check", "--kube")
    assert result.code == 2
    assert "deploy/container/Containerfile" in result.err


def test_labels_from_a_survey_by_pods(cluster, machine, tmp_path):
    fabric = Fabric()
    fabric.install(machine, "n5")
    (tmp_path / "sharp").write_text(fabric.sharp())
    given = [f"--image={PROBE}", f"--root=/host{machine.root}", f"--from={tmp_path}/sharp"]
    result = cluster.muster("nodes", "label", "--kube", *given, "--yes")
    labels = cluster.get("node", "real")["metadata"]["labels"]
    assert (result.code, labels.get("ib/torset"), labels.get("ib/pkey")) == (0, "torset-00", "0x8003"), result


def test_the_kernel_log_is_read_without_a_privileged_pod(cluster):
    assert cluster.check("--only=kernel").readings("kernel.log.lines")[0]["value"] > 0


def test_a_watch_keeps_one_pod_and_follows_the_list_of_nodes(cluster):
    options = {"env": cluster.env("muster"), "inside": cluster.prefix, "interval": "0.5"}
    with watching("--kube", f"--image={PROBE}", **options) as watch:
        watch.until("muster_watch_stale", 0, node="real")
        pod = cluster.await_running_pod()["metadata"]["name"]
        cluster.add_nodes("late", ready="False")
        watch.until("muster_findings", 1, node="late", cause="failed")
        cluster.kubectl("delete", "node/late")
        wait_until(lambda: list(watch.by_node()) == ["real"], 60)
        assert cluster.await_running_pod()["metadata"]["name"] == pod


def test_traffic_starts_its_probes_in_pods(cluster, machine):
    given = [f"--image={PROBE}", f"--root=/host{machine.root}", "--hosts=real", "--format=json"]
    result = cluster.muster("fabric", "--kube", "--via=tcp", *given)
    assert (result.code, result.readings("host.name")[0]["value"]) == (3, "node7")
    assert "it has no partner" in result.finding("fabric.traffic")["message"]


def test_an_acceptance_runs_its_stages_in_pods_and_its_plan_starts_none(cluster, machine):
    given = ["accept", "--kube", f"--image={PROBE}", f"--root=/host{machine.root}", "--hosts=real", "--format=json"]
    given += ["--skip=deep,burn,cabling,collectives"]
    assert cluster.muster(*given).code == 3
    assert not cluster.get("jobs", "--all-namespaces")
    result = cluster.muster(*given, "--yes")
    assert result.node["kernel"] == "6.8.0"
    assert "it has no partner" in result.finding("fabric.traffic")["message"]


def test_a_suite_runs_in_a_pod_of_its_own_image(cluster, tmp_path):
    step = {"run": "test ! -e /host; cp suite.yaml back.yaml", "artefacts": ["back.yaml"]}
    file = suite_file(step, "exit 4", image="localhost/tools:1", folder="/tmp", copy=[{"from": "."}])
    result = cluster.muster("suite", "run", file, "--kube", "--results", tmp_path / "out", "--format=json", "--yes")
    assert summary(result, "step2") == (1, "exit", "code"), result.out
    assert (tmp_path / "out/01-step1/real/back.yaml").read_text() == file.read_text()


def test_a_node_with_a_withheld_gpu_cannot_pass(cluster):
    cluster.add_nodes("sick")
    cluster.patch("node/sick", {"status": {"allocatable": {"nvidia.com/gpu": "7"}}}, "--subresource=status")
    assert "offers 7 of its 8 nvidia.com/gpu" in cause(cluster.check("--hosts=sick", level="standard"), "sick")


class TestKubeConformance(Conformance):
    @pytest.fixture
    def backend(self, cluster):
        # Unlike a probe, a job tolerates no taint.
        cluster.patch("node/real", {"spec": {"unschedulable": False, "taints": []}})
        return Backend("kube", 1, {"image": PROBE}, cluster.prefix, cluster.env("admin"))
