"""The forms of `muster diagnose`, and what it makes of a scheduler's account of a job."""

import json
import os
import pickle
import time

import pytest
from harness import muster, shell_script
from simulated_slurm import SimulatedSlurm

NOW = int(time.time())
STEPS = "".join(f"step {step} loss 2.5\n" for step in range(1, 6))
OUT_OF_MEMORY = (
    "[rank1]: Traceback (most recent call last):\n"
    '[rank1]:   File "train.py", line 9, in <module>\n'
    "[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
)


@pytest.fixture
def slurm(tmp_path, machine):
    cluster = SimulatedSlurm(tmp_path / "slurm", machine)
    for name in ("n1", "n2", "n3"):
        cluster.set_node(name)
    return cluster


def diagnose(slurm, job, *arguments, env=None):
    return slurm.muster("diagnose", "--job", job, "--format=json", "--root", slurm.machine.root, *arguments, env=env)


def culprits(result, *fields):
    return [tuple(culprit.get(field) for field in fields) for culprit in result.run["culprits"]]


def missing(result, source):
    return " ".join(gap["reason"] for gap in result.run["diagnosis"]["missing"] if gap["source"] == source)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--slurm"], "which job?"),
        (["--kube"], "which job?"),
        (["--slurm", "--job=1", "--hosts=n1"], "knows the job's nodes"),
        (["--slurm", "--job=llama"], "not a Slurm job id"),
        (["--kube", "--job=a,b=c"], "not a valid name for a Kubernetes job"),
        (["--kube", "--job=llama", "--ssh"], "--ssh goes with"),
        (["--here", "--hosts=n1"], "--here means this machine"),
        (["--ssh"], "--ssh goes with"),
        (["--no-nodes"], "--no-nodes goes with"),
        (["--job=1", "--no-nodes", "--ssh"], "not both"),
        (["--job=1", "--partition=gpu"], "--partition"),
        (["--job=404"], "cannot find job 404"),
    ],
)
def test_bad_usage(slurm, arguments, words):
    result = slurm.muster("diagnose", *arguments)
    assert result.code == 2, result.err
    assert words in result.err


def test_a_scheduler_that_does_not_answer_cannot_tell(slurm):
    shell_script(slurm.folder / "scontrol", "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1")
    result = diagnose(slurm, 7)
    assert result.code == 3
    assert "Unable to contact" in result.err


def test_files_alone_reach_no_node(tmp_path):
    (tmp_path / "train.log").write_text(STEPS + OUT_OF_MEMORY)
    result = muster("diagnose", "train.log", "--format=json", "--debug")
    assert result.code == 1
    assert result.run["nodes"] == []
    assert "muster-probe" not in result.err
    assert muster("runs", "show", "last", "--format=json").run["culprits"] == result.run["culprits"]


@pytest.mark.parametrize("remembered", [True, False])
def test_both_of_a_jobs_logs_are_found(slurm, remembered):
    errors = slurm.folder / "errors"
    errors.write_text(OUT_OF_MEMORY)
    log = slurm.add_job(7, "FAILED", "n[1-2]", NOW - 99, NOW - 9, StdErr=str(errors), remembered=remembered)
    log.write_text(STEPS)
    result = diagnose(slurm, 7, "--no-nodes")
    assert result.code == 1
    assert culprits(result, "rank", "blame") == [(1, "job")]
    assert culprits(diagnose(slurm, 7, "--no-nodes", "--no-logs"), "rank") == []
    assert culprits(diagnose(slurm, 7, "--no-nodes", "--no-logs", errors), "rank") == [(1,)]


def test_a_log_that_is_no_file_is_a_missing_source(slurm):
    os.mkfifo(slurm.add_job(7, "FAILED", "n1", NOW - 99, NOW - 9))
    assert "slurm-7.out is not a file" in missing(diagnose(slurm, 7, "--no-nodes"), "log")


def test_a_log_that_a_later_job_has_overwritten_is_not_read(slurm):
    log = slurm.folder / "train.out"
    log.write_text(OUT_OF_MEMORY)
    slurm.add_job(7, "FAILED", "n1", NOW - 9999, NOW - 999, StdOut=str(log), StdErr=str(log))
    result = diagnose(slurm, 7, "--no-nodes")
    assert culprits(result, "rank") == []
    assert "written after the job had ended" in missing(result, "log")


def test_dumps_are_sought_in_the_jobs_folder_within_its_time(slurm):
    dump = slurm.folder / "outputs/comm_traces/rank_0"
    dump.parent.mkdir(parents=True)
    dump.write_bytes(pickle.dumps({"version": "2.10", "entries": [], "pg_config": {}, "pg_status": {}}, protocol=2))
    os.utime(dump, (NOW - 50, NOW - 50))
    slurm.add_job(7, "FAILED", "n1", NOW - 99, NOW - 9)
    slurm.add_job(6, "FAILED", "n1", NOW - 999, NOW - 99)
    assert [rank["rank"] for rank in diagnose(slurm, 7, "--no-nodes").run["diagnosis"]["ranks"]] == [0]
    assert diagnose(slurm, 6, "--no-nodes").run["diagnosis"]["ranks"] == []


def test_the_end_of_a_huge_log_of_a_running_job_is_read(slurm):
    log = slurm.add_job(7, "RUNNING", "n[1-2]", NOW - 99)
    with log.open("w") as file:
        file.write(STEPS + ("x" * 999 + "\n") * 3000)
        # A line of NULs, which a reader that went through it would refuse.
        file.seek(1 << 30)
        file.write(("x" * 99999 + "\n") * 340 + OUT_OF_MEMORY)
    assert culprits(diagnose(slurm, 7, "--no-nodes"), "rank") == [(1,)]


@pytest.mark.parametrize(
    ("fields", "down", "named"),
    [
        ({"FailedNode": "n2"}, {}, "n2"),
        ({"FailedNode": "n2", "remembered": False}, {}, "n2"),
        ({}, {"n2": 0}, "n2"),
        ({}, {"n2": 0, "n1": 600, "n3": 0}, "n2"),
        ({}, {"n2": 600}, None),
        ({}, {"n1": 0, "n2": 0}, None),
    ],
)
def test_a_failed_node_is_named_only_if_it_is_certain(slurm, fields, down, named):
    slurm.add_job(7, "NODE_FAIL", "n[1-2]", NOW - 2000, NOW - 1000, **fields).write_text(STEPS)
    for name, later in down.items():
        slurm.set_node(name, state="down*", reason="Not responding", since=NOW - 1000 + later)
    result = diagnose(slurm, 7, "--no-nodes")
    assert result.code == 1
    assert [node for (node,) in culprits(result, "node") if node] == ([named] if named else [])


def test_only_the_last_step_to_run_out_of_memory_counts(slurm):
    def step(job, number, state):
        return {"JobID": f"{job}.{number}", "State": state, "NodeList": "n2"}

    for job, states in {7: ["COMPLETED", "OUT_OF_MEMORY"], 8: ["OUT_OF_MEMORY", "FAILED"]}.items():
        steps = [step(job, number, state) for number, state in enumerate(states)]
        slurm.add_job(job, "FAILED", "n[1-2]", NOW - 99, NOW - 9, steps=steps)
    assert culprits(diagnose(slurm, 7, "--no-nodes"), "node", "cause") == [("n2", "host-out-of-memory")]
    assert culprits(diagnose(slurm, 8, "--no-nodes"), "node") == []


def test_an_arrays_id_means_its_failed_task_except_to_the_task_that_has_it(slurm):
    slurm.add_job(8, "FAILED", "n1", NOW - 99, NOW - 9, JobID="7_1").write_text(OUT_OF_MEMORY)
    slurm.add_job(7, "RUNNING", "n2", NOW - 99, JobID="7_2").write_text(STEPS)
    assert culprits(diagnose(slurm, 7, "--no-nodes"), "rank") == [(1,)]
    assert culprits(diagnose(slurm, 7, "--no-nodes", env={"SLURM_JOB_ID": "7"}), "rank") == []


@pytest.mark.parametrize("state", ["PENDING", "COMPLETED", "SUSPENDED"])
def test_nodes_are_left_alone_where_they_can_add_nothing(slurm, state):
    slurm.add_job(7, state, "n[1-2]", NOW - 99, NOW - 9).write_text(STEPS)
    result = diagnose(slurm, 7)
    assert (result.run["nodes"], result.run["culprits"], slurm.calls("srun")) == ([], [], [])


def test_a_refused_step_is_a_missing_source_unless_ssh_is_configured(slurm, tmp_path):
    slurm.add_job(7, "RUNNING", "n[1-2]", NOW - 99).write_text(STEPS)
    assert "this fake runs no job" in missing(diagnose(slurm, 7), "processes")
    assert all("--jobid=7" in call and "--overlap" in call for call in slurm.calls("srun"))
    (tmp_path / "ssh_config").touch()
    assert list(diagnose(slurm, 7, "--ssh-config=ssh_config").verdicts) == ["n1", "n2"]


def test_the_history_supplies_a_fault_from_the_jobs_time_only(slurm, gpus):
    gpus({"count": 2, "1.remap_pending": 1})
    assert slurm.check("n1", "--level=quick").code == 1
    error = "[rank0]: RuntimeError: CUDA error: unspecified launch failure\n"
    slurm.add_job(7, "FAILED", "n1", NOW - 99, NOW - 9).write_text(STEPS + error)
    slurm.add_job(6, "FAILED", "n1", NOW - 99999, NOW - 90000).write_text(STEPS + error)
    assert "machine" not in json.dumps(culprits(diagnose(slurm, 6, "--no-nodes"), "blame"))
    assert culprits(diagnose(slurm, 7, "--no-nodes"), "node", "blame") == [("n1", "machine")]


def test_the_cluster_file_chooses_kubernetes(slurm, tmp_path):
    (tmp_path / "muster.yaml").write_text("version: 1\nnodes: {via: kube, namespace: lab}\n")
    shell_script(slurm.folder / "kubectl", f'echo "$@" >>{tmp_path}/calls; echo \'{{"items": []}}\'')
    result = slurm.muster("diagnose", "--job=llama")
    assert result.code == 2
    assert "cannot find a job or pod named llama" in result.err
    assert (tmp_path / "calls").read_text().startswith("--namespace=lab get pods --selector=job-name=llama")
