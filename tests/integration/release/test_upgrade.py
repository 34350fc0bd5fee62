"""This muster goes on with what an earlier release left. MUSTER_EARLIER names that release's program."""

import contextlib
import gzip
import os
import subprocess
from pathlib import Path

import harness
import pytest
from amdgpu import Driver
from corpora import lines, prose, save, tokenize, written
from harness import REPOSITORY, finish, muster, processes_with, start, wait_until
from training import TRAINER, checking, log_of, settings, status

EARLIER = os.environ.get("MUSTER_EARLIER")
FIRST_RELEASE = "1d893f4"
pytestmark = pytest.mark.skipif(not EARLIER, reason="MUSTER_EARLIER does not name the muster of an earlier release")


@contextlib.contextmanager
def earlier_release():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "MUSTER", Path(EARLIER))
        yield


def test_a_killed_training_job_resumes_and_keeps_its_checkpoints(tmp_path, machine):
    (job := tmp_path / "job").mkdir()
    (job / "at-5").write_text("hold")
    given = settings(checking(machine) | {"gpu.per_node": 2, "gpu.model": "h100"})
    with earlier_release():
        assert muster("train", "plan", "command", *given, "-o", job, "--", *TRAINER, 16).code == 0
        supervisor = start("train", "run", job)
    wait_until(lambda: len(list(job.glob("held-*"))) == 2 and "step 4/16" in log_of(job))
    supervisor.kill()
    finish(supervisor)
    wait_until(lambda: not processes_with(f"MUSTER_FOLDER={job}"))
    (job / "at-5").unlink()

    assert status(job).run["step"] == 4
    resumed = muster("train", "run", job)
    assert resumed.code == 0, resumed.err
    assert "rank 1 of 2 starts after step 4" in log_of(job)
    assert [status(job).run[key] for key in ("state", "step", "restarts")] == ["finished", 16, 1]
    assert {"step-2", "step-4", "step-16"} <= {path.name for path in job.glob("checkpoints/*")}


@pytest.mark.parametrize("platform", ["slurm", "kube", "azureml"])
@pytest.mark.parametrize("recipe", ["gpt3-6.7b", "mpt-7b"])
def test_a_planned_job_is_planned_again_with_its_layout(recipe, platform):
    values = {"kube.muster_image": "registry.example/muster:1"} if platform == "kube" else {}
    with earlier_release():
        options = ["--nodes=4", f"--on={platform}", "--profile=nd-h100-v5", *settings(values)]
        old = muster("train", "plan", recipe, *options, "-o", "job", "--format=json")
    new = muster("train", "plan", "job/job.yaml", "--set=training.disk_space=1PiB", "-o", "job", "--format=json")
    assert new.code == 0, new.err
    assert old.run["parallel"].items() <= new.run["parallel"].items()


@pytest.mark.parametrize(("to", "kibibytes"), [("megatron", 3000), ("mds", 6000)])
def test_unfinished_tokenizing_resumes(to, kibibytes):
    corpus = save("in.jsonl.gz", gzip.compress(lines(prose(500)) * 8, 1))
    full_disk = ["bash", "-c", f'trap "" XFSZ; ulimit -f {kibibytes}; exec "$@"', "-"]
    with earlier_release():
        assert tokenize(corpus, "--threads=1", to=to, prefix=full_disk).code == 1
        assert tokenize(corpus, to=to, out="whole").code == 0
    assert "resuming after" in tokenize(corpus, to=to).err
    assert written() == written("whole")
    assert tokenize(corpus, to=to, out="whole").code == 0
    assert muster("data", "verify", "whole").code == 0


def test_tuning_is_reverted(machine):
    driver = Driver(machine)
    card = driver.add(0)
    before = card.state()
    with earlier_release():
        assert driver.tune("apply", "--core-clock=2000", "--power-cap=300", "--persist", "--yes").code == 0
    assert card.state() != before
    assert driver.tune("revert", "--yes").code == 0
    assert card.state() == before


@pytest.mark.parametrize("platform", ["aks", "cyclecloud", "azureml", "metal"])
def test_a_cluster_file_and_its_plan_are_taken_over(platform):
    with earlier_release():
        assert muster("cluster", "init", "--on", platform).code == 0
        assert muster("cluster", "plan", "-o", "plan").code == 0
    result = muster("cluster", "plan", "-o", "plan")
    assert result.code == 0, result.err


def test_a_suite_of_the_first_release_is_planned():
    show = ["git", "-C", REPOSITORY, "show", f"{FIRST_RELEASE}:examples/mscclpp-gb200.yaml"]
    save("suite.yaml", subprocess.run(show, capture_output=True, check=True).stdout)
    assert "-np 8" in muster("suite", "plan", "suite.yaml", "--profile=nd-gb200-v6").out
