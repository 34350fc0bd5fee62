"""`muster bench llm` against made-up servers with faults. tests/integration/test_llm_serving.py has the real ones."""

import http.server
import json
import threading
import time

import pytest
from harness import muster, shell_script

SMALL = ("--prompt-tokens", "100", "--tokens", "5", "--requests", "3", "--concurrency", "1")


class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        if self.server.key and self.headers["Authorization"] != f"Bearer {self.server.key}":
            return self.reply(401, {"error": {"message": f"wrong key {self.headers['Authorization']}"}})
        answers = {"/v1/models": {"data": [{"id": "org/Tiny-1B"}]}, "/slots": [{"is_processing": self.server.busy}]}
        self.reply(200)
        self.wfile.write(json.dumps(answers.get(self.path, {}), separators=(",", ":")).encode())

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != server.path:
            return self.reply(404)
        if server.strict and "ignore_eos" in body:
            return self.reply(400, {"error": {"message": "unknown field"}})
        prompt = body.get("prompt") or body["messages"][0]["content"]
        server.prompts.append(prompt)
        fault = server.fault if len(server.prompts) > 3 else None
        if fault == "refuses":
            return self.reply(500, {"error": {"message": "out of memory"}})
        self.reply(200)
        token = {"text": "a"} if "prompt" in body else {"delta": {"reasoning_content": "a"}}
        events = [{"choices": [{"delta": {"role": "assistant", "content": ""}}]}]
        events += [{"choices": [token]}] * body["max_tokens"]
        usage = {"prompt_tokens": 2 * len(prompt.split()), "completion_tokens": body["max_tokens"]}
        ending = [
            {"choices": [{"delta": {}, "finish_reason": "length"}]},
            {"choices": [], "usage": server.usage and usage},
        ]
        events += {None: ending, "breaks": [], "errs": [{"error": {"message": "device lost"}}]}[fault]
        pieces = [f": ping\r\n\r\ndata: {json.dumps(event)}\r\n\r\n".encode() for event in events]
        for piece in [b"".join(pieces)] if server.buffers else pieces:
            time.sleep(server.pause(len(server.prompts)) if b'"a"' in piece else 0)
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    started = []

    def one(**settings):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        usual = {"path": "/v1/chat/completions", "pause": lambda _: 0.02, "usage": True, "prompts": []}
        unusual = dict.fromkeys(["key", "strict", "fault", "buffers", "busy"])
        vars(server).update(usual | unusual | settings, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        started.append(server)
        return server

    yield one
    for server in started:
        server.shutdown()
        server.server_close()


def bench(*arguments, **options):
    return muster("bench", "llm", "--format", "json", *arguments, **options)


def values(result, name):
    return {reading["peer"]: reading["value"] for reading in result.readings(name)}


@pytest.mark.parametrize("settings", [{}, {"strict": True}, {"path": "/v1/completions"}])
def test_any_openai_style_server_is_measured(serve, settings):
    server = serve(**settings)
    result = bench("--url", server.url + "/v1/", "--model", "tiny-1b", *SMALL, "--concurrency", "3")
    assert (result.code, result.problems) == (0, [])
    assert values(result, "llm.requests") == {"1 at once": 3, "3 at once": 3}
    assert set(values(result, "llm.prompt.tokens").values()) == {100}
    assert len(set(server.prompts)) == len(server.prompts)
    first, median, worst = (
        values(result, f"llm.{x}")["3 at once"] for x in ("first_token.p50", "latency.p50", "latency.p99")
    )
    # The role that opens a chat stream is no token.
    assert 0.02 <= first < median <= worst
    assert values(result, "llm.prompt.speed")["1 at once"] == pytest.approx(
        100 / values(result, "llm.first_token.p50")["1 at once"]
    )
    assert not result.readings("llm.efficiency")


@pytest.mark.parametrize(
    ("fault", "words"), [("refuses", "out of memory"), ("breaks", "broke off"), ("errs", "device lost")]
)
def test_failed_requests_fail_the_server(serve, fault, words):
    result = bench("--url", serve(fault=fault).url, *SMALL)
    message = result.finding("llm.requests", status="fail")["message"]
    assert result.code == 1, result.err
    assert "2 of 3" in message
    assert words in message


def test_a_buffered_stream_gives_no_speed(serve):
    result = bench("--url", serve(buffers=True).url, *SMALL)
    assert (result.code, result.readings("llm.generation.speed")) == (3, [])


def test_a_server_that_counts_nothing_is_said_to(serve):
    result = bench("--url", serve(usage=None).url, *SMALL)
    assert (result.problems, result.readings("llm.prompt.speed")) == ([("warn", "llm.tokens", "server")], [])


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"pause": lambda _: 0.15}, "fail"),
        ({"pause": lambda _: 0.15, "busy": True}, "unknown"),
        ({"pause": lambda request: 0.15 if request <= 5 else 0.02}, "pass"),
    ],
    ids=["slow", "in use", "slow once"],
)
def test_a_slow_server_is_measured_again_before_it_is_named(serve, settings, verdict):
    sound, suspect = serve(), serve(**settings)
    result = bench("--url", sound.url, "--url", suspect.url, *SMALL, "--tolerance", "65")
    assert result.verdicts == {sound.url: "pass", suspect.url: verdict}
    assert len(suspect.prompts) == len(sound.prompts) + 3


def test_another_model_than_was_asked_for_is_named(serve):
    result = bench("--url", serve().url, "--model", "other-70b", *SMALL)
    assert result.finding("llm.model", status="warn")["message"] == "it serves org/Tiny-1B, not other-70b"


def test_what_cannot_be_measured_is_unknown(serve):
    server = serve()
    server.shutdown()
    server.server_close()
    assert bench("--url", server.url).code == 3
    assert "muster llm serve" in bench("--port", server.server_port, "--model", "qwen2.5-72b").out


def test_secrets_stay_secret(serve, tmp_path):
    server = serve(key="right")
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf\r\n# The team's key\r\n#old\r\nright\r\n")
    assert bench("--url", server.url, "--api-key-file", "key", *SMALL).code == 0
    (tmp_path / "key").write_text("secret")
    refused = bench("--url", server.url.replace("//", "//user:secret@"), "--api-key-file", "key")
    assert refused.code == 3, refused.err
    assert "secret" not in refused.out + refused.err


def test_tokens_per_joule_count_every_gpu_or_none(serve, machine, tmp_path):
    machine.amd(0, {"mem_info_vram_total": 1, "device": "0x744c", "hwmon/hwmon3/power1_average": 300000000})
    card = machine.amd(1, {"mem_info_vram_total": 1, "device": "0x744c", "hwmon/hwmon3/power1_input": 150000000})
    shell_script(tmp_path / "nvidia-smi", "echo '50.00, NVIDIA H100 80GB HBM3'")
    arguments = ["--port", serve(pause=lambda _: 0.1).server_port, "--root", machine.root, *SMALL]
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "http_proxy": serve(key="a proxy").url}
    result = bench(*arguments, env=env)
    assert values(result, "llm.power") == {"1 at once": 500}
    assert values(result, "llm.efficiency")["1 at once"] == pytest.approx(
        values(result, "llm.throughput")["1 at once"] / 500
    )
    (card / "hwmon/hwmon3/power1_input").unlink()
    assert bench(*arguments, env=env).finding("llm.power")["status"] == "skip"


@pytest.mark.parametrize(
    ("kind", "words"), [("text", "p50 p95 p99"), ("junit", "llm.speed"), ("prometheus", "llm_latency_p99")]
)
def test_other_formats(serve, kind, words):
    result = muster("bench", "llm", "--url", serve().url, *SMALL, "--format", kind)
    assert result.code == 0, result.err
    assert words in result.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bench", "llm", "--url", "file:///etc/passwd"], "--url takes"),
        (["bench", "llm", "--concurrency", "0"], "--concurrency takes"),
        (["llm", "serve"], "which model?"),
        (["llm", "serve", "qwen2.5-72b"], "absolute path"),
        (["llm", "serve", "/m\n[Service].gguf"], "has a control character"),
        (["llm", "serve", "/m.gguf", "--name", "../x"], "--name takes"),
        (["llm", "serve", "/m.gguf", "--", "--api-key", "x"], "--api-key-file"),
        (["llm", "serve", "/m.gguf", "--kube"], "--image"),
        (["llm", "balance", "a;include"], "is not an address"),
        (["llm", "balance", "127.0.0.1:8000"], "the balancer itself"),
    ],
)
def test_bad_usage(arguments, words):
    result = muster(*arguments)
    assert result.code == 2, result.err
    assert words in result.err, result.err
