"""Training jobs for tests: a fake program, and reading a job's folder."""

import datetime
import json
import re
import socket
import sys

import pytest
from harness import BUILD, REPOSITORY, muster

# A program that trains on nothing; see its first lines.
TRAINER = ["sh", str(REPOSITORY / "tests/fakes/trainer.sh")]
LOCKSTEP_TRAINER = [sys.executable, str(REPOSITORY / "tests/fakes/lockstep_trainer.py")]
# A plan that is written compares its checkpoints with the disk, which a test never fills.
ROOMY = "--set=training.disk_space=1PiB"
AWKWARD = "a b'c\"d $HOME `id` $(id) ${x} \\n #e %j é"
BEGAN = datetime.datetime.now(datetime.timezone.utc)


def frameworks_python():
    if not (BUILD / "tools/frameworks/installed").exists():
        pytest.skip("the frameworks are not installed; `make test-frameworks` does that")
    return BUILD / "tools/frameworks/bin/python"


def write_corpus(folder):
    """This project's own manual and code, as JSON Lines."""
    files = sorted([*REPOSITORY.glob("docs/*/*.md"), *REPOSITORY.glob("src/**/*.[ch]pp")])
    (folder / "corpus.jsonl").write_text("".join(json.dumps({"text": file.read_text()}) + "\n" for file in files))
    return folder / "corpus.jsonl"


def settings(values):
    """Options for `muster train`, from a dictionary."""
    texts = {key: json.dumps(value) if isinstance(value, list) else value for key, value in values.items()}
    return [f"--set={key}={text}" for key, text in texts.items()]


def checking(machine):
    """Has a job's checks look at a made-up machine."""
    return {"recovery.check_options": ["--root", str(machine.root), "--level=quick"]}


def lockstep(folder, at_step_6):
    """Gives LOCKSTEP_TRAINER its fault. Returns the settings that it needs, and that make its diagnosis prompt."""
    (folder / "at-6").write_text(at_step_6)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return {"env.NCCL_RAS_ADDR": f"127.0.0.1:{probe.getsockname()[1]}", "recovery.diagnose_after": "1s"}


def log_of(folder):
    file = folder / "train.log"
    return file.read_text() if file.exists() else ""


def events(folder, kind=r"\w+"):
    return re.findall(rf"^\S+ muster: \[{kind}\] (.*)$", log_of(folder), re.MULTILINE)


def status(folder, **options):
    return muster("train", "status", folder, "--format=json", **options)


def log_time(seconds=0):
    """As a job prints it: that long after the tests began, and without a zone."""
    return (BEGAN + datetime.timedelta(seconds=seconds)).strftime("%Y-%m-%d %H:%M:%S")


def megatron_line(step, total=100, loss=5.0, milliseconds=1000.0, nans=0, time=None):
    time = time or log_time()
    return (
        f" [{time}] iteration {step:8d}/{total:8d} | consumed samples: {step * 512:12d} |"
        f" elapsed time per iteration (ms): {milliseconds:.1f} | learning rate: 1.395349E-06 |"
        f" global batch size:   512 | lm loss: {loss:.6E} | loss scale: 1.0 | grad norm: 2.345 |"
        f" number of skipped iterations:   0 | number of nan iterations: {nans:3d} |\n"
    )
