"""`muster mcp` as a server: revisions, both transports, bad messages, progress and cancellation."""

import contextlib
import http.client
import json
import random
import re
from pathlib import Path

import jsonschema
import pytest
from harness import REPOSITORY, capture, muster, processes_with, shell_script, start, wait_until
from mcp_clients import (
    EVERYTHING,
    HANDSHAKE,
    META,
    MODES,
    NEWEST,
    Bare,
    check_message,
    conforms,
    running_sdk,
    waiting_command,
)

TOKEN = "a-token-for-these-tests"
OPTIONAL = {"test_nodes", "test_fabric", "drain_nodes", "resume_nodes", "run_command"}


@pytest.fixture(scope="module")
def sdk():
    with running_sdk() as client:
        yield client


@contextlib.contextmanager
def listening(*flags, token=TOKEN):
    env = {"MUSTER_MCP_TOKEN": token}
    with start("mcp", "--mode", "http", "--port", 0, *flags, env=env) as process:
        try:
            yield int(re.fullmatch(rb"Serving MCP at http://127.0.0.1:(\d+)/mcp\n", process.stderr.readline())[1])
        finally:
            process.terminate()
    assert process.returncode == 0


def post(port, body, headers=None, method="POST", path="/mcp"):
    usual = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    usual |= {"MCP-Protocol-Version": NEWEST, "Mcp-Method": "tools/list"}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        sent = {name: value for name, value in (usual | (headers or {})).items() if value is not None}
        connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), sent)
        reply = connection.getresponse()
        message = json.loads(reply.read() or "null")
    if message:
        check_message(message, NEWEST)
    return reply.status, message


def request(method="tools/list", meta=META, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}


@contextlib.contextmanager
def connected(sdk, transport, mode, *flags):
    if transport == "stdio":
        with sdk.stdio(*flags, mode=mode):
            yield
    else:
        with listening(*flags) as port, sdk.connect(mode, url=f"http://127.0.0.1:{port}/mcp", token=TOKEN):
            yield


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_sdk_calls_follows_progress_and_cancels(sdk, transport, mode, tmp_path):
    with connected(sdk, transport, mode, "--allow-commands"):
        assert "uncorrected" in sdk("explain_finding", check="gpu.ecc")["fails_when"]
        assert sdk.call("test_nodes", {})["error"]["code"] == -32602
        assert sdk.call("run_command", {"command": "sleep 1.5"})["progress"][0][1] == "Running the command"

        command, mark = waiting_command(tmp_path)
        assert "content" not in sdk.call("run_command", {"command": command}, cancel_at=tmp_path / "started")
        wait_until(lambda: not processes_with(mark))
        assert sdk("run_command", command="echo $MUSTER_MCP_TOKEN alive")["stdout"] == "alive\n"


@pytest.mark.parametrize(
    ("transport", "mode", "absent"), [("http", "auto", -32602), ("stdio", "auto", -32602), ("stdio", "legacy", -32002)]
)
def test_the_sdk_reads_the_guides_as_resources(sdk, transport, mode, absent):
    with connected(sdk, transport, mode):
        listed = {page["uri"]: page for page in sdk.order(do="list-resources")["resources"]}
        guides = {f"muster://docs/how-to/{path.name}" for path in (REPOSITORY / "docs/how-to").glob("*.md")}
        assert guides <= listed.keys()
        assert all(page["title"] and page["description"] for page in listed.values())
        (content,) = sdk.order(do="read", uri="muster://docs/how-to/unknown.md")["contents"]
        assert content["text"] == (REPOSITORY / "docs/how-to/unknown.md").read_text()
        assert sdk.order(do="read", uri="muster://docs/how-to/absent.md")["error"]["code"] == absent


@pytest.mark.parametrize("revision", MODES.values())
def test_the_published_schemas_can_refuse(revision):
    capture("schemas")
    with pytest.raises(jsonschema.ValidationError):
        check_message({"jsonrpc": "2.0", "id": 1, "result": {"resultType": "complete", "content": [{}]}}, revision)


@pytest.mark.parametrize(
    ("wanted", "agreed"),
    [*((r, r) for r in (HANDSHAKE, "2025-06-18", "2025-03-26", "2024-11-05")), ("1999-01-01", HANDSHAKE)],
)
def test_initialize_agrees_on_a_revision(wanted, agreed):
    with Bare(revision=wanted) as client:
        assert client.ask("tools/list")["error"]["code"] == -32602
        assert client.initialize()["protocolVersion"] == agreed
        assert client.ask("ping")["result"] == {}
        assert client("get_history")["rows"] == []


def test_the_newest_revision_needs_no_handshake():
    with Bare() as client:
        assert client.call("get_history", {})["resultType"] == "complete"
        assert {NEWEST, HANDSHAKE} < set(client.ask("server/discover")["result"]["supportedVersions"])
        answer = client.ask("tools/list", meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"})
        conforms(answer, NEWEST, "UnsupportedProtocolVersionError")
        assert (answer["error"]["code"], answer["error"]["data"]["requested"]) == (-32022, "2099-01-01")
        assert (
            client.ask("tools/list", meta={"io.modelcontextprotocol/clientCapabilities": None})["error"]["code"]
            == -32602
        )
        assert client.ask("ping")["error"]["code"] == -32601


def test_batches_in_the_revision_that_has_them():
    with Bare(revision="2025-03-26") as client:
        client.initialize()
        notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        client.write([notice, request("ping", {}) | {"id": "a"}, request("tools/call", {}, name="get_history"), 7])
        assert [(answer.get("id"), "result" in answer) for answer in client.read()] == [
            ("a", True),
            (1, True),
            (None, False),
        ]
        client.write([request("ping", {})] * 65)
        assert "1 to 64 messages" in client.read()["error"]["message"]


BAD_MESSAGES = [
    (b"{", -32700),
    (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping"}\0', -32700),
    (b'{"jsonrpc":"2.0","id":1e999,"method":"ping"}', -32700),
    (b"[" * 200_000 + b"]" * 200_000, -32600),
    (b'"' + b"x" * 3_000_000 + b'"', -32600),
    *(
        (json.dumps(message).encode(), code)
        for message, code in [
            ([], -32600),
            ([request()], -32600),
            (None, -32600),
            (request() | {"jsonrpc": "1.0"}, -32600),
            (request() | {"id": None}, -32600),
            (request() | {"id": 1.5}, -32600),
            (request() | {"method": 3}, -32600),
            (request() | {"params": []}, -32602),
            (request(cursor="x"), -32602),
        ]
    ),
]


def test_bad_messages_get_errors_and_the_server_lives_on():
    with Bare() as client:
        for message, code in BAD_MESSAGES:
            client.write(message + b"\r\n\n")
            assert client.read()["error"]["code"] == code, message[:80]
        assert "did you mean 'slurm'" in client.ask("tools/call", name="slrum")["error"]["message"]
        assert client.ask("tools/call", name="slurm", arguments=[])["error"]["code"] == -32602
        assert client.ask("prompts/list")["error"]["code"] == -32601


def test_any_damage_to_a_request_is_survived():
    generator = random.Random(8)
    values = [None, True, -1, 2**64, 0.5, "", "\0", "é" * 99, [], [[]], {}, {"a": {}}]

    def damaged(value):
        if generator.random() < 0.12:
            return generator.choice(values)
        return {key: damaged(part) for key, part in value.items()} if isinstance(value, dict) else value

    arguments = {"check": "gpu.ecc", "component": "gpu0"}
    sound = [request("tools/call", name="explain_finding", arguments=arguments), request("server/discover")]
    with Bare() as client:
        for _ in range(150):
            client.write(damaged(generator.choice(sound)))
            assert client.read().keys() & {"result", "error"}
        assert client.tools


def test_a_slow_call_blocks_nothing_and_too_many_are_turned_away(tmp_path):
    command, mark = waiting_command(tmp_path)
    with Bare("--allow-commands") as client:
        numbers = [client.send("tools/call", name="run_command", arguments={"command": command}) for _ in range(16)]
        assert "16 calls are running" in client.failure("get_history")
        wait_until((tmp_path / "started").exists)
        for number in numbers:
            client.write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}})
        wait_until(lambda: not client.call("get_history", {})["isError"] and not processes_with(mark))
        client.process.stdin.close()
        assert client.process.stdout.read() == b""


def test_a_piped_request_is_answered_and_a_signal_ends_the_work(tmp_path):
    line = json.dumps(request("tools/call", name="explain_finding", arguments={"check": "gpu.ecc"}))
    result = muster("mcp", stdin=line)
    assert result.code == 0, result.err
    assert result.run["result"]["isError"] is False
    assert result.err == ""
    command, mark = waiting_command(tmp_path)
    with Bare("--allow-commands") as client:
        client.send("tools/call", name="run_command", arguments={"command": command})
        wait_until((tmp_path / "started").exists)
    wait_until(lambda: not processes_with(mark))


def test_more_than_the_limit_from_muster_is_refused(tmp_path):
    shell_script(tmp_path / "wordy", "exec head -c 513M /dev/zero")
    with Bare("--muster", tmp_path / "wordy") as client:
        assert "more than 512 MiB" in client.failure("get_history")


def test_only_flags_add_tools_that_change_or_load():
    with Bare() as plain, Bare(*EVERYTHING) as full, Bare("--allow-load") as loading:
        assert all(tool["annotations"]["readOnlyHint"] for tool in plain.tools.values())
        assert full.tools.keys() - plain.tools.keys() == OPTIONAL
        assert loading.tools.keys() - plain.tools.keys() == {"test_nodes", "test_fabric"}
        writing = {name for name, tool in full.tools.items() if not tool["annotations"]["readOnlyHint"]}
        assert writing == OPTIONAL | {"slurm", "systemctl", "journalctl", "get_topology", "explain_job"}
        assert "--allow-commands" in plain.ask("tools/call", name="run_command")["error"]["message"]
        manual = (REPOSITORY / "docs/how-to/mcp.md").read_text()
        for name, tool in full.tools.items():
            assert f"`{name}`" in manual
            assert len(tool["annotations"]) == 4
            assert "$like" not in json.dumps(tool)
            for schema in tool["inputSchema"], tool["outputSchema"]:
                jsonschema.Draft202012Validator.check_schema(schema)


def test_http_turns_away_strangers_and_bad_messages():
    call = request("tools/call", name="get_history")
    with listening() as port:
        for headers, status, code in [
            ({"Authorization": None}, 401, -32600),
            ({"Authorization": f"Bearer {TOKEN}{TOKEN}"}, 401, -32600),
            ({"Authorization": "Bearer "}, 401, -32600),
            ({"Origin": "https://example.com"}, 403, -32600),
            ({"Origin": "http://localhost.example.com"}, 403, -32600),
            ({"Origin": "null"}, 403, -32600),
            ({"Host": "example.com"}, 403, -32600),
            ({"Content-Type": "text/plain"}, 415, -32600),
            ({"Mcp-Method": None}, 400, -32020),
            ({"MCP-Protocol-Version": HANDSHAKE}, 400, -32020),
        ]:
            got, answer = post(port, request(), headers)
            assert (got, answer["error"]["code"]) == (status, code), headers
        for message, code in BAD_MESSAGES:
            got, answer = post(port, message)
            assert (got, answer["error"]["code"]) == (413 if len(message) > 2**20 else 400, code), message[:80]
        assert post(port, b"", method="GET")[0] == 405
        assert post(port, request(), path="/")[0] == 404
        assert post(port, request("nothing"), {"Mcp-Method": "nothing"})[0] == 404
        assert post(port, request(meta={}), {"MCP-Protocol-Version": "2099-01-01"})[1]["error"]["code"] == -32022
        assert post(port, call, {"Mcp-Method": "tools/call", "Mcp-Name": "slurm"})[1]["error"]["code"] == -32020
        assert post(port, call, {"Mcp-Method": "tools/call", "Mcp-Name": "=?base64?Z2V0X2hpc3Rvcnk=?="})[0] == 200
        assert post(port, {"jsonrpc": "2.0", "method": "notifications/initialized"}) == (202, None)
        assert post(port, request(), {"Origin": "http://localhost:6274"})[0] == 200


@pytest.mark.parametrize("saved", [None, f"\ufeff{TOKEN}\r\n\r\n"])
def test_the_token_file_is_made_or_read(saved):
    file = Path("token")
    if saved:
        file.touch(0o600)
        file.write_text(saved)
    with listening("--token-file", file, token="") as port:
        assert file.stat().st_mode & 0o777 == 0o600
        assert post(port, request(), {"Authorization": f"Bearer {file.read_text('utf-8-sig').strip()}"})[0] == 200
    file.chmod(0o644)
    assert "chmod 600" in muster("mcp", "--mode", "http", "--token-file", file).err


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--mode", "http"], {}, "needs a token"),
        (["--mode", "http"], {"MUSTER_MCP_TOKEN": "short"}, "at least 16"),
        (["--mode", "http", "--host", "0.0.0.0"], {"MUSTER_MCP_TOKEN": TOKEN}, "not a loopback address"),
        (["--port", "1"], {}, "go with --mode http"),
        (["--file-root", "logs"], {}, "must start with /"),
        ([], {"CLUSTER_USER": "ada"}, "CLUSTER_HOST is not set"),
        ([], {"CLUSTER_HOST": "-oProxyCommand=x"}, "not a valid host"),
        ([], {"CLUSTER_HOST": "127.0.0.1", "CLUSTER_PORT": "ssh"}, "CLUSTER_PORT"),
        ([], {"CLUSTER_HOST": "127.0.0.1", "CLUSTER_PRIVATE_KEY": "absent"}, "names no file"),
    ],
)
def test_bad_usage(flags, env, words):
    result = muster("mcp", *flags, env=env)
    assert (result.code, result.out) == (2, "")
    assert words in result.err
