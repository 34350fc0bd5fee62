"""Real Megatron-LM on a real GPU. MEGATRON_LM names a checkout of the revision in recipes/megatron.yaml, and
MEGATRON_LM_MOE one of that in recipes/moe-tiny.yaml, whose experts need no Transformer Engine.

It runs under `python3`, which needs PyTorch for CUDA and pybind11. GPT2_TOKENIZER may name a folder, to work offline.
"""

import os
import re
import signal
import subprocess
import time

import pytest
from harness import finish, muster, processes_with, start, wait_until
from training import events, log_of, settings, status, write_corpus

pytestmark = pytest.mark.skipif(
    not (os.path.exists("/dev/nvidiactl") and os.environ.get("MEGATRON_LM")),
    reason="it needs an NVIDIA GPU, and a checkout of Megatron-LM in MEGATRON_LM",
)


def plan(recipe, folder, values):
    checkout = "MEGATRON_LM_MOE" if recipe in ("moe-tiny", "qwen3-30b-a3b") else "MEGATRON_LM"
    if not os.environ.get(checkout):
        pytest.skip(f"{checkout} names no checkout of Megatron-LM")
    given = {"code.folder": os.environ[checkout], "data.input": write_corpus(folder.parent), "gpu.per_node": 1}
    given["data.tokenizer"] = os.environ.get("GPT2_TOKENIZER", "openai-community/gpt2")
    return muster("train", "plan", recipe, *settings(given | values), "--format=json", "-o", folder).run


def test_the_tiny_recipe_learns_and_resumes_after_a_kill(tmp_path):
    job = tmp_path / "my 'job' $x"
    plan("gpt3-tiny", job, {})
    first = start("train", "run", job)
    wait_until(lambda: re.search(r"iteration +1[2-9]0/", log_of(job)) or first.poll() is not None, 300)
    for pid in processes_with(f"MUSTER_FOLDER={job}"):
        os.kill(pid, signal.SIGKILL)
    assert finish(first).code == 1
    assert re.search("nodes are fit.*rank 0.*signal 9", events(job, "failed")[0]), log_of(job)[-3000:]
    assert finish(start("train", "run", job), timeout=300).code == 0, log_of(job)[-3000:]
    assert events(job, "start")[1].endswith("from checkpoint iter_0000100")
    before, after = map(float, re.findall(r"iteration +110/.*lm loss: (\S+)", log_of(job)))
    first_loss = float(re.search(r"lm loss: (\S+)", log_of(job))[1])
    ended = status(job).run
    assert after == pytest.approx(before, rel=0.01)
    assert (ended["state"], ended["step"], ended["restarts"]) == ("finished", 400, 1)
    assert ended["loss"] < first_loss - 3
    print(f"loss {first_loss} to {ended['loss']}; step 110: {before}, {after}; checks: {events(job, 'check')}")


def losses_of(job):
    return [float(loss) for loss in re.findall(r"iteration +\d+/.*lm loss: (\S+)", log_of(job))]


@pytest.mark.parametrize("recipe", ["llama3-tiny", "moe-tiny"])
def test_fine_tuning_starts_from_the_weights_and_resumes_from_its_own_checkpoint(tmp_path, recipe):
    base, tuned = tmp_path / "base", tmp_path / "tuned"
    values = {"recovery.check_options": ["--level=quick"], "data.folder": tmp_path / "data", "batch.global": 8}
    values |= {"training.log_every": 1, "megatron.split": "100,0,0", "megatron.eval-iters": 0}
    plan(recipe, base, values | {"training.steps": 40})
    assert finish(start("train", "run", base), timeout=300).code == 0, log_of(base)[-3000:]
    values |= {"training.from_checkpoint": base / "checkpoints", "megatron.lr": 1e-4}
    for steps in (3, 6):
        plan(recipe, tuned, values | {"training.steps": steps})
        assert finish(start("train", "run", tuned), timeout=300).code == 0, log_of(tuned)[-3000:]
    assert re.findall(r"iteration +(\d+)/ .*lm loss", log_of(tuned)) == list("123456")
    print(f"{recipe}: loss {losses_of(base)[0]} to {losses_of(base)[-1]}; fine-tuned: {losses_of(tuned)}")
    assert losses_of(tuned)[0] < losses_of(base)[0] - 2


def used_gibibytes():
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return float(subprocess.check_output(query)) / 1024


# Each is of about a billion parameters, and keeps the rest of its recipe's architecture.
SMALL_LLAMA = {"model.layers": 8, "model.hidden": 2048, "model.sequence": 2048}
SMALL_LLAMA |= {"megatron.ffn-hidden-size": 8192}
SMALL_MOE = {"model.layers": 6, "model.sequence": 2048, "model.vocabulary": 50257, "megatron.num-experts": 32}
FEW_EXPERTS = {"model.layers": 4, "megatron.num-experts": 8, "megatron.moe-router-topk": 2}
FEW_EXPERTS |= {"megatron.moe-ffn-hidden-size": 4096}


@pytest.mark.parametrize(
    ("recipe", "micro", "shape"),
    [
        pytest.param("gpt3-125m", 4, {}, id="gpt3-125m"),
        pytest.param("gpt3-760m", 2, {}, id="gpt3-760m"),
        pytest.param("gpt3-1.3b", 2, {}, id="gpt3-1.3b"),
        pytest.param("llama3-8b", 2, SMALL_LLAMA, id="llama"),
        pytest.param("qwen3-30b-a3b", 2, SMALL_MOE, id="many-experts"),
        pytest.param("qwen3-30b-a3b", 4, SMALL_MOE | FEW_EXPERTS, id="few-experts"),
    ],
)
def test_the_estimate_of_memory_is_within_15_percent(tmp_path, recipe, micro, shape):
    values = {"training.kernels": "plain", "training.recompute": "none", "training.steps": 1000}
    values |= shape | {"batch.micro": micro, "batch.global": 2 * micro, "training.log_every": 1}
    values |= {"recovery.check_options": ["--level=quick"], "megatron.split": "100,0,0", "megatron.eval-iters": 0}
    job = tmp_path / "job"
    planned = plan(recipe, job, values)
    # The ranks of the previous test take a moment to give their memory back.
    wait_until(lambda: used_gibibytes() < 1)
    process = start("train", "run", job)
    peak, deadline = 0.0, time.monotonic() + 300
    while len(losses_of(job)) < 20 and process.poll() is None and time.monotonic() < deadline:
        peak = max(peak, used_gibibytes())
    process.terminate()
    finish(process)
    losses, estimate = losses_of(job), planned["memory_gib"]
    assert len(losses) >= 20, log_of(job)[-3000:]
    print(f"{recipe}: estimated {estimate}, measured {peak:.2f} GiB;", re.search("memory .MB.*", log_of(job))[0])
    print(f"{planned['parameters']:.0f} parameters; loss {losses[0]} to {losses[-1]}")
    assert int(re.search(r"number of parameters on .*: (\d+)", log_of(job))[1]) == planned["parameters"]
    assert losses[-1] < losses[0]
    assert estimate["total"] == pytest.approx(peak, rel=0.15)
