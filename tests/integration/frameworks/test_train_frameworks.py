"""The recipes, through real LLM Foundry and Megatron-LM.

Megatron's training code is in no package. MEGATRON_LM names a checkout of the revision in recipes/megatron.yaml.
"""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import REPOSITORY, finish, muster, start, wait_until
from training import ROOMY, checking, events, frameworks_python, log_of, settings, status, write_corpus

HERE = Path(__file__).parent
SIZES = sorted(file.stem for file in (REPOSITORY / "recipes").glob("*-*.yaml"))


def plan_all(family, tmp_path, *command):
    """Each recipe of a family, on 128 H100s."""
    counts = {}
    for recipe in (name for name in SIZES if name.startswith(family) and "tiny" not in name):
        arguments = [
            "--nodes=16",
            "--on=slurm",
            "--profile=nd-h100-v5",
            "--format=json",
            ROOMY,
            "-o",
            tmp_path / recipe,
        ]
        counts[str(tmp_path / recipe)] = muster("train", "plan", recipe, *arguments, *command).run["parameters"]
    assert len(counts) >= 9
    return counts


def python(script, *arguments, env=None):
    command = [frameworks_python(), HERE / script, *arguments]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def test_megatron_accepts_and_validates_the_flags_of_every_recipe(tmp_path):
    if not (code := os.environ.get("MEGATRON_LM")):
        pytest.skip("MEGATRON_LM does not name a checkout of Megatron-LM")
    counts = plan_all(("gpt3", "llama", "qwen"), tmp_path, "--", "printf", r"%s\n")
    assert python("parse_megatron.py", *counts, env={"PYTHONPATH": code, "TORCHDYNAMO_DISABLE": "1"}) == [128] * len(
        counts
    )


def test_foundry_accepts_every_recipe_and_builds_a_model_of_the_estimated_size(tmp_path):
    counts = plan_all("mpt", tmp_path)
    assert python("parse_foundry.py", *counts) == list(counts.values())


def test_the_tiny_mpt_learns_and_resumes_after_a_kill(tmp_path, machine):
    job = tmp_path / "my 'job' ${x}"
    given = {"python": frameworks_python(), "data.input": write_corpus(tmp_path), "gpu.per_node": 0}
    given |= {"data.validation": given["data.input"], "data.folder": tmp_path / 'my "data" ${y}'}
    assert muster("train", "plan", "mpt-tiny", *settings(checking(machine) | given), "-o", job).code == 0
    first = start("train", "run", job)
    wait_until(lambda: "[batch=24/60]" in log_of(job) or first.poll() is not None, 900)
    first.send_signal(signal.SIGKILL)
    finish(first)
    assert finish(start("train", "run", job), timeout=900).code == 0, log_of(job)[-3000:]
    assert re.search("from checkpoint ep0-ba[24]0", events(job, "start")[1])
    assert events(job, "stage")[-1].endswith("finished earlier")
    losses = [float(loss) for loss in re.findall(r"loss/train/total: (\S+)", log_of(job))]
    ended = status(job).run
    assert (ended["state"], ended["step"], ended["restarts"], ended["loss"]) == ("finished", 60, 1, losses[-1])
    assert losses[-1] < losses[0] - 2 and ended["tokens_per_second"] > 0
