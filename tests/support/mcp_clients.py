"""Clients of `muster mcp`: the official SDK, and bare messages for what no SDK would send."""

import contextlib
import functools
import gzip
import itertools
import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
from harness import BUILD, CAPTURES, MUSTER, shell_script, start

NEWEST = "2026-07-28"
HANDSHAKE = "2025-11-25"
# The SDK's modes, and the revision that each should arrive at.
MODES = {"auto": NEWEST, "legacy": HANDSHAKE}
META = {"io.modelcontextprotocol/protocolVersion": NEWEST, "io.modelcontextprotocol/clientCapabilities": {}}
EVERYTHING = ["--allow-load", "--allow-changes", "--allow-commands"]


@functools.cache
def published_schema(revision):
    return json.loads(gzip.decompress((CAPTURES / f"schemas/mcp-{revision}.json.gz").read_bytes()))


def conforms(message, revision, kind):
    """Checks a message against a definition in the protocol's published schema, where that is at hand."""
    if (CAPTURES / "schemas").exists():
        jsonschema.Draft202012Validator(published_schema(revision) | {"$ref": f"#/$defs/{kind}"}).validate(message)


def check_message(message, revision):
    conforms(message, revision, "JSONRPCMessage")
    if "method" in message:
        conforms(message, revision, "ProgressNotification")
    kinds = {
        "content": "CallToolResult",
        "tools": "ListToolsResult",
        "resources": "ListResourcesResult",
        "contents": "ReadResourceResult",
        "protocolVersion": "InitializeResult",
        "supportedVersions": "DiscoverResult",
    }
    for key in kinds.keys() & message.get("result", {}).keys():
        conforms(message["result"], revision, kinds[key])


class Tools:
    """What both clients offer. A subclass has `tools`, and call()."""

    def __call__(self, name, /, **arguments):
        """The typed result of a call that must succeed."""
        answer = self.call(name, arguments)
        assert answer.get("isError") is False, answer
        result = answer["structuredContent"]
        assert json.loads(answer["content"][0]["text"]) == result
        jsonschema.Draft202012Validator(self.tools[name]["outputSchema"]).validate(result)
        return result

    def failure(self, name, /, **arguments):
        answer = self.call(name, arguments)
        assert answer.get("isError") is True, answer
        return answer["content"][0]["text"]


class Bare(Tools):
    """Lines on the server's own standard streams."""

    def __init__(self, *flags, revision=NEWEST, **options):
        self.process = start("mcp", *flags, stderr=None, **options)
        self.revision = revision
        self.ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()

    def write(self, data):
        self.process.stdin.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n")
        self.process.stdin.flush()

    def read(self):
        message = json.loads(self.process.stdout.readline())
        if self.revision in MODES.values():
            check_message(message, self.revision)
        return message

    def send(self, method, meta=None, **params):
        meta = (META if self.revision == NEWEST else {}) | (meta or {})
        self.write(
            {"jsonrpc": "2.0", "id": (number := next(self.ids)), "method": method, "params": params | {"_meta": meta}}
        )
        return number

    def ask(self, method, **params):
        number = self.send(method, **params)
        answer = self.read()
        assert answer["id"] == number
        return answer

    def initialize(self):
        client = {"name": "test", "version": "1"}
        return self.ask("initialize", protocolVersion=self.revision, capabilities={}, clientInfo=client)["result"]

    @functools.cached_property
    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["result"]["tools"]}

    def call(self, name, arguments):
        return self.ask("tools/call", name=name, arguments=arguments)["result"]


class Sdk(Tools):
    """The official SDK, in a process that serves one connection after another."""

    def __init__(self):
        python = BUILD / "tools/mcp/bin/python"
        if not (BUILD / "tools/mcp/installed.txt").exists():
            pytest.skip("the MCP SDK is not installed; `make test` installs it")
        bridge = Path(__file__).with_name("mcp_sdk_bridge.py")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python, bridge], env={"PATH": os.environ["PATH"]}, text=True, **pipes)

    def order(self, **order):
        print(json.dumps(order, default=str), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    @contextlib.contextmanager
    def connect(self, mode, **server):
        opened = self.order(do="open", mode=mode, **server)
        self.tools = {tool["name"]: tool for tool in opened["tools"]}
        try:
            assert opened["revision"] == MODES[mode]
            yield self
        finally:
            self.order(do="close")

    @contextlib.contextmanager
    def stdio(self, *flags, mode="auto", env=None, prefix=()):
        """Starts a server, and afterwards checks all that it said against the published schema."""
        said = Path("mcp-said.jsonl").absolute()
        arguments = ["-c", '"$@" | tee "$0"', said, *prefix, MUSTER, "mcp", *flags]
        process = {"command": "sh", "args": arguments, "env": os.environ | (env or {}), "cwd": Path.cwd()}
        with self.connect(mode, process=process):
            yield self
        for line in said.read_bytes().splitlines():
            check_message(json.loads(line), MODES[mode])

    def call(self, name, arguments, cancel_at=None):
        return self.order(do="call", name=name, arguments=arguments, cancel_at=cancel_at)


@contextlib.contextmanager
def running_sdk():
    client = Sdk()
    with client.process:
        yield client


def muster_on(machine):
    """The flag for a muster whose probes read this made-up machine."""
    probing = "check | diagnose | fabric | topology"
    script = f'case $1 in {probing}) set -- "$@" --root {machine.root} ;; esac\nexec {MUSTER} "$@"'
    return ["--muster", shell_script(machine.root / "muster", script)]


def waiting_command(folder):
    """A shell command that starts a child, makes `folder`/started and waits; and the mark in their environment."""
    mark = f"WAITING={folder}"
    return f"env {mark} sh -c 'sleep 100 & touch {folder}/started; wait'", mark
