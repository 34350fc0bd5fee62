"""muster judge reads all of a file, whatever stands before its lines and in whatever order they come."""

import gzip
import json
import os
import random
from datetime import datetime, timedelta

import pytest
from harness import judge, muster
from test_collective_logs import log as nccl_log
from test_judge import DCGM3, IBSTAT, SAMPLES, SMI_TEXT

GPU = "0000:0b:00.0"
BOOT = "Linux version 6.8.0 (builder) #1 SMP"
LOADED = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  575.57.08"
XID = "NVRM: Xid (PCI:0000:0b:00): 119, pid=5, Timeout waiting for RPC from GSP!"
SOUND_SMI = SMI_TEXT.replace(": 2\n        Aggregate", ": 0\n        Aggregate")
SOUND_DMESG = f"[    0.000000] {BOOT}\n[    9.000000] {LOADED}\n"
FAULTY_DMESG = f"{SOUND_DMESG}[  700.000000] {XID}\n"


def checks_failed(result):
    return [check for status, check, _ in result.problems if status == "fail"]


def test_every_part_of_a_file_is_judged_in_any_order():
    parts = [SMI_TEXT, FAULTY_DMESG, IBSTAT, DCGM3 + "\n"]
    generator = random.Random(1)
    for _ in range(12):
        generator.shuffle(parts)
        result = judge("".join(parts))
        assert checks_failed(result) == ["gpu.dcgm", "gpu.ecc", "ib.ports", "kernel.xid"]
        assert result.node["name"] == "stdin"


def test_a_log_names_the_gpus_of_the_report_beside_it():
    assert judge(SOUND_SMI + FAULTY_DMESG).problems == [("fail", "kernel.xid", "gpu1")]
    assert judge(SOUND_SMI + f"{LOADED}\n{XID}\n").problems == [("fail", "kernel.xid", "gpu1")]
    assert judge(SOUND_SMI + SOUND_DMESG).run["verdict"] == "pass"


def test_a_report_is_found_after_megabytes_of_log():
    filler = "[   10.000000] eth0: a line that says nothing of note\n" * 50_000
    assert checks_failed(judge(SOUND_DMESG + filler + SMI_TEXT)) == ["gpu.ecc"]
    assert judge(SOUND_DMESG + filler + nccl_log(bus=450)).run["trials"]


def bug_report(dmesg):
    links = "".join(f"\t Link {number}: {{0}}\n" for number in range(12))
    listing = f"GPU 0: NVIDIA A100 (UUID: GPU-07)\n{links}GPU 1: NVIDIA A100 (UUID: GPU-0B)\n{links}"
    sections = [
        "Start of NVIDIA bug report log file.",
        f"journalctl -b -0:\nMar 05 09:00:09 node4 kernel: {LOADED}",
        f"journalctl -b -1:\nMar 04 09:00:09 node4 kernel: {LOADED}\nMar 04 12:00:00 node4 kernel: {XID}",
        f"dmesg:\n\n{dmesg}",
        f"*** /proc/version\n{BOOT}",
        "/usr/bin/lspci -xxx\n00: de 10 b0 20\n10: 00 00 00 fb",
        f"/usr/bin/nvidia-smi --query\n{SOUND_SMI}",
        "/usr/bin/nvidia-smi --query --unit\n\n======NVSMI LOG======\n\nDriver Version : 535.1\nAttached Units : 0",
        "/usr/bin/nvidia-smi nvlink --status\n" + listing.format("25 GB/s"),
        "/usr/bin/nvidia-smi nvlink --errorcounters\n" + listing.format("Replay Errors: 0"),
    ]
    return gzip.compress(f"\n{'_' * 44}\n\n".join(sections).encode() + b"\n")


def test_a_bug_report_is_one_node():
    assert judge(bug_report(SOUND_DMESG)).verdicts == {"node4": "pass"}
    assert judge(bug_report(FAULTY_DMESG)).problems == [("fail", "kernel.xid", "gpu1")]


def test_what_was_not_understood_is_said():
    text = SOUND_DMESG + "Filesystem  Size  Used\n/dev/md0    28T   3T\n"
    assert "2 lines not understood, from line 3: 'Filesystem" in muster("judge", "-", stdin=text).out
    assert judge(text).code == 0
    assert "not understood" not in muster("judge", "-", stdin="ada@node4:~$ dmesg\n" + SOUND_DMESG).out


@pytest.mark.parametrize(
    "text",
    [
        SOUND_DMESG + SMI_TEXT[: SMI_TEXT.rindex("    Temperature")],
        SOUND_DMESG + DCGM3[:-9],
        SOUND_DMESG + "| ERR!   41C    P0   ERR! / 400W |\n",
        SOUND_SMI + "dmesg: read kernel buffer failed: Operation not permitted\n",
    ],
)
def test_a_part_that_cannot_be_judged_is_no_pass(text):
    assert judge(text).problems == [("unknown", "host.file", "")]


def test_a_damaged_part_hides_no_fault():
    assert judge(SMI_TEXT[:400] + "\n" + FAULTY_DMESG).code == 1


def test_a_syslog_with_a_jobs_lines_is_judged_as_both():
    lines = [
        f"kernel: {LOADED}",
        "cloud-init[3]: ValueError: no concern of the job",
        "run.sh[8]: step 1/9 loss 3.1",
        "run.sh[8]: step 2/9 loss 3.0",
        f"kernel: {XID}",
        "run.sh[8]: RuntimeError: CUDA error: unspecified launch failure",
    ]
    result = judge("".join(f"Mar  3 08:00:0{i} node4 {line}\n" for i, line in enumerate(lines)))
    assert checks_failed(result) == ["kernel.xid", "train.error"]
    assert "line 6" in result.finding("train.error")["message"]


def test_a_jobs_log_with_a_report_and_a_dmesg():
    steps = "step 1/2 loss 3.1\nstep 2/2 loss 3.0\n"
    assert checks_failed(judge(SMI_TEXT + steps + FAULTY_DMESG)) == ["gpu.ecc", "kernel.xid"]
    assert checks_failed(judge(nccl_log(bus=450) + FAULTY_DMESG)) == ["kernel.xid"]


@pytest.mark.parametrize("head", ["Mar  3 08:00:00 node4 ", "[ 51.000000] node4 ", "Mar  3 08:00:00 "])
def test_a_system_log_without_the_kernel_shows_nothing(head):
    result = judge(f"{head}systemd[900]: Reached target Timers.\n{head}sshd[71]: Accepted publickey for ada\n")
    assert result.problems == [("unknown", "kernel.log", "")]


PREFIXES = {
    "pdsh": ("cn{}: ", "cn{}"),
    "srun": (" {}: ", "task{}"),
    "mpirun": ("[1,{}]<stdout>:", "task{}"),
    "kubectl": ("[pod/probe-{}/main] ", "probe-{}"),
    "kubectl with times": ("[pod/probe-{}/main] 2026-03-03T08:00:00.123456789Z ", "probe-{}"),
    "ray": ("\x1b[36m(Worker(w) pid=41, ip=192.0.2.{})\x1b[0m ", "192.0.2.{}"),
}


def labelled(prefix, text):
    return [f"{prefix}{line}\n" for line in text.splitlines()]


@pytest.mark.parametrize("launcher", PREFIXES)
@pytest.mark.parametrize("kind", SAMPLES)
def test_the_interleaved_output_of_two_machines_gives_two_nodes(kind, launcher):
    prefix, name = PREFIXES[launcher]
    text, problem = SAMPLES[kind]
    queues = [labelled(prefix.format(1), SOUND_SMI + SOUND_DMESG), labelled(prefix.format(2), text)]
    turns = [0] * len(queues[0]) + [1] * len(queues[1])
    random.Random(kind).shuffle(turns)
    result = judge("".join(queues[turn].pop(0) for turn in turns))
    assert result.verdicts == {name.format(1): "pass", name.format(2): "fail"}
    assert result.problems == [problem]


def test_hosts_that_gave_no_answer_are_unknown():
    lines = labelled("ash: ", SOUND_DMESG) + [
        "birch: dmesg: read kernel buffer failed: Operation not permitted\n",
        "cn3: ssh: connect to host cn3 port 22: No route to host\n",
        "pdsh@login: cn4: ssh exited with exit code 255\n",
    ]
    assert judge("".join(lines)).verdicts == {"ash": "pass", "birch": "unknown", "cn3": "unknown", "cn4": "unknown"}


def test_the_gathered_output_of_clush():
    rule = "-" * 15
    text = f"{rule}\ncn[1-2] (2)\n{rule}\n{SOUND_DMESG}{rule}\ncn3\n{rule}\n{FAULTY_DMESG}"
    assert judge(text).verdicts == {"cn1": "pass", "cn2": "pass", "cn3": "fail"}


def test_the_first_word_of_a_message_is_no_host():
    result = judge(f"{BOOT}\nnvme0n1: p1 p2\neth0: renamed from veth1\nmd0: detected capacity change\n{XID}\n")
    assert result.problems == [("fail", "kernel.xid", GPU)]
    assert result.run["nodes"] == []


@pytest.mark.parametrize("launcher", PREFIXES)
def test_a_jobs_output_under_a_prefix(launcher):
    prefix = PREFIXES[launcher][0].format(1)
    failed = 'step 1/9 loss 3.1\nstep 2/9 loss 3.0\nTraceback (most recent call last):\n  File "a.py"\nKeyError: 7\n'
    assert judge("".join(labelled(prefix, failed))).problems == [("fail", "train.error", "")]
    assert judge("".join(labelled(prefix, nccl_log(bus=450)))).run["trials"] == [
        trial | {"source": "stdin"} for trial in judge(nccl_log(bus=450)).run["trials"]
    ]


@pytest.mark.parametrize(
    ("head", "host"),
    [
        ("kernel: ", None),
        ("kernel: [ 12.500000] ", None),
        ("node4 kernel: ", "node4"),
        ("Mar  3 08:00:00 kernel: ", None),
        ("Mär 03 08:00:00 node4 kernel: ", "node4"),
        ("févr. 03 08:00:00 node4 kernel: ", "node4"),
        ("дек 03 08:00:00 node4 kernel: ", "node4"),
        ("11月 03 08:00:00 node4 kernel: ", "node4"),
        ("Ιουλ 03 08:00:00 node4 kernel: ", "node4"),
        ("[Di Okt  6 08:00:00 2026] ", None),
        ("[mar. déc.  1 08:00:00 2026] ", None),
        ("[二 12月  1 08:00:00 2026] ", None),
    ],
)
def test_bare_and_localised_heads(head, host):
    result = judge(f"{head}usb 1-1: new device\n{head}{XID}\n")
    assert result.problems == [("fail", "kernel.xid", GPU)]
    assert list(result.verdicts) == ([host] if host else [])
    assert judge(f"{head}usb 1-1: new device\n").run["verdict"] == "pass"


GERMAN = ["Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]
STAMPS = {
    "syslog": lambda time: f"{time:%b %d %H:%M:%S} node4 kernel:",
    "german": lambda time: f"{GERMAN[time.month - 1]} {time:%d %H:%M:%S} node4 kernel:",
    "iso": lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.000000+00:00 node4 kernel:",
    "dmesg -T": lambda time: f"[{time:%a %b %d %H:%M:%S %Y}]",
}


@pytest.mark.parametrize("stamp", STAMPS)
def test_the_order_of_a_logs_pieces_changes_no_finding(stamp):
    """The logs run over New Year, and are reversed, or rotated and joined in any order."""
    messages = [BOOT, LOADED, XID, "nfs: server a not responding, still trying", "nfs: server a OK", "usb 1-1: reset"]
    generator = random.Random(stamp)
    for _ in range(12):
        time = datetime(2025, 12, 29)
        lines = []
        for message in generator.choices(messages, k=12):
            time += timedelta(seconds=generator.randint(2, 86400))
            lines.append(f"{STAMPS[stamp](time)} {message}\n")
        pieces = [lines[:4], lines[4:8], lines[8:]]
        generator.shuffle(pieces)
        expected = judge("".join(lines)).findings
        assert judge("".join(reversed(lines))).findings == expected
        assert judge("".join(line for piece in pieces for line in piece)).findings == expected


def test_a_reversed_dmesg():
    assert judge("".join(reversed(FAULTY_DMESG.splitlines(keepends=True)))).code == 1
    assert judge(FAULTY_DMESG + SOUND_DMESG).problems == [("warn", "kernel.xid", GPU)]


def test_a_reversed_journal_with_boot_marks_and_lines_of_one_second():
    lines = [
        "Mar 03 08:00:00 node4 kernel: EXT4-fs (sda1): Remounting filesystem read-only",
        "-- Boot 5f1c --",
        "Mar 03 09:00:00 node4 kernel: usb 1-1: reset",
        f"Mar 03 09:00:09 node4 kernel: {LOADED}",
        f"Mar 03 09:00:09 node4 kernel: {XID}",
    ]
    expected = [("fail", "kernel.xid", GPU), ("warn", "kernel.storage", "sda1")]
    assert judge("\n".join(lines)).problems == expected
    assert judge("\n".join(reversed(lines))).problems == expected


def test_a_flood_keeps_its_order():
    def line(second, message):
        return f"{STAMPS['iso'](datetime(2026, 3, 3) + timedelta(seconds=second))} {message}\n"

    lines = [line(second, XID) for second in range(3000)] + [line(3000, LOADED)]
    assert judge("".join(lines)).code == 0
    assert judge("".join(reversed(lines))).code == 0
    lines.append(line(3001, XID))
    assert "3001 times" in judge("".join(lines)).finding("kernel.xid", status="fail")["message"]
    assert judge("".join(reversed(lines))).code == 1


def test_a_clock_that_was_set_back_clears_no_fault():
    stepped = [
        f"Mar 03 17:00:09 node4 kernel: {LOADED}",
        "Mar 03 17:00:10 node4 kernel: usb 1-1: reset",
        "Mar 03 09:00:20 node4 systemd-journald[3]: Time jumped backwards, rotating.",
        f"Mar 03 10:00:00 node4 kernel: {XID}",
    ]
    assert judge("\n".join(stepped)).code == 1
    summer_ends = [
        f"Oct 25 02:49:51 node4 kernel: [    0.000000] {BOOT}",
        f"Oct 25 02:50:00 node4 kernel: [    9.000000] {LOADED}",
        f"Oct 25 02:10:00 node4 kernel: [ 1209.000000] {XID}",
        "Oct 25 02:10:01 node4 kernel: [ 1210.000000] usb 1-1: reset",
    ]
    assert judge("\n".join(summer_ends)).code == 1


def test_a_quiet_log_may_skip_most_of_a_year():
    assert (
        judge(
            f"Jan 10 08:00:00 node4 kernel: {XID}\nSep 20 08:00:00 node4 kernel: {LOADED}\n"
            "Sep 20 08:00:01 node4 kernel: usb\n"
        ).code
        == 0
    )


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("node2.txt", b"", "unknown"),
        ("node2", b"\0" * 4096, "unknown"),
        ("node2.dat", random.Random(1).randbytes(4096), "unknown"),
        ("node2.txt", SMI_TEXT[:400].encode(), "unknown"),
        ("node2.json", b'{\n "DCGM Di', "unknown"),
        ("node2.gz", gzip.compress(FAULTY_DMESG.encode())[:-9], "unknown"),
        ("node2.xz", b"\xfd7zXZ\0....", "unknown"),
        ("node2.txt", b"bash: nvidia-smi: command not found\n", "unknown"),
        ("README", b"", "skip"),
        ("notes.txt", b"Collected on Tuesday.\n", "skip"),
        ("settings.json", b'{"colour": "red"}', "skip"),
        ("plot.png", b"\x89PNG\r\n\x1a\n" + bytes(100), "skip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_a_folder_that_cannot_be_judged(tmp_path, name, content, status):
    (folder := tmp_path / "reports").mkdir()
    (folder / "node1.txt").write_text(SOUND_SMI)
    (folder / name).write_bytes(content)
    result = muster("judge", folder, "--format", "json")
    assert result.finding("host.file")["status"] == status
    assert result.code == (3 if status == "unknown" else 0)


def test_a_link_in_a_folder_that_leads_nowhere(tmp_path):
    (folder := tmp_path / "reports").mkdir()
    (folder / "node1.txt").write_text(SOUND_SMI)
    os.symlink("gone", folder / "node2.txt")
    assert muster("judge", folder).code == 3


def dcgm_result(status, *warnings):
    result = {"entity_group": "GPU", "entity_id": 3, "status": status, "warnings": [{"warning": w} for w in warnings]}
    tests = [{"name": "memory", "results": [result]}]
    return json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": tests}]}})


@pytest.mark.parametrize(
    ("status", "warnings", "verdict"),
    [
        ("Pass", [], "pass"),
        ("Pass", ["Something new."], "warn"),
        ("Pass", ["Couldn't allocate at least 80.0% of GPU memory on GPU 3"], "unknown"),
        ("Fail", ["Couldn't allocate at least 80.0% of GPU memory on GPU 3"], "unknown"),
        ("Warn", ["GPU 3 had uncorrectable memory errors and row remapping failed."], "fail"),
        ("Warn", ["Detected XID 79 for GPU 3"], "fail"),
        ("Fail", ["Detected XID 13 for GPU 3 Please consult the documentation."], "pass"),
        ("Fail", ["Detected XID 13 for GPU 3", "Something new."], "fail"),
        ("Fail", ["Detected XID 13 for GPU 3. Something new."], "fail"),
        ("Fail", ["Detected XID 149 for GPU 3"], "fail"),
    ],
)
def test_the_text_of_a_dcgm_warning_decides(status, warnings, verdict):
    assert judge(dcgm_result(status, *warnings)).run["verdict"] == verdict


@pytest.mark.parametrize(("code", "status"), [(43, "pass"), (48, "fail")])
def test_the_incidents_of_a_dcgm_health_report(code, status):
    incident = {"value": "Failure", "overflow": ["Detected X", f"ID {code} for GPU 6"]}
    gpu = {"value": "Failure", "children": {"Errors": {"children": {"Driver": incident}}}}
    body = {"Overall Health": {"value": "Failure"}, "GPU": {"children": {"6": gpu}}}
    result = judge(json.dumps({"body": body}))
    assert result.run["verdict"] == status
    assert f"XID {code}" in result.finding("gpu.dcgm", "gpu6")["message"]


@pytest.mark.parametrize(
    ("answers", "edge", "code"),
    [("y-y-", "N/A", 0), ("y---y---", "N/A", 0), ("y-yy", "N/A", 3), ("y-", "N/A", 3), ("y-y-", 40, 3)],
)
def test_the_later_partitions_of_an_mi300_have_no_sensors(answers, edge, code):
    sensors = {"y": {"edge": edge, "hotspot": 47}, "-": {"edge": "N/A", "hotspot": "N/A"}}
    report = [{"gpu": i, "temperature": sensors[answer]} for i, answer in enumerate(answers)]
    assert judge(json.dumps(report)).code == code


def test_hosts_whose_names_differ_only_in_digits_are_told_apart_in_a_long_run_of_like_lines():
    lines = [f"Jan 10 08:00:{second:02} node1 kernel: usb 1-1: new device" for second in range(30)]
    lines.insert(20, "Jan 10 08:00:19 node2 kernel: usb 1-1: new device")
    lines.insert(26, f"Jan 10 08:00:24 node1 kernel: {XID}")
    assert judge("\n".join(lines) + "\n").verdicts == {"node1": "fail", "node2": "pass"}
