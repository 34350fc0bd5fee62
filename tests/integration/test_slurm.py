"""Checking, draining and resuming through real Slurm."""

import json
import signal

import pytest
from conformance import Backend, Conformance
from harness import MUSTER, REPOSITORY, finish, muster, processes_with, shell_script, start, wait_until
from slurm_jobs import FAULT, server  # noqa: F401
from suites import suite_file, summary

ALL = {f"n{i}": "pass" for i in range(1, 9)}


class Slurm:
    def __init__(self, servers, machine, fakes):
        self.servers, self.machine, self.fakes = servers, machine, fakes
        self.env = fakes.env | {
            "SLURM_CONF": str(servers.folder / "slurm.conf"),
            "TMPDIR": str(servers.folder / "cache"),
        }
        self.exports = "".join(f"export {name}={value}\n" for name, value in self.env.items())
        self.probing = ["--root", machine.root, "--ssh-config", servers.folder / "ssh_config"]
        (servers.folder / "environment").write_text(self.exports)

    def sh(self, script, **options):
        return self.servers.sh(self.exports + script, **options)

    def muster(self, *arguments, inside=(), env=None):
        return muster(*arguments, env=self.env | (env or {}), prefix=[*self.servers.enter_network, *inside])

    def check(self, *arguments, **options):
        return self.muster("check", *self.probing, "--format", "json", *arguments, **options)

    def held(self):
        lines = self.sh("sinfo -h -N -p gpu -t drain,down -o '%N %E'").splitlines()
        return dict(line.split(" ", 1) for line in lines)

    def install_hook(self, name, program=MUSTER):
        root = self.machine.root
        settings = f"MUSTER={program} MUSTER_FLAGS='--root {root}' MUSTER_HOME={root}/$SLURMD_NODENAME\n"
        (self.servers.folder / "hook.env").write_text(self.exports + settings)
        hook = REPOSITORY / "deploy/slurm/muster-hook"
        shell_script(self.servers.folder / name, f"MUSTER_HOOK_ENV={self.servers.folder}/hook.env exec {hook}")

    def reset(self):
        for name in ("health", "prolog", "epilog"):
            shell_script(self.servers.folder / name, "")
        self.sh("scancel -u root; rm -f on-reboot")
        wait_until(lambda: not processes_with(f"MUSTER_HOME={self.machine.root}"))
        settle = "for n in n{1..8}; do scontrol update NodeName=$n State=RESUME; done; sinfo -h -p gpu -o '%D %T'"
        wait_until(lambda: self.sh(settle, check=False) == "8 idle", 60)
        self.sh("scontrol update 'NodeName=n[1-8]' Comment=")


@pytest.fixture
def slurm(server, machine, gpus):  # noqa: F811
    machine.write("proc/77", {"comm": "slurmd"})
    cluster = Slurm(server, machine, gpus({"count": 2}))
    yield cluster
    cluster.reset()


@pytest.fixture
def eager_return(slurm):
    """ReturnToService=2, as on CycleCloud: a node that is merely down gets jobs again as soon as it answers."""

    def configure(value):
        slurm.sh(f"sed -i 's/^ReturnToService=.*/ReturnToService={value}/' slurm.conf; scontrol reconfigure")
        wait_until(lambda: slurm.sh("scontrol show config | grep ^ReturnToService").endswith(f"= {value}"))

    configure(2)
    yield
    configure(0)


def test_one_exclusive_job_checks_every_node(slurm):
    slurm.fakes.set({"1.tflops": 600}, "n3")
    shell_script(slurm.servers.folder / "prolog", f"echo $SLURM_JOB_ID >>{slurm.machine.root}/jobs")
    result = slurm.check("--slurm", "--only", "gpu.gemm")
    assert result.verdicts == ALL | {"n3": "fail"}
    assert "median of 16 comparable GPUs (750); measured twice" in result.finding("gpu.gemm", status="fail")["message"]
    (job,) = set((slurm.machine.root / "jobs").read_text().split())
    assert "OverSubscribe=NO" in slurm.sh(f"scontrol show job {job}")
    wait_until(lambda: slurm.sh("squeue -h") == "")


def test_inside_an_allocation(slurm):
    result = slurm.check("--slurm", inside=["salloc", "--quiet", "--nodelist=n[2-3]", "--gres=gpu:2"])
    assert result.verdicts == {"n2": "pass", "n3": "pass"}
    assert len(result.readings("gpu.gemm.bf16")) == 4


def test_inside_an_exclusive_allocation_that_asked_for_no_gpu(slurm):
    result = slurm.check("--slurm", "--level=quick", inside=["salloc", "--quiet", "--nodelist=n2", "--exclusive"])
    assert result.verdicts == {"n2": "pass"}, result.out


def test_nodes_that_cannot_take_a_job_are_reported_as_such(slurm):
    slurm.sh(
        "scontrol update NodeName=n1 State=DRAIN Reason='fan|noise'; scontrol update NodeName=n2 State=DOWN Reason=dead"
    )
    slurm.sh("sbatch -w n3 -o /dev/null --wrap 'sleep 100'")
    wait_until(lambda: slurm.sh("squeue -h -t running"))
    result = slurm.check("--slurm", "--hosts", "n[1-4]", "--level", "quick")
    assert [node["gaps"][0]["detail"] for node in result.run["nodes"][:3]] == [
        "not checked: Slurm has it drained: fan|noise",
        "not checked: Slurm has it down: dead",
        "not checked: it is busy with jobs (mixed)",
    ]
    assert (result.code, result.verdicts["n4"]) == (3, "pass")
    elastic = slurm.check("--slurm", "--partition", "elastic", "--level", "quick")
    assert elastic.verdicts == {"cloud1": "unknown", "n8": "pass"}
    assert "does not wake" in elastic.finding("host.reach", status="unknown")["message"]
    assert not (slurm.servers.folder / "woken").exists()
    assert "did you mean 'gpu'" in slurm.check("--slurm", "--partition", "gpus").err


def test_a_node_that_dies_hangs_or_floods_costs_the_others_nothing(slurm, tmp_path):
    script = (
        "case $SLURMD_NODENAME in n1) kill -KILL $PROBE;; n2) kill -STOP $PROBE;; n3) yes >/proc/$PROBE/fd/1;; esac"
    )
    checks = [{"name": "spoil", "run": f"PROBE=$(ps -o ppid= $PPID | tr -d ' '); {script}", "timeout": "1s"}]
    (tmp_path / "c.yaml").write_text(json.dumps({"version": 1, "checks": checks}))
    result = slurm.check(
        "--slurm", "--hosts", "n[1-4]", "--level", "quick", "--timeout", "3", "--config", tmp_path / "c.yaml"
    )
    assert result.verdicts == {"n1": "unknown", "n2": "unknown", "n3": "unknown", "n4": "pass"}
    wait_until(lambda: slurm.sh("squeue -h -t running") == "")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_muster_ends_its_job(slurm, how):
    slurm.fakes.set({"count": 2, "real_time": 1})
    arguments = ["burn", *slurm.probing, "--slurm", "--hosts", "n[1-2]", "--yes", "--format", "json"]
    process = start(*arguments, env=slurm.env, prefix=slurm.servers.enter_network)
    wait_until(lambda: slurm.fakes.contexts("n1") and slurm.fakes.contexts("n2"))
    process.send_signal(how)
    result = finish(process)
    wait_until(lambda: slurm.sh("squeue -h") == "" and not processes_with(slurm.fakes.folder), 60)
    assert how == signal.SIGKILL or (result.code, len(result.readings("gpu.model"))) == (3, 4)


def test_gpus_are_stressed_over_ssh_only_when_drained_or_forced(slurm):
    result = slurm.check("--hosts", "n1")
    assert "Slurm could give this node work (it is idle)" in result.finding("gpu.stress")["message"]
    assert slurm.fakes.contexts("127.0.9.1") == []
    assert slurm.check("--hosts", "n1", "--force").code == 0
    slurm.sh("scontrol update NodeName=n1 State=DRAIN Reason=upgrade")
    assert len(slurm.check("--hosts", "n1").readings("gpu.gemm.bf16")) == 2


def test_drain_and_resume(slurm):
    # The same GPUs, whether Slurm or SSH reaches them.
    slurm.fakes.set({"count": 2, "0.uuid": "GPU-a", "1.uuid": "GPU-b"})
    slurm.fakes.set({"1.bad_sm": 7}, "n2")
    failed = slurm.check("--slurm", "--hosts", "n[1-2]").run["id"]
    plan = slurm.muster("nodes", "drain")
    assert "scontrol update NodeName=n2 State=DRAIN" in plan.out
    assert "--yes" in plan.out
    assert slurm.held() == {}
    assert slurm.muster("nodes", "drain", "--run", failed[-4:], "--yes").code == 0
    assert slurm.held()["n2"].startswith("muster: gpu.gemm [standard] gpu1: silent corruption: SM 7")
    assert slurm.sh("scontrol show reservation") == "No reservations in the system"

    assert "its verdict is fail" in slurm.muster("nodes", "resume", "--yes").out
    wait_until(
        lambda: (
            slurm.check("--hosts", "n2", "--level", "quick").code == 0
            and "failed at level standard" in slurm.muster("nodes", "resume", "--yes").out
        )
    )
    slurm.check("--hosts", "n2", "--skip", "gpu.gemm")
    assert slurm.muster("nodes", "resume", "--yes").code == 1
    assert slurm.muster("nodes", "repaired", "n2", "--note", "reseated gpu1").code == 0
    slurm.fakes.set({"1.mig": 1}, "127.0.9.1")
    slurm.check("--hosts", "n2")
    assert "was not run (gpu1 not stressed: MIG is on)" in slurm.muster("nodes", "resume", "--yes").out
    slurm.fakes.set({}, "127.0.9.1")
    slurm.check("--hosts", "n2", "--level", "deep", "--duration", "1s")
    assert (slurm.muster("nodes", "resume").code, list(slurm.held())) == (0, ["n2"])
    assert (slurm.muster("nodes", "resume", "--yes").code, slurm.held()) == (0, {})
    actions = json.loads(slurm.muster("runs", "actions", "--format", "json").out)["actions"]
    assert [(action["action"], action["node"]) for action in actions] == [
        ("resume", "n2"),
        ("repair", "n2"),
        ("drain", "n2"),
    ]


def test_someone_elses_drain_is_never_touched(slurm):
    slurm.fakes.set(FAULT, "127.0.9.1")
    slurm.sh("scontrol update NodeName=n1 State=DRAIN Reason='ada: new fans'")
    assert "someone else holds it" in slurm.check("--hosts", "n1", "--drain", "--yes").err
    slurm.fakes.set({}, "127.0.9.1")
    assert slurm.check("--hosts", "n1").code == 0
    slurm.muster("nodes", "resume", "--yes")
    assert slurm.held() == {"n1": "ada: new fans"}
    listed = json.loads(slurm.muster("nodes", "list", "--slurm", "--hosts", "n1", "--format", "json").out)["nodes"]
    assert [(node["state"], node["held_by"], node["verdict"]) for node in listed] == [("drained", "other", "pass")]


def test_the_cap_refuses_all_and_counts_what_muster_already_holds(slurm):
    for node in ("n1", "n2", "n3"):
        slurm.fakes.set(FAULT, node)
    assert "Refusing to drain n[1-3]" in slurm.check("--slurm", "--level", "quick", "--drain", "--yes").err
    assert slurm.held() == {}
    assert slurm.muster("nodes", "drain", "--hosts", "n1", "--yes").code == 0
    assert slurm.muster("nodes", "drain", "--hosts", "n2", "--yes").code == 1
    assert slurm.muster("nodes", "drain", "--max-percent", "40", "--yes").code == 0
    assert list(slurm.held()) == ["n1", "n2", "n3"]


def test_a_partition_narrows_what_is_drained_and_listed(slurm):
    for node in ("n1", "n8"):
        slurm.fakes.set(FAULT, node)
    slurm.check("--slurm", "--level", "quick")
    elastic = ["--slurm", "--partition", "elastic"]
    assert slurm.muster("nodes", "drain", *elastic, "--yes", "-o", "absent/steps").code == 2
    assert slurm.held() == {}
    assert (slurm.muster("nodes", "drain", *elastic, "--yes").code, list(slurm.held())) == (0, ["n8"])
    listed = slurm.muster("nodes", "list", *elastic, "--format", "json").run["nodes"]
    assert {node["name"] for node in listed} == {"cloud1", "n8"}


def test_a_slow_controller_does_not_make_nodes_silent(slurm, tmp_path):
    shell_script(tmp_path / "sinfo", 'sleep 5\nexec /usr/bin/sinfo "$@"')
    slow = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    result = slurm.check("--hosts", "n[1-4]", "--timeout", "2s", env=slow)
    assert "host.reach" not in [check for _, check, _ in result.problems]


def test_a_reason_stays_text(slurm, tmp_path):
    nasty = "$(touch pwned); x' State=RESUME <b> | --help"
    (tmp_path / "words").write_text(nasty)
    (tmp_path / "c.yaml").write_text(
        json.dumps({"version": 1, "checks": [{"name": "own", "run": f"cat {tmp_path}/words; false"}]})
    )
    slurm.check("--slurm", "--hosts", "n1", "--level", "quick", "--config", tmp_path / "c.yaml", "--drain", "--yes")
    assert slurm.held() == {"n1": f"muster: host.site [quick] own: {nasty}"}
    assert not (slurm.servers.folder / "pwned").exists()


def test_the_cap_holds_when_every_node_drains_itself_at_once(slurm):
    slurm.fakes.set({"count": 2} | FAULT)
    slurm.install_hook("health")
    wait_until(lambda: all((slurm.machine.root / node / "history.sqlite").exists() for node in ALL) and slurm.held())
    shell_script(slurm.servers.folder / "health", "")
    wait_until(lambda: not processes_with(f"MUSTER_HOME={slurm.machine.root}"), 60)
    assert len(slurm.held()) == 1


def test_a_node_whose_last_job_is_completing_is_waited_for(slurm):
    shell_script(slurm.servers.folder / "epilog", "sleep 2")
    slurm.sh("srun -w n4 true")
    assert slurm.check("--slurm", "--hosts", "n4", "--level", "quick").verdicts == {"n4": "pass"}


@pytest.mark.parametrize("hook", ["prolog", "epilog"])
def test_a_hook_fails_only_when_the_guarded_drain_approves(slurm, hook):
    slurm.install_hook(hook, program="/bin/false")
    assert slurm.sh("srun -w n4 echo ran") == "ran"
    wait_until(lambda: slurm.sh("squeue -h") == "")
    assert slurm.held() == {}
    slurm.install_hook(hook)
    for node in ("n1", "n2"):
        slurm.fakes.set(FAULT, node)
    slurm.sh("timeout 20 srun -w n1 true", check=False)
    wait_until(slurm.held)
    assert slurm.sh("srun -w n2 echo ran") == "ran"
    wait_until(lambda: slurm.sh("squeue -h") == "")
    held = slurm.held()
    assert list(held) == ["n1"], held
    assert held["n1"].startswith("muster: gpu.remap"), held


@pytest.mark.usefixtures("eager_return")
def test_a_node_that_fails_after_its_reboot_stays_drained(slurm):
    slurm.fakes.set(FAULT, "127.0.9.1")
    slurm.check("--hosts", "n5", "--level", "quick")
    assert "scontrol reboot" in slurm.muster("nodes", "drain", "--reboot", *slurm.probing).out
    result = slurm.muster("nodes", "drain", "--reboot", "--wait=90s", "--duration=1s", "--yes", *slurm.probing)
    (slurm.servers.folder / "rebooted-n5").unlink()
    assert (result.code, list(slurm.held())) == (1, ["n5"]), result.out
    # With ReturnToService=2, a node that is only down returns when it next answers, as it does to a health check.
    checks = slurm.machine.root / "health-checks"
    shell_script(slurm.servers.folder / "health", f"echo $SLURMD_NODENAME >>{checks}")
    wait_until(lambda: checks.exists() and checks.read_text().split().count("n5") >= 2)
    assert slurm.sh("sinfo -h -n n5 -p gpu -o %T") == "drained"
    assert slurm.held()["n5"].startswith("muster: gpu.remap")


def test_a_reboot_that_never_happens_resumes_nothing(slurm):
    slurm.fakes.set(FAULT, "127.0.9.1")
    slurm.check("--hosts", "n6", "--level", "quick")
    slurm.fakes.set({}, "127.0.9.1")
    # The node looks well and its reboot flag is gone, as after ResumeTimeout, but it has not booted.
    (slurm.servers.folder / "on-reboot").write_text(
        "SLURM_CONF=$(dirname $0)/slurm.conf scontrol cancel_reboot $node; exit\n"
    )
    result = slurm.muster("nodes", "drain", "--reboot", "--wait", "10s", "--yes", *slurm.probing)
    assert "did not come back from a reboot" in result.out
    assert list(slurm.held()) == ["n6"]


def test_slurms_count_of_gpus_reaches_the_run(slurm):
    result = slurm.check("--slurm", "--hosts", "n[1-2]", "--level", "quick")
    assert [reading["value"] for reading in result.readings("host.scheduler.gpus")] == [2, 2]


def test_collectives_and_the_fabric_search_drain_and_resume(slurm):
    traffic = [*slurm.probing, "--format", "json"]
    swept = slurm.muster("bench", "collective", "--slurm", "-b", "4K", "-e", "4K", *traffic)
    assert (swept.verdicts, swept.run["trials"][0]["ranks"]) == (ALL, 16)

    slurm.fakes.set({"nccl_gbs": 30}, "n3")
    wait_until(lambda: slurm.sh("sinfo -h -p gpu -t idle -o %D") == "8")
    search = ["fabric", "--size", "16K", "--duration", "0.1", *traffic]
    assert slurm.muster(*search, "--slurm").verdicts == ALL | {"n3": "fail"}
    assert slurm.muster("nodes", "drain", "--yes").code == 0
    assert slurm.held()["n3"].startswith("muster: fabric.node [standard] 30.0 GB/s")
    slurm.check("--hosts", "n3")
    assert "fabric.node, which it failed, was not run" in slurm.muster("nodes", "resume", "--yes").out
    assert slurm.muster(*search, "--hosts", "n[2-3]", "--force").code == 0
    assert (slurm.muster("nodes", "resume", "--yes").code, slurm.held()) == (0, {})


def test_a_suite_starts_its_ranks_with_srun_in_one_job(slurm, tmp_path):
    (folder := tmp_path / "nodes").mkdir()
    ranks = {"launcher": "srun", "run": "echo rank $RANK of $WORLD_SIZE on $MUSTER_NODE $(cat suite.yaml | wc -c)"}
    failing = {"launcher": "srun", "run": "test $RANK != 3; sleep 500"}
    file = suite_file(ranks, failing, folder=str(folder), copy=[{"from": "."}])
    where = ["--slurm", "--hosts=n[2-4]", "--root", slurm.machine.root]
    result = slurm.muster("suite", "run", file, *where, "--results", tmp_path / "results", "--format=json", "--yes")
    assert summary(result, "step2") == (1, "exit", "code"), result.err
    assert all(f"rank {rank} of 6 on n{2 + rank // 2} {file.stat().st_size}\n" in result.err for rank in range(6))
    assert not list(folder.iterdir())
    wait_until(lambda: slurm.sh("squeue -h") == "")


@pytest.mark.parametrize(
    "request_", ["--exclusive", "--ntasks-per-node=2 --gpus-per-task=1", "--gres=gpu:2 --export=NONE"]
)
def test_in_an_allocation_the_probe_gets_all_its_gpus(slurm, tmp_path, request_):
    (tmp_path / "muster.yaml").write_text("version: 1\nchecks: [{name: gpus, run: 'test $SLURM_GPUS_ON_NODE = 2'}]\n")
    muster("allow")
    check = f"{MUSTER} check --slurm --level quick --only host.site --root {slurm.machine.root} --format json"
    (tmp_path / "job").write_text(f"#!/bin/sh\n{slurm.exports}export MUSTER_HOME={tmp_path}/home\n{check} -o run\n")
    slurm.sh(f"cd {tmp_path}; sbatch --wait --nodes=2 {request_} job", check=False)
    assert [node["verdict"] for node in json.loads((tmp_path / "run").read_text())["nodes"]] == ["pass"] * 2


class TestSlurmConformance(Conformance):
    @pytest.fixture
    def backend(self, slurm):
        return Backend("slurm", 3, {"hosts": "n[1-3]"}, slurm.servers.enter_network, slurm.env)


def test_a_reservation_in_the_cluster_file_or_on_the_command_line_reaches_its_nodes(slurm, tmp_path):
    slurm.sh("scontrol create reservation ReservationName=repairs Nodes=n[7-8] Users=root StartTime=now Duration=10")
    try:
        wait_until(lambda: "ACTIVE" in slurm.sh("scontrol show reservation repairs").split("State=")[1][:6])
        check = ["--slurm", "--hosts", "n[7-8]", "--level", "quick"]
        assert slurm.check(*check, "--timeout", "3").verdicts == {"n7": "unknown", "n8": "unknown"}
        assert slurm.check(*check, "--reservation", "repairs").verdicts == {"n7": "pass", "n8": "pass"}
        (tmp_path / "muster.yaml").write_text("version: 1\nnodes: {via: slurm, reservation: repairs}\n")
        assert slurm.check(*check, "--config", tmp_path / "muster.yaml").verdicts == {"n7": "pass", "n8": "pass"}
    finally:
        slurm.sh("scancel -u root")
        wait_until(lambda: "repairs" not in slurm.sh("scontrol delete Reservation=repairs; sinfo -T", check=False))
