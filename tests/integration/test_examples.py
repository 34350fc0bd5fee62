"""Runs every example of the help and the manual: as nobody, with no network, no GPU and no other program."""

import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, REPOSITORY, helps

ALONE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "setpriv", "--reuid=65534"]
ALONE += ["--regid=65534", "--clear-groups", "timeout", "--signal=KILL", "3", "env", "-i", "PATH=/absent"]
# What it may find missing there. Anything else with exit code 2 is a mistake in the example.
ABSENT = "No such file|does not exist|there is no (file|dataset)|on the PATH|holds no (sys|job)|has no card"
ABSENT += "|did not check gpu|nothing is known of a node|has reached gpu017|which scheduler|/shared.*Permission denied"
ABSENT += "|the free space of"


def examples():
    texts = [text.partition("Examples:")[2] for _, text in helps()]
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]:
        texts += re.findall(r"^ *```sh\n(.*?)^ *```", page.read_text(), re.M | re.S)
        texts += re.findall(r"^\$ (.*)", page.read_text(), re.M)
    found = set()
    for line in "\n".join(texts).replace("\\\n", " ").splitlines():
        for command in re.findall(r"(?:^ *|[|&(] *|sudo |=\S+ )muster ((?:'[^']*'|[^|&)#>'])*)", line):
            found.add(tuple(shlex.split(command)))
    return sorted(found)


@pytest.fixture
def place():
    """Outside the checkout, which nobody may be unable to enter."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for program in (BUILD / "bin").glob("muster*"):
            shutil.copy(program, folder)
        files = folder / "files"
        shutil.copytree(REPOSITORY / "examples", files / "examples")
        (files / "suite.yaml").write_text(
            re.search(r"```yaml\n(.*?)```", (REPOSITORY / "docs/how-to/suites.md").read_text(), re.S)[1]
        )
        seeds = REPOSITORY / "tests/fuzz/seeds"
        for name, seed in {
            "dmesg.txt": "logs/kernel",
            "ibstat.txt": "gpu-reports/ibstat",
            "slurm-1234.out": "logs/megatron",
        }.items():
            shutil.copy(seeds / seed, files / name)
        yield folder


def run(place, arguments):
    own = Path(tempfile.mkdtemp(dir=place))
    shutil.copytree(place / "files", own, dirs_exist_ok=True)
    own.chmod(0o777)
    program = [*ALONE, f"HOME={own}", "MUSTER_IMDS_ENDPOINT=127.0.0.1:1", place / "muster"]
    seed = "topology/slurm" if arguments[0] == "topology" else "logs/kernel"
    options = {
        "cwd": own,
        "capture_output": True,
        "text": True,
        "input": (REPOSITORY / "tests/fuzz/seeds" / seed).read_text(),
    }
    if arguments[0] == "cluster" and arguments[1] != "init":
        subprocess.run([*program, "cluster", "init", "--on=aks"], check=True, **options)
    elif "--all" in arguments:
        subprocess.run([*program, "cluster", "init", "--on=metal"], check=True, **options)
    if arguments[0] in ("runs", "nodes"):
        subprocess.run([*program, "check", "--level=quick"], check=False, **options)
        arguments = ["last" if word == "7f3a" else word for word in arguments]
    return subprocess.run([*program, *arguments], check=False, **options)


def test_no_example_is_refused_for_its_own_words(place):
    commands = examples()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda arguments: run(place, arguments), commands))
    # A server runs until it is killed.
    wrong = [
        f"muster {shlex.join(arguments)}: {done.returncode} {done.stderr}"
        for arguments, done in zip(commands, results, strict=True)
        if done.returncode not in (0, 1, 3, 137, -9) and not (done.returncode == 2 and re.search(ABSENT, done.stderr))
    ]
    assert not wrong, "\n".join(wrong)
    assert sum(done.returncode == 0 for done in results) > 30
