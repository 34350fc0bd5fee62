"""Stored runs, and what a run learns from those before it."""

import json
import random
import sqlite3
import time
from contextlib import closing

import pytest
import yaml
from harness import finish, muster, start

XID = "NVRM: Xid (PCI:0000:1a:00): 74, NVLink error"


def listed(what, *arguments, key=None):
    return json.loads(muster("runs", what, *arguments, "--format", "json").out)[key or what]


def runs():
    return [run["id"] for run in listed("list", key="runs")]


def database(tmp_path):
    return closing(sqlite3.connect(tmp_path / "home/history.sqlite", isolation_level=None))


def test_a_stored_run_reads_back_whole(machine, gpus):
    gpus({"count": 2, "1.remap_pending": 1, "uuid": "x'); DROP TABLE runs; --"})
    machine.log(XID)
    live = machine.check("--duration", "3", level="deep")
    for name in ("last", live.run["id"], live.run["id"][-4:]):
        shown = muster("runs", "show", name, "--format", "json")
        assert (shown.code, shown.run) == (1, live.run)
    assert f"Details: muster runs show {live.run['id'][-4:]}" in muster("runs", "show").out
    assert "no run 'x' OR 1=1 --'" in muster("runs", "show", "x' OR 1=1 --").err


def test_diff(machine, gpus):
    fakes = gpus({"count": 2, "model": "X"})
    first = machine.check(level="standard").run["id"]
    fakes.set({"count": 2, "model": "X", "driver": "590.1", "0.tflops": 700, "1.uuid": "GPU-new", "1.sram": 1})
    machine.check(level="standard")
    assert {(c["component"], c["what"]) for c in listed("diff", first, "last", key="changes")} == {
        ("", "verdict"),
        ("", "gpu.driver.version"),
        ("gpu0", "gpu.gemm.bf16"),
        ("gpu1", "identity"),
        ("gpu1", "gpu.ecc"),
    }


def test_retention_and_prune(machine, tmp_path):
    (tmp_path / "muster.yaml").write_text("version: 1\nhistory: {max_runs: 3}\n")
    ids = [machine.check().run["id"] for _ in range(5)][::-1]
    assert runs() == ids[:3]
    assert "Add --yes" in muster("runs", "prune", "--keep", "0s").err
    assert runs() == ids[:3]
    muster("runs", "prune", "--keep", "0s", "--yes")
    assert runs() == ids[:1]
    with database(tmp_path) as connection:
        assert connection.execute("SELECT count(*) FROM nodes").fetchone() == (1,)


def test_many_writers_at_once(machine):
    results = [finish(process) for process in [start("check", "--root", machine.root) for _ in range(16)]]
    assert [result.err for result in results] == [""] * 16
    assert len(set(runs())) == 16


def test_whole_after_kill_9(machine, tmp_path):
    model = machine.check().run
    model["nodes"] = [model["nodes"][0] | {"name": f"n{i}"} for i in range(1500)]
    (tmp_path / "big.json").write_text(json.dumps(model))
    journal = tmp_path / "home/history.sqlite-journal"
    generator = random.Random(1)
    interrupted = 0
    for _ in range(6):
        process = start("judge", "big.json")
        while process.poll() is None and not journal.exists():
            time.sleep(0.001)
        time.sleep(generator.uniform(0, 0.02))
        process.kill()
        finish(process)
        interrupted += journal.exists()
        assert muster("runs", "list").code == 0
        machine.check()
    with database(tmp_path) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        partial = "SELECT id FROM runs WHERE nodes != (SELECT count(*) FROM nodes WHERE run = number)"
        assert connection.execute(partial).fetchall() == []
        assert interrupted > 0


@pytest.mark.parametrize("spoil", ["newer", "damaged", "a file"])
def test_a_history_that_cannot_be_used_is_left_alone_and_stops_no_check(machine, tmp_path, spoil):
    machine.check()
    file = tmp_path / "home/history.sqlite"
    if spoil == "newer":
        with database(tmp_path) as connection:
            connection.execute("PRAGMA user_version = 99")
    elif spoil == "damaged":
        file.write_bytes(b"rubbish" * 999)
    before = file.read_bytes()
    result = machine.check(env={"MUSTER_HOME": str(file)} if spoil == "a file" else {})
    assert result.code == 0, result.err
    assert "without the history" in result.err
    assert file.read_bytes() == before


def test_counters_are_judged_by_growth_within_a_boot(machine):
    machine.port("mlx5_0", files={"counters/link_downed": 40})
    assert machine.check().problems == []
    machine.write("sys/class/infiniband/mlx5_0/ports/1/counters", {"link_downed": 43})
    machine.check("--only", "net")
    for _ in range(2):
        assert "rose by 3" in machine.check().finding("ib.errors", status="fail")["message"]
    assert muster("nodes", "repaired", "node7", "--component", "mlx5_0", "--note", "new cable").code == 0
    assert machine.check().problems == []
    machine.write("sys/class/infiniband/mlx5_0/ports/1/counters", {"link_downed": 46})
    machine.write("proc/sys/kernel/random", {"boot_id": "boot-2"})
    assert machine.check().problems == []


def test_a_gpu_is_held_to_its_own_past_under_any_host_name(machine, gpus):
    fakes = gpus({"count": 1, "model": "X"})
    for _ in range(2):
        machine.check("--only", "gpu.gemm", level="standard")
    machine.write("proc/sys/kernel", {"hostname": "moved", "random/boot_id": "boot-2"})
    fakes.set({"count": 1, "model": "X", "tflops": 630})
    for _ in range(4):
        result = machine.check("--only", "gpu.gemm", level="standard")
        assert "16% below its own median of 2 earlier runs" in result.finding("gpu.gemm", status="fail")["message"]
    fakes.set({"count": 1, "model": "X", "tflops": 630, "uuid": "GPU-another"})
    assert machine.check("--only", "gpu.gemm", level="standard").code == 0


def test_a_logged_fault_outlasts_its_log_until_repaired(machine, gpus):
    gpus({"count": 2})
    machine.log(XID)
    assert machine.check().code == 1
    machine.write("dev", {"kmsg": "6,5000,99,-;usb 1-1: reset"})
    assert ("fail", "kernel.xid", "gpu0") in machine.check().problems
    muster("nodes", "repaired", "node7", "--component", "gpu1", "--note", "wrong one")
    assert machine.check().code == 1
    assert "no component 'gpu9'" in muster("nodes", "repaired", "node7", "--component", "gpu9", "--note", "x").err
    muster("nodes", "repaired", "node7", "--component", "gpu0", "--note", "reseated")
    for _ in range(2):
        assert "repaired: reseated" in machine.check().finding("kernel.xid", status="pass")["message"]
    machine.write("dev", {"kmsg": f"4,5001,99,-;{XID}"})
    assert machine.check().code == 1


def test_a_repair_holds_when_the_same_log_is_numbered_anew(machine, gpus):
    gpus({"count": 2})
    machine.log(XID)
    machine.check()
    muster("nodes", "repaired", "node7", "--note", "reseated")
    machine.log("usb 1-1: reset", XID)
    assert machine.check().code == 0
    machine.log("usb 1-1: reset", XID, XID)
    assert machine.check().code == 1


def test_repeat_offenders_are_ranked_by_incident(machine, gpus):
    fakes = gpus({"count": 2, "sram": 1})
    for _ in range(3):
        machine.check()
    fakes.set({"count": 2, "1.sram": 1})
    machine.write("proc/sys/kernel", {"hostname": "moved", "random/boot_id": "boot-2"})
    machine.check()
    assert [(o["identity"], o["incidents"], o["node"]) for o in listed("offenders")] == [
        ("GPU-local-1", 2, "moved"),
        ("GPU-local-0", 1, "node7"),
    ]


def test_a_known_good_run_becomes_a_profile(machine, gpus, tmp_path):
    fakes = gpus({"count": 2, "model": 'X: "y" #z'})
    machine.port("mlx5_0")
    machine.check(level="standard")
    assert muster("runs", "profile", "-o", "good.yaml").code == 0
    profile = yaml.safe_load((tmp_path / "good.yaml").read_text())
    assert (profile["description"], profile["gpu"]["count"]) == ('2 × X: "y" #z', 2)
    assert machine.check("--profile", "good.yaml", level="standard").problems == []
    fakes.set({"count": 2, "model": "X", "tflops": 500, "uuid": "GPU-other"})
    assert ("fail", "gpu.gemm", "gpu0") in machine.check("--profile", "good.yaml", level="standard").problems
    assert "not a known-good run" in muster("runs", "profile").err


def test_nothing_is_done_on_the_word_of_an_injected_run(machine, gpus):
    gpus({"count": 1})
    machine.check("--inject", "sm:3", level="standard")
    assert "injected on purpose" in muster("nodes", "drain", "--slurm", "--yes").err
    assert listed("offenders") == []
