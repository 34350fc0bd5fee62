"""Usage, output, profiles, and the docs' account of them."""

import json
import os
import pty
import re

import pytest
from harness import REPOSITORY, helps, muster, start


def test_every_help_has_examples():
    found = dict(helps())
    assert {("check",), ("nodes", "drain"), ("bench", "collective")} <= set(found)
    assert [command for command, text in found.items() if not re.search(r"Examples:\n  .*muster ", text)] == []


def test_help_groups_the_options_and_wraps_them():
    text = muster("check", "--help").out
    groups = {heading: body for heading, _, body in (part.partition(":\n") for part in text.split("\n\n")) if body}
    assert list(groups) == ["What to do", "Where", "Output", "Examples"]
    assert "--level LEVEL" in groups["What to do"]
    assert "--hosts LIST" in groups["Where"]
    assert "-o,--output FILE" in groups["Output"]
    assert max(map(len, text.splitlines())) <= 100
    assert muster("help", "check").out == text


def test_help_prints_a_page_of_the_manual_unless_a_command_has_that_name():
    assert muster("help", "unknown").out == (REPOSITORY / "docs/how-to/unknown.md").read_text()
    assert "Usage: muster fabric" in muster("help", "fabric").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["chekc"], "did you mean 'check'?"),
        (["drain"], "did you mean `muster nodes drain`?"),
        (["drian", "--yes"], "did you mean `muster nodes drain`?"),
        (["list"], "`muster nodes list` or `muster runs list`?"),
        (["nodes", "reboot"], "did you mean `muster nodes repair --reboot`?"),
        (["nodes", "check"], "did you mean `muster check`?"),
        (["nodes", "zebra"], "choose from list, show, drain"),
        (["help", "drain"], "did you mean `muster nodes drain`?"),
        (["--slurm", "check"], "options go after the command"),
        (["check", "--level", "quick", "gpu01"], "such as 'gpu01'; name nodes with --hosts"),
        (["check", "slurm"], "did you mean '--slurm'?"),
        (["check", "--json"], "did you mean '--format json'?"),
        (["check", "--part=gpu"], "did you mean '--partition'?"),
        (["nodes", "drain", "-w", "n1"], "did you mean '--hosts'?"),
        (["nodes", "drain", "--dry-run"], "without --yes it only shows"),
        (["topology", "--topology", "x"], "did you mean '--from'?"),
        (["judge", "x", "--drain"], "an option of `muster check`, `muster burn`"),
        (["check", "--level"], "--level needs a value, as in --level LEVEL"),
        (["check", "--levle", "quick"], "did you mean '--level'?"),
        (["check", "--level", "quik"], "did you mean 'quick'?"),
        (["check", "--only", "gpus"], "did you mean 'gpu'?"),
        (["check", "--only", "gpu", "--skip", "gpu"], "no check to run"),
        (["check", "--profile", "nd-h100-v4"], "did you mean"),
        (["check", "--profile", "absent.yaml"], "absent.yaml: No such file"),
        (["check", "--format", "yaml"], "--format cannot be 'yaml'"),
        (["check", "--root", "/absent"], "holds no sys/"),
        (["check", "-o", "/absent/report"], "cannot write /absent/report"),
        (["check", "--duration", "1m"], "--level deep"),
        (["check", "--inject", "sm:x"], "sm:NUMBER"),
        (["burn", "--duration", "soon"], "like 30s, 15m or 2h"),
        (["judge"], "FILE is required"),
        (["judge", "."], "holds no file"),
        ([], "Usage"),
    ],
)
def test_bad_usage_says_how_to_mend_it(arguments, words):
    result = muster(*arguments)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_json_holds_the_contract(machine, tmp_path):
    machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    assert machine.check("-o", "run.json").out == ""
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["format"], run["verdict"], run["findings"]) == (1, "fail", [])
    assert re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", run["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", run["started"])
    (node,) = run["nodes"]
    assert all({"name", "component", "value", "unit", "kind", "time", "boot_id"} <= r.keys() for r in node["readings"])
    assert all({"check", "component", "status", "action", "message"} <= f.keys() for f in node["findings"])


def test_a_report_that_cannot_be_written_fails(machine):
    result = machine.check("-o", "/dev/full")
    assert result.code == 1, result.err
    assert "No space left" in result.err


@pytest.mark.parametrize(("env", "coloured"), [({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals(machine, env, coloured):
    ours, theirs = pty.openpty()
    start("check", "--root", machine.root, stdout=theirs, env=env | {"TERM": "xterm"}).communicate()
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in shown) == coloured
    assert "\x1b" not in muster("check", "--root", machine.root, env=env).out


def test_what_a_node_says_stays_text(machine):
    machine.write("proc/sys/kernel", {"hostname": b'\x1b[2J"\xff<b>'})
    assert machine.check().node["name"] == '?[2J"?<b>'
    assert "\x1b" not in muster("check", "--root", machine.root).out


def test_a_profiles_mistakes_are_listed_at_once_with_their_lines(machine):
    text = "extends: h100-smx\ngpu:\n  cuont: 8\n  ecc: perhaps\nhost:\n  cpus: many\n  cpus: 4\n"
    text += "expect:\n  - reading: gpu.gemm.bf16\n"
    errors = machine.check(*machine.profile(text)).err.splitlines()
    assert [int(line.split(":")[2]) for line in errors] == [1, 3, 4, 6, 7, 9, 9]
    assert "did you mean 'h100-sxm'?" in errors[0]
    assert "did you mean 'count'?" in errors[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_saved_on_windows(machine, tmp_path, encoding):
    (tmp_path / "p.yaml").write_bytes("host:\r\n  cpus: 128\r\n".encode(encoding))
    assert machine.check("--profile", "p.yaml").problems == [("fail", "host.cpu", "")]


def test_every_built_in_profile_loads_and_is_documented(machine):
    manual = (REPOSITORY / "docs/reference/profiles.md").read_text()
    for file in (REPOSITORY / "profiles").glob("*.yaml"):
        assert machine.check("--profile", file.stem).node["profile"] == file.stem
        assert f"`{file.stem}`" in manual


def test_the_manual_describes_exactly_the_checks_there_are():
    headers = "".join(path.read_text() for path in REPOSITORY.glob("src/model/*.hpp"))
    defined = re.findall(r'CheckId \w+ = "([a-z0-9.]+)"', headers)
    described = re.findall(
        r"^\| `([a-z]+\.[a-z0-9.]+)` \|", (REPOSITORY / "docs/reference/checks.md").read_text(), re.MULTILINE
    )
    # The checks between nodes have no rule of one node, and so no row in the table. topology.md has the cabling's.
    # Some of nvidia-smi's columns are named like them.
    sources = "".join(path.read_text() for path in REPOSITORY.glob("src/**/*.[ch]pp") if path.stem != "smi_columns")
    of_topology = {f"fabric.{name}" for name in ("cabling", "labels", "link", "switches")}
    defined += set(re.findall(r'"(fabric\.(?!js")[a-z]+)"', sources)) - of_topology
    assert len(defined) > 40
    assert sorted(described) == sorted(defined)
    assert set(described) <= set(re.findall(r"^\S+", muster("help", "checks").out, re.MULTILINE))
