"""muster.yaml, and host lists and files."""

import json
import re

import jsonschema
import pytest
import yaml
from harness import REPOSITORY, muster


def configure(tmp_path, **settings):
    (tmp_path / "muster.yaml").write_text(json.dumps({"version": 1} | settings))


def named(*arguments):
    result = muster("nodes", "list", *arguments, "--format", "json")
    return result.err if result.code else [node["name"] for node in json.loads(result.out)["nodes"]]


@pytest.mark.parametrize(
    ("hosts", "names"),
    [
        ("gpu[08-10],login", ["gpu08", "gpu09", "gpu10", "login"]),
        ("r[1-2]n[1,3].x", ["r1n1.x", "r1n3.x", "r2n1.x", "r2n3.x"]),
        ("n[1-9/4]", ["n1", "n5", "n9"]),
        ("n[1-4]!n2", ["n1", "n3", "n4"]),
        ("n[1-4]&n[3-9]", ["n3", "n4"]),
        ("n[1-3]^n[3-4]", ["n1", "n2", "n4"]),
        ("ada@a:2222 b", ["a", "b"]),
    ],
)
def test_host_lists(hosts, names):
    assert named("--hosts", hosts) == names


@pytest.mark.parametrize(
    ("hosts", "words"),
    [
        ("gpu[1-999999999]", "more than 100000 hosts"),
        ("a[1-9999]b[1-9999]c[1-9999]", "more than 100000 hosts"),
        ("gpu[3-1]", "bad range"),
        ("gpu[1-3", "bracket"),
        ("-oProxyCommand=x", "not a valid host or user name"),
        ("-l@host", "not a valid host or user name"),
        ("a;reboot", "not a valid host or user name"),
        ("$(id)", "not a valid host or user name"),
        ("n1!n1", "leaves no host"),
    ],
)
def test_bad_host_lists(hosts, words):
    assert words in named(f"--hosts={hosts}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "n01 slots=8\nn02 slots=8 max_slots=8 # spare\n\nn01 slots=8",
        "n01:8\nn02:8\n",
        "# pdsh\nn[01-02]\n",
        "; inventory\n[gpu]\nn[01:02] ansible_user=ada\n[all:children]\ngpu\n[gpu:vars]\nansible_port = 22\n",
    ],
)
def test_host_files(tmp_path, text, encoding):
    (tmp_path / "hosts").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert named("--hostfile", "hosts") == ["n01", "n02"]


@pytest.mark.parametrize(
    ("text", "words"),
    [("", "names no host"), ("n1\nOur GPU nodes\n", "hosts:2: "), ("[g]\nn1 ansible_host=-oX\n", "hosts:2: '-oX'")],
)
def test_bad_host_files(tmp_path, text, words):
    (tmp_path / "hosts").write_text(text)
    assert words in named("--hostfile", "hosts")


def test_all_means_the_files_cluster_and_flags_win(tmp_path):
    assert "--all needs a muster.yaml" in named("--all")
    configure(tmp_path, nodes={"hosts": "n[1-2]"})
    assert (named("--all"), named("--all", "--hosts", "m")) == (["n1", "n2"], ["m"])
    assert named() != ["n1", "n2"]
    (tmp_path / "muster.yaml").chmod(0o666)
    assert "anyone may write" in named("--all")


def test_a_file_whose_lines_end_in_bare_carriage_returns(tmp_path):
    (tmp_path / "muster.yaml").write_bytes(b"nodes:\r  hosts: n1\rversion: 1\r")
    assert named("--all") == ["n1"]


def test_every_mistake_in_the_file_is_listed(tmp_path):
    (tmp_path / "muster.yaml").write_text("version: 2\nnodes:\n  via: slrum\n  hots: a\nwaivers:\n- check: gpu.ecc\n")
    errors = named().splitlines()
    assert [int(line.split(":")[2]) for line in errors] == [1, 3, 4, 6, 6]
    assert "did you mean 'hosts'?" in errors[2]


def test_the_manuals_example_the_schema_and_the_reader_agree(tmp_path):
    (example,) = re.findall(
        r"```yaml\n(.*?)```", (REPOSITORY / "docs/reference/cluster-file.md").read_text(), re.DOTALL
    )
    schema = json.loads((REPOSITORY / "docs/muster.schema.json").read_text())
    document = json.loads(json.dumps(yaml.safe_load(example), default=str))
    jsonschema.validate(document, schema)
    for section in ("nodes", "drain", "history"):
        assert document[section].keys() == schema["properties"][section]["properties"].keys()
    (tmp_path / "muster.yaml").write_text(example)
    assert muster("runs", "prune").code == 0


@pytest.mark.parametrize(
    ("waiver", "code"),
    [
        ({}, 0),
        ({"nodes": "vm[1-3]"}, 1),
        ({"component": "gpu1"}, 1),
        ({"cause": "disabled"}, 1),
        ({"until": "2020-01-01"}, 1),
    ],
)
def test_waivers(machine, tmp_path, waiver, code):
    machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    configure(tmp_path, waivers=[{"check": "gpu.ecc", "reason": "ticket 12", "until": "2999-01-01"} | waiver])
    result = muster("check", "--root", machine.root, "--level", "quick", "--strict")
    assert (result.code, "waived until 2999-01-01 (ticket 12)" in result.out) == (code, code == 0)
    assert ("has expired" in result.err) == ("until" in waiver)


def test_a_waiver_holds_for_a_saved_run_too(machine, tmp_path):
    machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    saved = machine.check()
    configure(tmp_path, waivers=[{"check": "gpu.ecc", "reason": "ticket 12", "until": "2999-01-01"}])
    assert (saved.code, muster("judge", "-", stdin=saved.out).code) == (1, 0)


def test_only_a_whole_check_clears_a_nodes_listed_verdict(machine):
    def verdict():
        return muster("nodes", "list", "--hosts", "node7", "--format", "json").run["nodes"][0]["verdict"]

    machine.log("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.")
    assert (machine.check().code, machine.check("--only", "host").code, verdict()) == (1, 0, "fail")
    machine.write("proc/sys/kernel", {"random/boot_id": "boot-2"})
    machine.log()
    assert (machine.check().code, verdict()) == (0, "pass")


def test_a_drain_that_cannot_start_leaves_the_exit_code_of_the_fault(machine):
    machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    result = machine.check("--drain")
    assert result.code == 1, result.err
    assert "nothing was drained" in result.err


def test_a_sites_own_checks(machine, tmp_path):
    commands = {"good": "true", "bad": "echo no licence server; exit 2", "slow": "sleep 60", "typo": "no-such-command"}
    checks = [{"name": name, "run": run, "timeout": "2s"} for name, run in commands.items()]
    configure(tmp_path, checks=[*checks, {"name": "minor", "run": "false", "only_warns": True}])
    muster("allow")
    result = machine.check()
    expected = [("fail", "bad"), ("unknown", "slow"), ("unknown", "typo"), ("warn", "minor")]
    assert result.problems == [(status, "host.site", name) for status, name in expected]
    assert result.finding("host.site", "bad")["message"] == "no licence server"
    assert machine.check("--skip", "host.site").code == 0
