"""Multi-node NVLink in `muster check`: the fabric's health, agreement across a rack, and IMEX."""

import copy
import json
import os
from pathlib import Path

import pytest
from harness import capture, judge, shell_script

LIST = "10.0.0.1\n10.0.0.2\n10.0.0.3"
CHANNEL = "dev/nvidia-caps-imex-channels/channel0"
SNAPSHOT = """Connectivity Table Legend:
C - Connected - Ready for operation

Nodes:
Node #0   - 10.0.0.1      - READY                - Version: 580.1
Node #1   * 10.0.0.2 *    - READY                - Version: 580.1
Node #2   - 10.0.0.3      - READY                - Version: 580.1

 Nodes From\\To  0   1   2
       0        C   C   C
       1        {}
       2        C   C   C
Domain State: UP
"""


@pytest.fixture
def tray(machine, gpus):
    """A sound node of a rack."""
    machine.write("etc/nvidia-imex", {"nodes_config.cfg": LIST})
    machine.write("", {CHANNEL: "", "proc/2/comm": "kthreadd", "proc/80/comm": "nvidia-imex"})
    sound = {"count": 2, "cluster": 0xAB, "clique": 7, "fabric_health": 0x1AA, "chassis": "1820425190259"}
    fakes = gpus(sound)

    def check(settings=None):
        fakes.set(sound | (settings or {}))
        return machine.check("--only", "nvlink")

    return check


def causes(result):
    return [(f["status"], f["cause"]) for f in result.findings if f["status"] not in ("pass", "skip")]


def test_a_sound_node(tray):
    result = tray({"fabric_summary": 1})
    for check in "nvlink.health", "nvlink.domain", "nvlink.imex":
        assert result.finding(check, status="pass")
    assert result.code == 0


def test_a_machine_with_its_own_nvswitches_needs_no_imex(machine, gpus):
    gpus({"count": 1})
    machine.write("", {"etc/nvidia-imex/config.cfg": "", "proc/2/comm": "kthreadd"})
    result = machine.check("--only", "nvlink", "--strict")
    assert [result.finding(check)["status"] for check in ("nvlink.domain", "nvlink.imex")] == ["skip", "skip"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"1.fabric_health": 0x1A9}, ("fail", "degraded")),
        ({"1.fabric_health": 0x1A6}, ("unknown", "recovering")),
        ({"1.fabric_health": 0x19A}, ("fail", "unhealthy")),
        ({"1.fabric_health": 0x16A}, ("unknown", "recovering")),
        ({"1.fabric_health": 0x4AA}, ("fail", "misconfigured")),
        ({"1.fabric_summary": 2}, ("fail", "unhealthy")),
        ({"1.fabric_summary": 3}, ("fail", "degraded")),
        ({"1.clique": 8}, ("fail", "gpus-disagree")),
        ({"1.cluster": 0}, ("fail", "gpus-disagree")),
        ({"cluster": 0, "model": "NVIDIA GB200"}, ("fail", "no-domain")),
    ],
)
def test_what_the_driver_reports(tray, settings, expected):
    assert causes(tray(settings)) == [expected]


@pytest.mark.parametrize(
    ("removed", "added", "expected"),
    [
        ("proc/80/comm", {}, [("fail", "stopped")]),
        ("proc/80/comm", {"proc/90/comm": "slurmd"}, [("warn", "stopped")]),
        (
            "proc/80/comm",
            {"proc/90/comm": "slurmd", "etc/systemd/system/multi-user.target.wants/nvidia-imex.service": ""},
            [("fail", "stopped")],
        ),
        ("proc/80/comm", {"proc/90/comm": "kubelet"}, []),
        ("proc/80/comm", {"proc/2/comm": "bash"}, []),
        (CHANNEL, {}, [("fail", "no-channel")]),
        (CHANNEL, {"proc/90/comm": "slurmd"}, [("warn", "no-channel")]),
        ("proc/2/comm", {"etc/nvidia-imex/nodes_config.cfg": LIST + "\n10.0.0.1"}, [("fail", "list-repeats")]),
    ],
)
def test_imex(machine, tray, removed, added, expected):
    (machine.root / removed).unlink()
    machine.write("", added)
    result = tray()
    assert causes(result) == expected
    assert "pass" not in {f["status"] for f in result.findings if f["check"] == "nvlink.imex"}


@pytest.mark.parametrize(("major", "expected"), [(1, []), (234, [("fail", "no-channel")])])
def test_a_channel_must_have_the_drivers_major_number(machine, tray, major, expected):
    (machine.root / CHANNEL).unlink()
    (machine.root / CHANNEL).symlink_to("/dev/null")
    machine.write("proc", {"devices": f"Character devices:\n  5 tty\n{major} nvidia-caps-imex-channels\n9 x"})
    assert causes(tray()) == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("C   C   C", []),
        ("C   C   I", [("warn", "peers-apart")]),
        ("!V!  C  !V!", [("fail", "isolated")]),
        ("N   C   I", [("unknown", "isolated")]),
        ("C", [("unknown", "failed")]),
    ],
)
def test_imex_connections(machine, tray, tmp_path, row, expected):
    machine.write("proc/sys/kernel", {"random/boot_id": Path("/proc/sys/kernel/random/boot_id").read_text()})
    machine.write("etc/nvidia-imex", {"config.cfg": "# IMEX_CMD_ENABLED=0\nIMEX_CMD_ENABLED=1"})
    shell_script(tmp_path / "nvidia-imex-ctl", f"cat <<'END'\n{SNAPSHOT.format(row)}END")
    machine.env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    assert causes(tray()) == expected


def together(*results):
    """Judges single nodes' runs as one fleet."""
    run = results[0].run | {"nodes": [copy.deepcopy(r.node) | {"name": f"n{i}"} for i, r in enumerate(results)]}
    return judge(json.dumps(run))


@pytest.mark.parametrize(
    ("odd", "cause"),
    [({"cluster": 0xCD}, "other-cluster"), ({"clique": 8}, "other-clique"), ({"cluster": 0}, "no-domain")],
)
def test_only_the_odd_node_of_a_rack_is_blamed(tray, odd, cause):
    sound, stray = tray(), tray(odd)
    result = together(sound, stray, sound)
    assert (list(result.verdicts.values()), causes(result)) == (["pass", "fail", "pass"], [("fail", cause)])


def test_two_that_disagree_are_both_unknown(tray):
    assert set(together(tray(), tray({"cluster": 0xCD})).verdicts.values()) == {"unknown"}


def test_other_racks_partitions_and_lists(machine, tray):
    first = tray()
    machine.write("etc/nvidia-imex", {"nodes_config.cfg": "10.0.0.1\n10.0.0.2"})
    assert causes(together(first, first, tray())) == [("fail", "list-differs")]
    machine.write("etc/nvidia-imex", {"nodes_config.cfg": "10.0.1.1\n10.0.1.2"})
    assert causes(together(first, first, tray({"cluster": 0xCD, "chassis": "77"}))) == []
    assert causes(together(first, first, tray({"clique": 8}))) == [("warn", "other-clique")]


def test_a_report_of_nvidia_smi_meets_the_same_rules():
    report = capture("nvidia-smi-xml/h100x8-570.xml").read_text().replace("<clusterUuid>00", "<clusterUuid>ab")
    report = report.replace("<bandwidth>N/A", "<bandwidth>Degraded", 1).replace("<bandwidth>N/A", "<bandwidth>Full")
    report = report.replace("<persistence_mode>Disabled", "<persistence_mode>Enabled")
    result = judge(report.replace("<cliqueId>0", "<cliqueId>5", 1))
    assert result.problems == [("fail", "nvlink.domain", "gpu0"), ("fail", "nvlink.health", "gpu0")]
