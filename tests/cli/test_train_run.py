"""Jobs on this machine, and the agents of Kubernetes and Azure ML on the loopback interface."""

import json
import os
import re
import signal
import socket
import subprocess
import zipfile

import pytest
from harness import MUSTER, finish, muster, processes_with, shell_script, start, wait_until
from machine import Machine
from training import AWKWARD, TRAINER, checking, events, log_of, settings, status

XID_79 = "NVRM: Xid (PCI:0000:1a:00): 79, pid=1, GPU has fallen off the bus."
BUG = """printf 'Traceback (most recent call last):\\n  File "train.py", line 7\\nValueError: bad shape\\n'; exit 1"""
ECHO = "for i in $(seq 50); do echo 'RuntimeError: Connection closed by peer'; done"


@pytest.fixture
def job(tmp_path):
    folder = tmp_path / "job"
    folder.mkdir()
    yield folder
    for pid in processes_with(f"MUSTER_HOME={tmp_path}/"):
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def plan(job, machine):
    def write(values=None, *arguments, recipe="command", command=(*TRAINER, 6)):
        given = settings(checking(machine) | {"gpu.per_node": 2, "gpu.model": "h100"} | (values or {}))
        result = muster("train", "plan", recipe, *given, *arguments, "-o", job, "--", *command)
        assert result.code == 0, result.err

    return write


def run(folder, **options):
    return muster("train", "run", folder, **options)


def test_submit_shows_its_plan_and_needs_yes(tmp_path):
    result = muster("train", "submit", "command", "--set=gpu.per_node=0", "-o", "job", "--", "true")
    assert result.code == 0, result.err
    assert "Add --yes" in result.err
    assert not (tmp_path / "job").exists()


def test_a_job_outlives_its_terminal_and_is_the_only_one_in_its_folder(job, machine):
    (job / "at-3").write_text("while [ ! -e go ]; do sleep 0.05; done")
    arguments = ["train", "submit", "command", *settings(checking(machine) | {"gpu.per_node": 0}), "-o", job, "--yes"]
    terminal = start(*arguments, "--wait", "--", *TRAINER, 6, start_new_session=True)
    wait_until(lambda: "step 2/6" in log_of(job))
    os.killpg(terminal.pid, signal.SIGKILL)
    finish(terminal)
    assert status(job).run["state"] == "running"
    assert "is in use by process" in muster(*arguments, "--", "true").err
    (job.parent / "go").touch()
    wait_until(lambda: events(job, "finished"))
    assert [status(job).run[key] for key in ("state", "step", "loss", "restarts")] == ["finished", 6, 94, 0]


@pytest.mark.parametrize(("command", "code"), [("true", 0), ("false", 1)])
def test_wait_gives_the_jobs_exit_code(job, machine, command, code):
    given = settings(checking(machine) | {"gpu.per_node": 0})
    assert muster("train", "submit", "command", *given, "-o", job, "--yes", "--wait", "--", command).code == code


def test_a_bug_stops_the_job_with_its_first_error_and_rank(job, plan):
    plan()
    (job / "at-3").write_text(f"if [ $RANK = 1 ]; then sleep 0.2; {BUG}; else {ECHO}; hold; fi")
    assert run(job).code == 1
    (verdict,) = events(job, "failed")
    assert re.search(r"the nodes are fit.*rank 1 on \S+: ValueError: bad shape \(and 50 other errors\)", verdict)
    assert len(events(job, "start")) == 1
    shown = muster("train", "status", job)
    assert shown.code == 1, shown.err
    assert 'File "train.py", line 7' in shown.out
    assert "Connection" not in shown.out
    assert not processes_with(f"MUSTER_FOLDER={job}")


@pytest.mark.parametrize(
    ("fault", "words"),
    [("kill -9 $$", "signal 9"), ("echo no such corpus; exit 3", "exit code 3; its last line was: no such corpus")],
)
def test_a_rank_that_ends_without_an_exception_is_named(job, plan, fault, words):
    plan()
    (job / "at-3").write_text(f"if [ $RANK = 1 ]; then {fault}; else {ECHO}; hold; fi")
    assert run(job).code == 1
    assert re.search(f"rank 1 on .*{words}", events(job, "failed")[0])


def test_a_hang_on_fit_nodes_is_stopped_and_not_restarted(job, plan):
    plan({"recovery.stall": "1s"})
    (job / "at-4").write_text("hold")
    assert run(job).code == 1
    assert re.search("nodes are fit.*no progress for 1 s .* after step [123]", events(job, "failed")[0])


def test_a_gpu_that_is_about_to_be_released_does_not_make_its_node_unfit(job, plan, machine, gpus):
    fakes = gpus({"count": 2, "1.pid": os.getpid()})
    plan({"recovery.check_options": ["--root", str(machine.root), "--only=gpu.stress,gpu.memory"]})
    supervisor = start("train", "run", job, env=machine.env)
    wait_until(lambda: fakes.contexts().count(0) >= 2)
    fakes.set({"count": 2})
    assert finish(supervisor).code == 0, log_of(job)
    assert events(job, "unfit") == []


def test_an_unfit_machine_is_not_trained_on(job, plan, machine):
    plan()
    machine.log(XID_79)
    assert run(job).code == 1
    assert "kernel.xid" in events(job, "failed")[0]
    assert not events(job, "start")


def test_a_killed_job_is_seen_as_such_and_resumes_from_its_last_complete_checkpoint(job, plan):
    plan()
    (job / "at-4").write_text('mkdir -p "$MUSTER_CHECKPOINTS/step-4"; hold')
    supervisor = start("train", "run", job)
    wait_until(lambda: len(list(job.glob("held-*"))) == 2 and "step 3/6" in log_of(job))
    supervisor.kill()
    finish(supervisor)
    wait_until(lambda: not processes_with(f"MUSTER_FOLDER={job}"))
    assert status(job).code == 1
    assert "without recording why" in status(job).run["detail"]
    (job / "at-4").unlink()
    assert run(job).code == 0
    assert "rank 1 of 2 starts after step 2" in log_of(job)
    assert status(job).run["restarts"] == 1


def test_a_cancelled_job_blames_nothing(job, plan):
    plan()
    (job / "at-3").write_text("hold")
    supervisor = start("train", "run", job)
    wait_until(lambda: "step 2/6" in log_of(job))
    supervisor.terminate()
    finish(supervisor)
    assert (status(job).run["state"], len(events(job, "check"))) == ("stopped", 1)


def test_values_reach_the_program_and_secrets_do_not_reach_the_log(tmp_path, machine):
    folder = tmp_path / AWKWARD
    script = 'printf "<%s>\\n" "$1" "$2" "$MINE" "$MUSTER_CHECKPOINTS" "$PWD"; echo "token $HF_TOKEN."'
    given = settings(checking(machine) | {"gpu.per_node": 0, "env.MINE": AWKWARD})
    arguments = ["-o", folder, "--yes", "--wait", "--", "sh", "-c", script, "sh", AWKWARD, ""]
    result = muster("train", "submit", "command", *given, *arguments, env={"HF_TOKEN": "hf_0123456789"})
    assert result.code == 0, result.err
    assert re.findall("<(.*)>", log_of(folder)) == [AWKWARD, "", AWKWARD, f"{folder}/checkpoints", str(tmp_path)]
    assert "token ***." in log_of(folder)
    assert not [file for file in folder.iterdir() if file.is_file() and "hf_0123" in file.read_text()]


def test_a_command_may_start_its_own_ranks(job, plan):
    plan({"launch": "node"}, command=["sh", "-c", "echo starts $PET_NPROC_PER_NODE of $WORLD_SIZE at $PET_NODE_RANK"])
    assert run(job).code == 0
    assert re.findall("starts .*", log_of(job)) == ["starts 2 of 2 at 0"]


def write_checkpoints(folder, files):
    """`files` has "zip" for a whole archive, "cut" for the first half of one, or a file's text."""
    for name, content in files.items():
        path = folder / "checkpoints" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        if content in ("zip", "cut"):
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("data", "x" * 100)
            os.truncate(path, path.stat().st_size // (2 if content == "cut" else 1))


def sharded(name, whole=True):
    return {f"{name}/__0_0.distcp": "zip"} | (
        {f"{name}/.metadata": "m", f"{name}/metadata.json": "{}"} if whole else {}
    )


TRACKER = "latest_checkpointed_iteration.txt"
OLD = "mp_rank_00/model_optim_rng.pt"


@pytest.mark.parametrize(
    ("style", "files", "chosen"),
    [
        ("megatron", sharded("iter_0000010") | sharded("iter_0000020", False) | {TRACKER: "10"}, "iter_0000010"),
        ("megatron", sharded("iter_0000010") | sharded("iter_0000020", False) | {TRACKER: "20"}, "iter_0000010"),
        ("megatron", sharded("iter_0000010") | sharded("iter_0000020") | {TRACKER: ""}, "iter_0000020"),
        ("megatron", sharded("iter_0000010") | sharded("iter_0000020") | {TRACKER: "10"}, "iter_0000010"),
        ("megatron", sharded("iter_0000010", False), ""),
        ("megatron", {f"iter_0000010/{OLD}": "zip", f"iter_0000020/{OLD}": "zip", TRACKER: ""}, "iter_0000010"),
        ("megatron", {f"iter_0000010/{OLD}": "zip", f"iter_0000020/{OLD}": "cut", TRACKER: "20"}, "iter_0000010"),
        ("composer", sharded("ep0-ba9") | sharded("ep0-ba10") | sharded("ep1-ba20", False), "ep0-ba10"),
        ("composer", {"ep0-ba10-rank0.pt": "zip", "ep0-ba20-rank0.pt": "cut"}, "ep0-ba10-rank0.pt"),
    ],
)
def test_a_half_written_checkpoint_is_neither_resumed_from_nor_deleted(job, plan, style, files, chosen):
    plan({"training.checkpoints": style}, command=["sh", "-c", 'echo "from <${MUSTER_RESUME##*/}>"'])
    write_checkpoints(job, files)
    assert run(job).code == 0
    assert f"from <{chosen}>" in log_of(job)
    kept = [str(file) for file in (job / "checkpoints").rglob("*")]
    assert all(any(file.endswith(name) for file in kept) for name in files)
    left = sorted(file.name for file in (job / "checkpoints").glob("iter_*"))
    if style == "megatron":
        assert left[-1:] == [chosen] * bool(chosen)
        assert not chosen or int((job / "checkpoints" / TRACKER).read_text()) == int(chosen[5:])


def test_only_the_latest_checkpoints_stay_and_those_from_before(job, plan):
    def steps():
        return sorted(int(own.name[5:]) for own in (job / "checkpoints").iterdir())

    plan(command=(*TRAINER, 10))
    # As a muster that deleted none wrote it.
    (job / "job.yaml").write_text(re.sub(".*keep_checkpoints.*\n", "", (job / "job.yaml").read_text()))
    assert run(job).code == 0
    assert steps() == [2, 4, 6, 8, 10]
    plan(command=(*TRAINER, 20))
    assert run(job).code == 0
    assert steps() == [2, 4, 6, 8, 10, 16, 18, 20]
    assert "will stay, as keep-checkpoints.txt says" in events(job, "retention")[0]
    assert sorted(re.findall(r"step-\d+", " ".join(events(job, "retention")[1:]))) == ["step-12", "step-14"]
    assert status(job).run["state"] == "finished"


def test_megatrons_exit_code_0_before_the_last_step_is_a_failure(job, plan):
    plan({"data.path": "/tokens", "code.folder": "/code"}, recipe="gpt3-tiny", command=["true"])
    assert run(job).code == 1
    assert "ended at step 0 of 400" in events(job, "failed")[0]
    write_checkpoints(job, sharded("iter_0000400") | {TRACKER: "400"})
    assert (run(job).code, len(events(job, "start"))) == (0, 1)


def test_finished_stages_are_skipped_and_a_failed_one_is_not_taken_for_finished(job, plan, tmp_path):
    # A tokenizer of the printable ASCII characters, the space and the end of a document.
    letters = [*map(chr, range(33, 127)), "Ġ", "<|endoftext|>"]
    (tmp_path / "t").mkdir()
    (tmp_path / "t/vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    (tmp_path / "t/merges.txt").write_text("#version: 0.2\n")
    text = tmp_path / "my $text.jsonl"
    text.write_text('{"text": "one"}\n{"text": \n')
    plan({"data.input": text.name, "data.tokenizer": "t"})
    assert run(job).code == 1
    assert "the stage tokenize failed" in events(job, "failed")[0]
    text.write_text('{"text": "one"}\n')
    assert (run(job).code, run(job).code) == (0, 0)
    assert (job / "data/tokens.bin").stat().st_size == 8
    assert [line.split()[1] for line in events(job, "stage")] == ["muster", "muster", "finished"]


def test_code_is_fetched_at_its_revision(job, plan, tmp_path):
    git = "git -c user.name=a -c user.email=a@example.com"
    script = (
        f"git init -q origin; cd origin; for n in 1 2; do echo $n >n; git add n; {git} commit -qm $n; git tag v$n; done"
    )
    subprocess.run(script, shell=True, check=True)
    plan({"code.repository": f"file://{tmp_path}/origin", "code.revision": "v1"})
    assert run(job).code == 0
    assert (job / "code/n").read_text() == "1\n"


class Nodes:
    """Starts a job's nodes as Azure ML or Kubeflow's operator would, each with a machine of its own."""

    def __init__(self, job):
        self.job, self.machines = job, {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1] - 1

    def start(self, rank, name, program=None):
        home = self.job.parent / name
        if name not in self.machines:
            self.machines[name] = Machine(home / "root")
        env = {"NODE_RANK": str(rank), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(self.port), "MUSTER_NODE": name}
        env |= {"MUSTER_SUBMISSION": "1", "MUSTER_JOB": "mine", "PATH": f"{self.job}:{os.environ['PATH']}"}
        command = [program or MUSTER, "train", "run", self.job, "--folder", self.job]
        return subprocess.Popen(command, env=os.environ | env, cwd=home, stdout=subprocess.DEVNULL)

    def fail(self, name):
        self.machines[name].log(XID_79)


@pytest.fixture
def nodes(job, plan):
    def write(platform, values=None, command=(*TRAINER, 6)):
        given = {"recovery.check_options": ["--root=root", "--level=quick"], "image.name": "a", "gpu.per_node": 1}
        plan(given | (values or {}), "--nodes=2", f"--on={platform}", command=command)
        shell_script(job / "kubectl", f'printf "%s\\n" "$*" >>{job}/patches')
        (job / "at-3").write_text(f"touch {job}/held-$RANK; while [ ! -e {job}/crash ]; do sleep 0.05; done; exit 1")
        return Nodes(job)

    return write


def crash(job):
    """Fails the ranks that wait at step 3, and lets their successors pass."""
    (job / "at-3").unlink()
    (job / "crash").touch()


def await_step_3(job):
    wait_until(lambda: len(list(job.glob("held-*"))) == 2)


def test_azure_ml_fails_by_the_name_of_the_broken_node(job, nodes):
    cluster = nodes("azureml")
    processes = [cluster.start(rank, name, job / "muster/muster") for rank, name in enumerate("ab")]
    await_step_3(job)
    cluster.fail("b")
    crash(job)
    assert [process.wait(60) for process in processes] == [1, 1]
    assert events(job, "failed")[0].startswith("hardware is at fault: b (kernel.xid")


@pytest.mark.parametrize("bad", [0, 1])
def test_on_kubernetes_a_broken_nodes_pod_is_replaced_elsewhere(job, nodes, bad):
    cluster = nodes("kube")
    processes = [cluster.start(0, "a"), cluster.start(1, "b")]
    await_step_3(job)
    cluster.fail("ab"[bad])
    crash(job)
    assert processes[bad].wait(60) >= 128
    processes[bad] = cluster.start(bad, "c")
    assert [process.wait(60) for process in processes] == [0, 0]
    changes = json.loads((job / "patches").read_text().split("--patch=")[1])
    assert [change["value"]["values"] for change in changes] == [["ab"[bad]]] * 2
    assert events(job, "start")[1] == f"training on {['b,c', 'a,c'][bad]}, from checkpoint step-2"
    assert len(events(job, "restart")) == 1


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize(("returns_on", "code"), [("c", 0), ("the same", 1)])
def test_a_lost_pod_resumes_elsewhere_but_one_killed_on_a_fit_node_does_not_loop(job, nodes, lost, returns_on, code):
    cluster = nodes("kube")
    processes = [cluster.start(0, "a"), cluster.start(1, "b")]
    await_step_3(job)
    processes[lost].kill()
    processes[lost].wait()
    (job / "at-3").unlink()
    processes[lost] = cluster.start(lost, "c" if returns_on == "c" else "ab"[lost])
    assert [process.wait(60) for process in processes] == [code, code]
    assert len(events(job, "start")) == 2 - code


def test_restarts_have_a_limit(job, nodes):
    cluster = nodes("kube", {"recovery.max_restarts": 0})
    processes = [cluster.start(0, "a"), cluster.start(1, "b")]
    await_step_3(job)
    cluster.fail("b")
    crash(job)
    assert [process.wait(60) for process in processes] == [1, 1]
    assert "recovery.max_restarts" in events(job, "failed")[0]
