"""What release 0.1.0 stored still opens, and its flags are still there."""

import gzip
import json
import re
from pathlib import Path

import pytest
from harness import REPOSITORY, helps, muster
from test_journals import listed

RELEASED = REPOSITORY.parent / "shared/released"
needs_samples = pytest.mark.skipif(not RELEASED.exists(), reason="the samples of release 0.1.0 are not here")


def unpack(name, to):
    Path(to).write_bytes(gzip.decompress((RELEASED / f"{name}.gz").read_bytes()))


def readings_of(run):
    return {node["name"]: sorted(map(str, map(sorted, map(dict.items, node["readings"])))) for node in run["nodes"]}


@needs_samples
def test_its_history_opens_whole_with_its_incidents():
    Path("home").mkdir()
    unpack("history.sqlite", "home/history.sqlite")
    for what, key in ("list", "runs"), ("actions", "actions"):
        assert listed(what) == json.loads((RELEASED / f"runs-{what}.json").read_text())[key]
    offenders = {(part["node"], part["component"]): part["incidents"] for part in listed("offenders")}
    assert offenders == {("gpu02", "gpu3"): 2, ("gpu01", "mlx5_2"): 1, ("gpu03", "gpu5"): 1}

    unpack("run.json", "run.json")
    saved = json.loads(Path("run.json").read_text())
    stored = muster("runs", "show", saved["id"], "--format=json").run
    assert stored["verdict"] == saved["verdict"]
    assert readings_of(stored) == readings_of(saved)


@needs_samples
def test_its_saved_run_is_judged_with_its_cluster_file_and_profile():
    unpack("run.json", "run.json")
    saved = json.loads(Path("run.json").read_text())
    files = ["--config", RELEASED / "muster.yaml", "--profile", RELEASED / "profile.yaml"]
    judged = muster("judge", "run.json", *files, "--format=json").run
    assert judged["verdict"] == saved["verdict"]
    assert readings_of(judged) == readings_of(saved)


@needs_samples
def test_each_of_its_flags_is_still_offered():
    offered = {" ".join(command): set(re.findall(r"(?<![\w-])--?\w[\w-]*", text)) for command, text in helps()}
    for line in (RELEASED / "commands.txt").read_text().splitlines():
        command, _, flags = line.partition(":")
        assert set(flags.split()) <= offered[command], command


@pytest.mark.parametrize(("typical", "verdict"), [(750, "pass"), (900, "fail")])
def test_a_profile_with_its_timing_of_the_gemm_still_applies(machine, gpus, typical, verdict):
    gpus({"count": 1})
    expected = {"reading": "gpu.gemm.bf16", "method": "wgmma/whole-8192/1s+1s", "typical": typical}
    Path("profile.yaml").write_text(json.dumps({"expect": [expected]}))
    result = machine.check("--only=gpu.gemm,host.profile", "--profile=profile.yaml", level="standard")
    assert result.run["verdict"] == verdict, result.out
