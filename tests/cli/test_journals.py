"""What one history passes to another without a scheduler, the listings, and what `last` means."""

import shutil
import stat
from pathlib import Path

import pytest
from harness import BUILD, hosts_here, muster, wait_until
from watching import watching

XID = "NVRM: Xid (PCI:0000:1a:00): 74, NVLink error"


def listed(what, *arguments, env=None):
    result = muster("runs", what, *arguments, "--format", "json", env=env)
    return result.run["runs" if what == "list" else what]


def home_of(user):
    return {"MUSTER_HOME": str(Path(user).absolute()), "USER": user, "SUDO_USER": ""}


class Node:
    """A machine with a muster of its own, as the hook is, which operators reach over SSH."""

    def __init__(self, machine, folder):
        self.machine, self.ssh = machine, hosts_here(folder / "ssh")
        self.own = {"MUSTER_HOME": str(machine.root / "var/lib/muster")}
        self.journal = machine.root / "var/lib/muster/journal/latest"

    def hook(self):
        return self.machine.check(env=self.own)

    def visit(self, user):
        return self.machine.check("--hosts", "node7", env=self.ssh | home_of(user))

    def repair(self, user):
        return muster("nodes", "repaired", "--hosts", "node7", "--note", "reseated", env=self.ssh | home_of(user))


@pytest.fixture
def node(machine, tmp_path):
    return Node(machine, tmp_path)


def test_a_nodes_journal_carries_its_fault_out_and_a_repair_back(node):
    assert node.hook().code == 0
    assert not node.journal.exists()
    node.machine.log(XID)
    failed = node.hook()
    assert stat.S_IMODE(node.journal.stat().st_mode) == 0o644
    visit = node.visit("ada")
    assert not [reading for reading in visit.node["readings"] if reading["name"].startswith("journal")]
    assert [run["id"] for run in listed("list", env=home_of("ada"))] == [visit.run["id"], failed.run["id"]]
    assert [part["incidents"] for part in listed("offenders", env=home_of("ada"))] == [1]

    assert node.repair("ada").code == 0
    assert "repaired: reseated" in node.hook().finding("kernel.xid", status="pass")["message"]
    assert node.visit("bob").code == 0
    assert [(row["user"], row["action"]) for row in listed("actions", env=home_of("bob"))] == [("ada", "repair")]
    node.machine.log(XID, XID)
    assert node.hook().code == 1


def test_a_repair_that_arrives_late_does_not_clear_a_newer_rise(node):
    counters = "sys/class/infiniband/mlx5_0/ports/1/counters"
    node.machine.port("mlx5_0", files={"counters/link_downed": 40})
    node.hook()
    node.machine.write(counters, {"link_downed": 46})
    assert node.hook().code == 1
    assert "rose by 6" in node.visit("ada").finding("ib.errors", status="fail")["message"]
    node.repair("ada")
    held_back = node.journal.read_bytes()
    node.journal.unlink()
    assert node.hook().code == 1
    node.machine.write(counters, {"link_downed": 50})
    node.journal.write_bytes(held_back)
    assert "rose by 4" in node.hook().finding("ib.errors", status="fail")["message"]


def test_a_missing_gpu_fails_for_a_colleague_until_the_change_is_recorded(node, gpus):
    fakes = gpus({"count": 2})
    node.hook()
    fakes.set({"count": 1})
    next((node.machine.root / "sys/bus/pci/devices").glob("0000:2a*")).unlink()
    node.machine.write("proc/sys/kernel/random", {"boot_id": "boot-2"})
    assert node.hook().code == 1
    assert node.visit("ada").finding("gpu.count", status="fail")
    assert muster("nodes", "changed", "node7", "--note", "lent", env=node.ssh | home_of("ada")).code == 0
    assert node.hook().code == 0


def test_a_journal_that_anyone_may_write_or_that_is_damaged_is_left_out(node):
    node.machine.log(XID)
    node.hook()
    node.visit("ada")
    node.repair("ada")
    node.journal.parent.chmod(0o777)
    result = node.hook()
    assert result.problems == [("fail", "kernel.xid", "0000:1a:00.0")]
    assert "anyone may write" in result.err
    node.journal.parent.chmod(0o755)
    node.journal.write_bytes(node.journal.read_bytes()[:-40])
    result = node.hook()
    assert result.code == 1
    assert "the journal of node7 was not read: it is damaged" in result.err
    assert node.visit("bob").err == ""


def test_a_watch_tells_of_a_fault_and_learns_of_its_repair(node):
    node.machine.log(XID)
    with watching("--root", node.machine.root, env=node.own):
        wait_until(node.journal.exists)
        node.visit("ada")
        assert [row["action"] for row in listed("actions", env=home_of("ada"))] == ["raised"]
        assert node.repair("ada").code == 0
        wait_until(lambda: listed("actions", env=node.own)[0]["action"] == "cleared")


def test_a_shared_folder_needs_no_visit(machine, tmp_path):
    Path("muster.yaml").write_text(f"version: 1\nhistory: {{shared: {tmp_path}/shared}}\n")
    machine.log(XID)
    assert machine.check(env=home_of("ada")).code == 1
    assert muster("nodes", "list", "--hosts", "node7", "--format", "json", env=home_of("bob")).node["verdict"] == "fail"
    assert muster("nodes", "repaired", "node7", "--note", "reseated", env=home_of("bob")).code == 0
    assert machine.check(env=home_of("ada")).code == 0
    assert len(list(Path("shared").iterdir())) == 1
    assert muster("nodes", "list", "--hosts", "node7", "--format", "json", env=home_of("eve")).node["verdict"] == "pass"


def test_a_home_on_a_file_server_holds_journals_and_no_new_sqlite(machine, tmp_path):
    machine.log(XID)
    machine.check()
    before = Path("home/history.sqlite").read_bytes()
    nfs = {"LD_PRELOAD": str(BUILD / "fakes/libfile_server.so.1"), "FAKE_FILE_SERVER": str(tmp_path / "home")}
    moved = muster("nodes", "repaired", "node7", "--note", "reseated", env=nfs)
    local = Path(moved.err.split("continues in a copy, ")[1].strip()).parent
    try:
        assert Path("home/history.sqlite").read_bytes() == before
        assert machine.check(env=nfs).code == 0
        shutil.rmtree(local)
        Path("home/history.sqlite").unlink()
        assert [row["action"] for row in listed("actions", env=nfs)] == ["repair"]
        assert [part["incidents"] for part in listed("offenders", env=nfs)] == [1]
        assert not Path("home/history.sqlite").exists()
    finally:
        shutil.rmtree(local)


def test_last_is_the_last_run_that_the_command_can_act_on(machine):
    machine.log(XID)
    failed = machine.check().run["id"]
    machine.write("proc/sys/kernel", {"hostname": "other"})
    other = machine.check().run["id"]
    judged = muster("judge", "-", "--format", "json", stdin=f"[1.0] {XID}\n").run["id"]
    assert muster("runs", "show", "--format", "json").run["id"] == judged
    assert f"other-{other}" in muster("nodes", "report").out
    assert f"node7-{failed}" in muster("nodes", "report", "--hosts", "node7").out


def test_listings_are_narrowed_by_time_and_by_hosts(machine):
    machine.log(XID)
    machine.check()
    muster("nodes", "repaired", "node7", "--note", "reseated", env={"USER": "", "SUDO_USER": ""})
    assert not listed("actions")[0]["user"].isdigit()
    for what in ("list", "offenders", "actions"):
        assert len(listed(what, "--since", "1h", "--hosts", "node[1-9]")) == 1
        assert listed(what, "--hosts", "node8") == []
    assert listed("list", "--since", "0s") == listed("actions", "--since", "0s") == []
    assert len(listed("list", "--since", "2001-02-03")) == 1
    for bad, words in ("7", "needs a unit"), ("2999-01-01", "in the future"), ("last week", "such as 12h or 7d"):
        result = muster("runs", "list", "--since", bad)
        assert result.code == 2
        assert words in result.err
    nodes = muster("nodes", "list", "--hosts", "node[7-8]", "--since", "1d", "--format", "json")
    assert nodes.verdicts == {"node7": "fail"}


def test_the_text_lists_only_the_newest_runs():
    for _ in range(21):
        muster("judge", "-", stdin=f"[1.0] {XID}\n")
    result = muster("runs", "list")
    assert len(result.out.splitlines()) == 1 + 20
    assert "the newest 20 of 21" in result.err
    assert len(muster("runs", "list", "--since", "1d").out.splitlines()) == 1 + 21
