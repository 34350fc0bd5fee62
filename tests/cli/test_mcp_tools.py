"""The tools that need no server: files, what a read-only server refuses, limits, and muster's own."""

import base64
import json
import os
import random
import re
import shlex

import pytest
from harness import REPOSITORY, processes_with, shell_script, wait_until
from mcp_clients import Bare, muster_on, waiting_command

LINES = [f"line {number}" for number in range(100)]
# In two parts, so that no scanner takes this file for a key.
KEY = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n-----END OPENSSH PRIVATE" + " KEY-----\n"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/job.out").write_text("\n".join(LINES) + "\n")
    return tmp_path / "logs"


@pytest.fixture
def read(root):
    with Bare("--file-root", root) as client:
        yield lambda name="job.out", **more: client("read_file_content", path=str(root / name), **more)


@pytest.fixture
def echoing(tmp_path):
    """An environment in which Slurm's programs print their arguments, and ssh runs its command here."""
    for name in ["sacct", "squeue", "sinfo", "scontrol", "sreport", "sbatch", "scancel", "systemctl", "journalctl"]:
        shell_script(tmp_path / "bin" / name, 'printf "%s\\0" "$@"')
    shell_script(tmp_path / "bin/ssh", "exec sh")
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def test_peek_search_and_count_have_azures_shapes(read, root):
    common = {"success": True, "path": str(root / "job.out"), "truncated": False}
    assert read() == common | {
        "action": "peek",
        "start_line": 0,
        "end_line": None,
        "lines": LINES[:10],
        "truncated": True,
    }
    assert read(action="count") == common | {"action": "count", "count": 100, "mode": "lines"}
    assert read(action="count", count_mode="bytes")["count"] == 790
    lines = ["7-line 6", "8:line 7", "--", "77-line 76", "78:line 77"]
    found = read(action="search", pattern=" 7+$", lines_before="1", end_line=None)
    assert found == common | {"action": "search", "pattern": " 7+$", "lines": lines}
    assert read(action="search", pattern="--version")["lines"] == []
    assert read(action="search", pattern="(")["error"].startswith("Command error: grep")
    assert read(action="search")["error"].startswith("Pattern required")
    assert read(action="tail")["error"].startswith("Unknown action: tail")
    assert read("absent")["error"].startswith("File not found:")


def test_peek_slices_as_python_does(read):
    generator = random.Random(8)
    for _ in range(25):
        start, limit = generator.randrange(-120, 120), generator.randrange(60)
        end = generator.choice([None, generator.randrange(120)])
        wanted = LINES[start : None if start < 0 else end]
        result = read(start_line=start, end_line=end, limit_lines=limit)
        assert (result["lines"], result["truncated"]) == (wanted[:limit], len(wanted) > limit)


def test_odd_files_and_names_are_read(read, root):
    name = "-a 'b' $(touch made) *\n.out"
    (root / name).write_bytes(b"\xef\xbb\xbfone\r\n[stderr]\r\n\xff\0\n\nlast")
    assert read(name)["lines"] == ["one", "[stderr]", "\ufffd\0", "", "last"]
    assert read(name, action="search", pattern="las")["lines"] == ["5:last"]
    assert not (root.parent / "made").exists()


def test_files_outside_the_roots_are_refused_whether_or_not_they_exist(read, root):
    for folder in "other", "logs2":
        (root.parent / folder).mkdir()
        (root.parent / folder / "file").write_text("private\n")
    (root / "link").symlink_to("../other/file")
    (root / "folder").symlink_to("../other")
    (root / "inside").symlink_to("job.out")
    os.mkfifo(root / "pipe")
    for name in "link", "folder/file", "folder/absent", "../other/file", "../logs2/file", "folder/../other/file":
        for action in "peek", "search", "count":
            assert "outside the folders" in read(name, action=action, pattern=".")["error"]
    assert "not a regular file" in read("pipe")["error"]
    assert read("inside")["lines"] == LINES[:10]


def test_the_default_root_is_the_home(root):
    with Bare(env={"HOME": str(root)}) as client:
        assert client("read_file_content", path="~/job.out")["lines"] == LINES[:10]
        assert "outside" in client("read_file_content", path="~/../home")["error"]


def test_keys_are_never_returned(read, root):
    (root / ".aws").mkdir()
    files = dict.fromkeys([".aws/config", ".netrc", "munge.key", "ID_RSA", "server.pem", "hf_token"], "s3cret\n")
    files["notes.txt"] = "text\n" * 50_000 + KEY
    files |= {f"secret{pad}.yaml": base64.b64encode((" " * pad + KEY).encode()).decode() for pad in range(3)}
    for name, content in files.items():
        (root / name).write_text(content)
    (root / "innocent").symlink_to("munge.key")
    for name in [*files, "innocent"]:
        for result in read(name, start_line=-2), read(name, action="search", pattern="."):
            assert result["error"].startswith("Refused"), name


def test_tokens_in_a_log_are_masked(read, root):
    secret = "Zx9" * 12
    shown = ["tokenizer eos_token: </s>", "loss_per_token=0.123456789012345678 hf_hub_download_with_retries()"]
    hidden = ["export HF_TOKEN={}", "login hf_{}", '{{"password": "{} b"}}', "https://a/b?sig={}&se=1", "--api-key {}"]
    hidden += ["Authorization: Bearer {}", "AccountName=a;AccountKey={};", "git clone https://ada:{}@host/a"]
    (root / "env.out").write_text("\n".join(shown + [line.format(secret) for line in hidden]))
    masked = [line.replace("hf_{}", "{}").replace("{} b", "{}").format("[redacted]") for line in hidden]
    assert read("env.out")["lines"] == shown + masked
    (root / "key").write_text(KEY)
    with Bare("--allow-commands") as client:
        assert client("run_command", command="cat logs/key; echo end")["stdout"] == "[redacted]\n" * 3 + "end\n"


LOOKING = """sacct -Xn -j 7 --format=JobID,State -S now-1day
squeue -u ada -o %i --me
sinfo -N --Format NodeList
scontrol -o SHOW node=n1
scontrol show part
scontrol ping
sreport -t percent cluster Utilization
systemctl -p restart show ssh
systemctl --type service
journalctl -b -1 -n 5 -kp err --since -1h"""
CHANGING = """sbatch job.sh
scancel 7
scontrol update NodeName=n1 State=DRAIN
scontrol -M show shutdown
scontrol -d -- reconfigure
scontrol sh job
scontrol write config
scontrol token
scontrol show hostlist /etc/passwd
scontrol show bbstat
sacct -cf/etc/passwd
sacct --fil=/etc/passwd
squeue -i1
systemctl restart ssh
systemctl -p status restart ssh
systemctl -qp status restart ssh
systemctl --property status stop ssh
systemctl --property= stop status
systemctl -p '' stop status
systemctl -H other status
journalctl --vacuum-time=1s
journalctl --rot
journalctl -n --rotate
journalctl --boot --flush
journalctl --cursor-file=made
journalctl --file /etc/passwd
journalctl -D/root"""


def run_line(client, line):
    name, *args = shlex.split(line)
    if name.endswith("ctl"):
        return client(name, hosts=["127.0.0.1"], args=args)
    return client("slurm", command=name, args=args)


def test_read_only_tools_cannot_be_talked_into_writing(echoing):
    with Bare(env=echoing) as client, Bare("--allow-changes", env=echoing) as allowed:
        for line in LOOKING.splitlines():
            assert run_line(client, line)["success"], line
        for line in CHANGING.splitlines():
            result = run_line(client, line)
            assert result["success"] is False, line
            assert result["raw_output"] == "", line
            assert "--allow-changes" in result["error"]
        assert all(run_line(allowed, line)["success"] for line in ("scancel 7", "systemctl restart ssh"))
        assert "Allowed: sacct, sbatch" in allowed("slurm", command="sh")["error"]


def test_sacct_gets_an_end_only_for_a_state(echoing):
    with Bare(env=echoing) as client:
        for line, added in ("sacct -s F", True), ("sacct --state=F -E now", False), ("sacct -S today", False):
            assert run_line(client, line)["command"] == line + " --endtime=now" * added


@pytest.mark.parametrize("where", [[], ["--login", "127.0.0.1"]], ids=["local", "remote"])
def test_arguments_arrive_as_they_were_given(echoing, where):
    generator = random.Random(8)
    pieces = [*"'\"\\$`;&|<>*?~!#(){} \t=é", "$(touch made)", "''"]
    args = ["".join(generator.choices(pieces, k=generator.randrange(8))) for _ in range(300)]
    with Bare("--allow-changes", *where, env=echoing) as client:
        assert client("slurm", command="sbatch", args=[*args, "a\nb"])["raw_output"].split("\0") == [*args, "a\nb", ""]
        (host,) = client("systemctl", hosts=["127.0.0.1"], args=["x", *args, "x"])["hosts"]
        assert host["lines"] == ["\0".join(["x", *args, "x"])]
    assert not os.path.exists("made")


def test_bad_arguments_are_explained(echoing):
    with Bare(env=echoing) as client:
        for name, arguments, words in [
            ("systemctl", {}, "'hosts' is required"),
            ("systemctl", {"hosts": []}, "must not be empty"),
            ("systemctl", {"hosts": "n1"}, "a list of strings"),
            ("systemctl", {"hosts": ["-oProxyCommand=x"]}, "not a valid host"),
            ("systemctl", {"hosts": ["n1;id"]}, "not a valid host"),
            ("systemctl", {"hosts": ["n1 n2"]}, "invalid host name"),
            ("systemctl", {"hosts": ["n[1-5000]"]}, "at most 4096"),
            ("systemctl", {"hosts": ["n1"], "args": ["a\nb"]}, "newline"),
            ("slurm", {"command": "sinfo", "arg": []}, "did you mean 'args'"),
            ("slurm", {"command": "sinfo", "args": ["\0"]}, "without NUL"),
            ("read_file_content", {"path": "a", "limit_lines": -1}, "a whole number from 0"),
            ("get_run", {"run": "--output=made"}, "must be a name"),
            ("get_run", {"run": "7f3a"}, "no run '7f3a'"),
            ("get_history", {"view": "prune"}, "one of runs"),
            ("check_nodes", {"level": "deep"}, "no argument 'level'"),
            ("check_nodes", {"only": ["gpus"]}, "did you mean 'gpu'"),
            ("explain_finding", {"check": "gpu.ec"}, "did you mean 'gpu.ecc'"),
        ]:
            assert words in client.failure(name, **arguments)


def test_results_are_bounded_and_say_so(root, echoing):
    (root / "wide.out").write_text('é"\1' * 1_000_000)
    (root / "long.out").write_text("a line\n" * 100_000)
    with Bare("--file-root", root, "--max-output", 4096, "--allow-commands", env=echoing) as client:
        results = [client("read_file_content", path=str(root / n), limit_lines=10**6) for n in ("wide.out", "long.out")]
        results.append(client("run_command", command="seq 2000000; seq 9999 >&2; touch finished"))
        results.append(client("systemctl", hosts=["127.0.0.[1-60]"], args=["status", "x" * 900]))
    for result in results:
        assert result["truncated"] and result["cut"]
        assert 2000 < len(json.dumps(result, separators=",:", ensure_ascii=False).encode()) <= 4096
    assert set(results[1]["lines"]) == {"a line"}
    assert results[2]["success"] and (root.parent / "finished").exists()
    assert results[3]["summary"]["queried"] == 60


def test_a_command_is_stopped_at_the_time_limit(tmp_path):
    command, mark = waiting_command(tmp_path)
    with Bare("--allow-commands", "--timeout", "1s") as client:
        result = client("run_command", command=command)
    assert result["success"] is False
    assert result["exit_code"] is None
    assert result["truncated"] is True
    assert result["error"].startswith("stopped after 1")
    wait_until(lambda: not processes_with(mark))


def test_check_explain_and_history(machine, gpus):
    fakes = gpus({"count": 2})
    with Bare(*muster_on(machine), "--allow-load", env=machine.env) as client:
        first = client("check_nodes")
        assert (first["verdict"], first["findings"], first["nodes"]["pass"]["count"]) == ("pass", [], 1)
        fakes.set({"count": 2, "1.remap_pending": 1})
        second = client("check_nodes")
        (finding,) = second["findings"]
        assert (second["verdict"], finding["check"], finding["component"]) == ("fail", "gpu.remap", "gpu1")
        assert client("get_run") == second
        assert fakes.contexts() == []

        explained = client("explain_finding", check="gpu.remap", node=finding["node"], component="gpu1")
        assert (explained["findings"], explained["remedy"]) == ([finding], "Reset if pending, or else replace")
        assert any("pending" in r["name"] and r["value"] and r["component"] == "gpu1" for r in explained["readings"])
        assert "| 79 (off the bus)" in client("explain_finding", check="kernel.xid")["background"]
        assert "did not check n9" in client.failure("explain_finding", check="gpu.remap", node="n9")

        runs = client("get_history", limit=1)
        assert runs["count"] == 2
        assert runs["truncated"] is True
        assert runs["rows"][0]["id"] == second["run"]
        assert client("get_history", view="offenders")["rows"][0]["component"] == "gpu1"
        assert "gpu1" in {
            row["component"] for row in client("get_history", view="changes", earlier=first["run"])["rows"]
        }
        assert client("list_nodes")["count"] == 1
        assert client("show_node", node=finding["node"])["incidents"][0]["component"] == "gpu1"
        assert client("get_report", since="1d")["faulty"][0]["check"] == "gpu.remap"

        fakes.set({"count": 2})
        assert client("test_nodes", only=["gpu.gemm"])["verdict"] == "pass"
        assert fakes.contexts() == [0, 1]


def test_every_check_can_be_explained():
    checks = re.findall(r'CheckId \w+ = "([a-z0-9.]+)"', (REPOSITORY / "src/model/check_ids.hpp").read_text())
    with Bare() as client:
        assert sum(bool(client("explain_finding", check=check)["remedy"]) for check in checks) == len(checks) > 40


def test_topology_from_a_file(root):
    (root / "topology.conf").write_text(
        "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b\n"
    )
    with Bare("--file-root", root) as client:
        result = client("get_topology", files=[str(root / "topology.conf")], ports=True)
        assert "outside" in client.failure("get_topology", files=[str(root.parent / "topology.conf")])
        assert "no argument 'via'" in client.failure("get_topology", via="kube")
    assert result["leaves"] == [{"name": "a", "nodes": "n[1-2]"}, {"name": "b", "nodes": "n[3-4]"}]
    assert [torset["nodes"] for torset in result["torsets"]] == ["n[1-2]", "n[3-4]"]
    assert (result["switch_count"], result["hosts"][3]["ports"][0]["leaf"]) == (3, "b")


def test_training_status_of_a_log_or_a_folder(root):
    (root / "train.log").write_text("step 1 loss 2.5\nstep 2 loss 2.25\n")
    (root / "nan.out").write_text("step 1 loss 2.5\nstep 2 loss nan\n")
    (root / "job").mkdir()
    (root / "job/job.yaml").touch()
    (root / "job/train.log").symlink_to(root.parent / "elsewhere")
    with Bare("--file-root", root) as client:
        for path in root, root / "train.log":
            result = client("training_status", path=str(path), gpu="h100")
            assert (result["step"], result["loss"], result["mfu"]) == (2, 2.25, None)
        assert client("training_status", path=str(root / "nan.out"))["verdict"] == "fail"
        assert "outside" in client.failure("training_status", path=str(root / "job"))
        assert "not the log of a framework" in client.failure("training_status", path=str(root / "job.out"))


def test_a_login_node_without_muster_is_named():
    with Bare("--muster", "/absent/muster") as client:
        assert "install muster there" in client.failure("check_nodes")
