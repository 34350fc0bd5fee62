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


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["chekc"], "did you mean 'check'?"),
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
    defined = re.findall(r'CheckId \w+ = "([a-z0-9.]+)"', (REPOSITORY / "src/model/check_ids.hpp").read_text())
    described = re.findall(
        r"^\| `([a-z]+\.[a-z0-9.]+)` \|", (REPOSITORY / "docs/reference/checks.md").read_text(), re.MULTILINE
    )
    # The checks between nodes have no rule of one node, and so no row in the table. topology.md has the cabling's.
    sources = "".join(path.read_text() for path in REPOSITORY.glob("src/**/*.[ch]pp"))
    of_topology = {f"fabric.{name}" for name in ("cabling", "labels", "link", "switches")}
    defined += set(re.findall(r'"(fabric\.(?!js")[a-z]+)"', sources)) - of_topology
    assert len(defined) > 40
    assert sorted(described) == sorted(defined)


def test_the_manuals_links_lead_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (page, anchor)
