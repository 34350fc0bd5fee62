"""`muster llm plan`. tests/integration/test_llm_memory.py holds its figures to llama.cpp's own."""

import http.server
import os
import shlex
import struct
import threading

import pytest
from gguf_files import Q4_K, QWEN_72B, Gguf, model, parts_of, text
from harness import muster, shell_script

GIB = 2**30
FIVE = ("--gpus", "5x24GiB")
OLD_FLAGS = """-c,    --ctx-size N                     size of the prompt context
-fa,   --flash-attn                     enable Flash Attention (default: disabled)
-ngl,  --gpu-layers, --n-gpu-layers N   number of layers to store in VRAM
                                        (see --fit and --kv-unified, which this build lacks)
--list-devices                          print list of available devices and exit
-dev,  --device <dev1,dev2,..>          devices to use
"""


def plan(*arguments, **options):
    # The PATH keeps any installed llama-server out of it.
    return muster("llm", "plan", *arguments, "--format", "json", env={"PATH": "/usr/bin:/bin"}, **options)


def flag(result, name):
    command = result.run["command"]
    return command[command.index(name) + 1]


def server(folder, devices=""):
    program = folder / "old server"
    answers = f"--help) echo {shlex.quote(OLD_FLAGS)};; *) echo 'Available devices:\n{devices}';;"
    shell_script(program, f"case $1 in {answers} esac")
    return "--server", program


def test_the_80b_model_at_131072_tokens_on_five_cards():
    result = plan("qwen3-next-80b", "--ctx", "131072", *FIVE)
    assert (result.code, result.run["kv_cache_bytes"], result.run["cache_type"]) == (0, 3 * GIB, "f16")
    assert result.run["model"]["kind"] == "mixture-of-experts, hybrid"
    assert result.run["state_bytes"] == 4 * 36 * 4 * (3 * 8192 + 128 * 4096)
    assert [int(n) for n in flag(result, "--tensor-split").split(",")] == [g["layers"] for g in result.run["gpus"]]
    assert (flag(result, "--n-gpu-layers"), flag(result, "--flash-attn")) == ("49", "on")
    assert "--rope-scaling" not in result.run["command"]
    assert max(gpu["total_bytes"] for gpu in result.run["gpus"]) < 23 * GIB


@pytest.mark.parametrize(
    ("quant", "gigabytes"), [("Q4_K_M", 47.42), ("q5_k_m", 54.45), ("Q6_K", 64.35), ("Q8_0", 77.26)]
)
def test_a_name_gives_the_size_of_the_published_file(quant, gigabytes):
    result = plan("Qwen/Qwen2.5-72B-Instruct", "--quant", quant, *FIVE)
    assert result.run["weights_bytes"] / 1e9 == pytest.approx(gigabytes, rel=0.001)


PUBLISHED = {"llama-3.1-8b": 8.03, "llama-3.3-70b": 70.55, "llama-3.1-405b": 405.9, "mixtral-8x7b": 46.7}
PUBLISHED |= {"qwen2.5-7b": 7.61, "qwen2.5-14b": 14.77, "qwen2.5-32b": 32.76, "qwen2.5-72b": 72.7}
PUBLISHED |= {"qwen3-32b": 32.8, "qwen3-30b": 30.5, "qwen3-235b": 235, "qwen3-next-80b": 79.7}
PUBLISHED |= {"gemma-3-12b": 11.77, "gemma-3-27b": 27.0, "gpt-oss-20b": 20.9, "gpt-oss-120b": 116.8}


@pytest.mark.parametrize(("name", "billions"), PUBLISHED.items())
def test_known_dimensions_add_up_to_the_published_parameters(name, billions):
    assert plan(name, "--gpus", "none").run["model"]["parameters"] / 1e9 == pytest.approx(billions, rel=0.002)


def test_a_context_past_the_declared_one_is_stretched_and_not_cut():
    result = plan("qwen2.5-72b", "--ctx", "128k", *FIVE)
    assert (result.code, result.run["kv_cache_bytes"]) == (0, 40 * GIB)
    assert (flag(result, "--rope-scale"), flag(result, "--yarn-orig-ctx")) == ("4", "32768")
    assert flag(result, "--override-kv") == "qwen2.context_length=int:131072"


def test_precision_goes_before_context_and_only_a_context_not_asked_for():
    tight = plan("qwen2.5-72b", "--quant", "Q8_0", "--ctx", "131072", *FIVE)
    assert (tight.code, flag(tight, "--cache-type-v"), tight.run["kv_cache_bytes"]) == (0, "q8_0", 21.25 * GIB)
    cut = plan("llama-3.3-70b", "--gpus", "2x24GiB")
    assert cut.code == 0, cut.err
    assert 4096 <= cut.run["context"] < 131072
    assert plan("llama-3.3-70b", "--gpus", "2x24GiB", "--ctx", cut.run["context"] + 256).code == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["qwen2.5-72b", "--quant", "Q8_0", "--ctx", "131072", "--cache-type", "f16", *FIVE],
        ["qwen3-next-80b", "--ctx", "131072", "--gpus", "24GiB,16GiB"],
    ],
)
def test_what_does_not_fit_comes_with_changes_that_do(arguments):
    result = plan(*arguments)
    assert result.code == 1, result.err
    assert result.run["fits"] is False
    assert result.run["command"] == []
    assert len(result.run["alternatives"]) >= 3
    for alternative in result.run["alternatives"]:
        change = alternative["options"].split()
        kept = list(arguments)
        if change[0] in kept:
            del kept[kept.index(change[0]) : kept.index(change[0]) + 2]
        assert plan(*kept, *change).code == 0, change
    assert "does not fit" in muster("llm", "plan", *arguments).out


def test_fit_is_per_card_and_never_a_sum(tmp_path):
    path = model(layers=3, embedding=8192, feed_forward=65536).write(tmp_path / "m.gguf")
    assert plan(path, "--gpus", "2x7GiB", "--ctx", "4096").code == 1
    assert plan(path, "--gpus", "9GiB,5GiB", "--ctx", "4096").code == 0


def test_experts_spill_before_layers():
    assert "--n-cpu-moe" in plan("qwen3-next-80b", "--gpus", "24GiB", "--spill").run["command"]
    assert 0 < int(flag(plan("llama-3.3-70b", "--gpus", "24GiB", "--spill"), "--n-gpu-layers")) < 81


def test_a_plan_that_spills_says_so_and_what_became_of_the_context():
    said = muster("llm", "plan", "llama-3.3-70b", "--gpus", "24GiB", "--spill").out
    assert "fits" not in said
    ending = "GiB of host memory beside 1 GPU, with a context of 4096 tokens, not the model's 131072"
    assert said.splitlines()[0].endswith(ending)
    assert "--ctx asks for a longer one" in said
    assert flag(plan("llama-3.3-70b", "--gpus", "24GiB", "--spill", "--ctx", "32768"), "--ctx-size") == "32768"


def test_without_flash_attention_the_scores_need_room():
    with_it, without = (plan("qwen2.5-72b", "--ctx", "128k", *FIVE, *more) for more in ([], ["--no-flash-attn"]))
    assert (with_it.code, without.code) == (0, 1)


def test_an_old_build_gets_the_flags_that_it_has(tmp_path):
    result = plan("gemma-3-27b", "--ctx", "32768", *FIVE, *server(tmp_path))
    assert flag(result, "--flash-attn") == "--cache-type-k"
    assert not {"--fit", "--kv-unified"} & set(result.run["command"])
    # It keeps every token in sliding layers too.
    assert result.run["kv_cache_bytes"] == 62 * 32768 * 16 * 256 * 2


def test_the_gpus_are_those_that_llama_cpp_lists(tmp_path):
    devices = """  ROCm0: Radeon RX 7900 XTX (24560 MiB, 24524 MiB free)
  ROCm1: AMD Radeon Graphics (15000 MiB, 15000 MiB free)
  ROCm2: Radeon RX 7900 XTX (24560 MiB, 12000 MiB free)
  Vulkan0: Radeon RX 7900 XTX (RADV NAVI31) (24560 MiB, 24524 MiB free)"""
    result = plan("qwen2.5-32b", *server(tmp_path, devices))
    assert flag(result, "--device") == "ROCm0,ROCm2"
    first, second = result.run["gpus"]
    assert first["layers"] > 1.5 * second["layers"]


def test_without_llama_cpp_the_gpus_come_from_sysfs(machine):
    assert "no GPU was found" in plan("qwen2.5-72b", "--root", machine.root).err
    for index in range(5):
        machine.amd(index, {"mem_info_vram_total": 25753026560, "mem_info_vram_used": 27000000})
    result = plan("qwen2.5-72b", "--root", machine.root)
    assert [gpu["memory_bytes"] for gpu in result.run["gpus"]] == [25753026560] * 5


def test_the_header_alone_will_do(tmp_path):
    big = model(**QWEN_72B | {"tokens": 2048, "feed_forward": 29696}, kind=Q4_K)
    (tmp_path / "it's $HOME.gguf").write_bytes(big.header())
    result = plan("it's $HOME.gguf", *FIVE)
    assert (result.code, result.run["weights_bytes"]) == (0, big.bytes())
    assert any("not all in" in note for note in result.run["notes"])
    (line,) = (x for x in muster("llm", "plan", "it's $HOME.gguf", *FIVE).out.splitlines() if "--ctx-size" in x)
    assert shlex.split(line)[2] == "it's $HOME.gguf"


def test_split_files_are_read_whichever_is_named(tmp_path):
    whole = model()
    paths = [part.write(tmp_path / f"m-0000{i + 1}-of-00003.gguf") for i, part in enumerate(parts_of(whole, 3))]
    result = plan(paths[1], *FIVE)
    assert (result.run["weights_bytes"], flag(result, "--model")) == (whole.bytes(), str(paths[0]))
    paths[2].unlink()
    missing = plan(paths[0], *FIVE)
    assert missing.code == 2, missing.err
    assert "m-00003-of-00003.gguf: No such file" in missing.err


def test_a_url_is_read_by_ranges_and_its_token_stays_secret(tmp_path):
    whole = model(**QWEN_72B | {"tokens": 2048})
    path = whole.write(tmp_path / "m.gguf")
    sent = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/m.gguf?token=secret":
                return self.send_error(404)
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{path.stat().st_size}")
            self.end_headers()
            with path.open("rb") as file:
                sent.append(self.wfile.write(os.pread(file.fileno(), last + 1 - first, first)))

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as web:
        threading.Thread(target=web.serve_forever, args=[0.02], daemon=True).start()
        found, absent = (plan(f"http://127.0.0.1:{web.server_port}/{x}.gguf?token=secret", *FIVE) for x in "mx")
        web.shutdown()
    assert (found.run["weights_bytes"], sum(sent)) == (whole.bytes(), 2**21)
    assert absent.code == 2, absent.err
    assert "HTTP 404" in absent.err
    assert "secret" not in found.out + absent.err


def test_lists_per_layer_and_unknown_architectures(tmp_path):
    gguf = model("novel", layers=4, window=256)
    gguf.keys["novel.attention.head_count_kv"] = [1, 0, 2, 4]
    result = plan(gguf.write(tmp_path / "m.gguf"), *FIVE)
    assert result.run["kv_cache_bytes"] == 8192 * 7 * 128 * 2
    assert any("upper bound" in note for note in result.run["notes"])
    gguf.keys["novel.attention.sliding_window_pattern"] = [True, True, True, False]
    assert plan(gguf.write(tmp_path / "m.gguf"), *FIVE).run["kv_cache_bytes"] == (1536 * 3 + 8192 * 4) * 128 * 2


def test_a_type_from_the_future_is_sized_by_its_room(tmp_path):
    gguf = model(kind=99)
    assert plan(gguf.write(tmp_path / "m.gguf"), *FIVE).run["weights_bytes"] == gguf.bytes()


def changed(keys=None, tensors=None):
    gguf = model()
    return Gguf(gguf.keys | (keys or {}), gguf.tensors | (tensors or {})).header()


def start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


BAD = {
    "truncated": [b"", b"GGUF", model().header()[:3000], model().header()[:-1]],
    "is not valid": [
        start(2**63, 1),
        start(1, 2**40),
        start(1, 1) + struct.pack("<Q", 2**62),
        start(1, 1) + text("k") + struct.pack("<IIQ", 9, 8, 2**61),
        changed({"llama.block_count": 2**31}),
        changed({"llama.attention.head_count_kv": (5, struct.pack("<i", -1))}),
        changed({"llama.attention.key_length": float("nan")}),
        changed({"general.alignment": 0}),
        changed({"split.count": 60000}),
        changed(tensors={"x": ((2**40, 2**40), 0)}),
        changed(tensors={"x": ((1, 1, 1, 1, 1), 0)}),
        changed(tensors={"x": ((100, 256), Q4_K)}),
    ],
    "no tensor of layer 8": [changed({"llama.block_count": 9})],
    "past its 7 layers": [changed({"llama.block_count": 7})],
    "no value for layer 2": [changed({"llama.attention.head_count_kv": [1, 1]})],
    "no attention heads": [changed({"llama.attention.head_count": 0})],
    "lists no tensors": [Gguf(model().keys).header()],
    "type 77": [start(1, 1) + text("k") + struct.pack("<I", 77)],
    "big-endian": [b"GGUF" + struct.pack(">IQQ", 3, 1, 1)],
    "Git LFS": [b"version https://git-lfs.github.com/spec/v1\n"],
    "web page": [b"\n<!doctype html>"],
}


@pytest.mark.parametrize(
    ("words", "content"), [pytest.param(words, x, id=words) for words, contents in BAD.items() for x in contents]
)
def test_a_bad_header_is_refused_in_bounded_memory(tmp_path, words, content):
    (tmp_path / "m.gguf").write_bytes(content)
    if words == "is not valid":
        os.truncate(tmp_path / "m.gguf", 2**40)
    result = plan("m.gguf", *FIVE, prefix=["prlimit", f"--data={2**26}"])
    assert (result.code, result.out) == (2, "")
    assert "m.gguf" in result.err and words in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["qwen2.5-27b", *FIVE], "did you mean"),
        (["absent.gguf", *FIVE], "No such file"),
        ([".", *FIVE], "not a file"),
        (["qwen2.5-72b", "--gpus", "5x24"], "--gpus takes"),
        (["qwen2.5-72b", "--gpus", "0x24GiB"], "--gpus takes"),
        (["qwen2.5-72b", "--gpus", "999999999999x24GiB"], "at most 16"),
        (["qwen2.5-72b", "--quant", "Q9", *FIVE], "choose from"),
        (["qwen2.5-72b", "--ctx", "0", *FIVE], "--ctx takes"),
        (["qwen2.5-72b", "--cache-type", "q8_0", "--no-flash-attn", *FIVE], "needs flash attention"),
        (["qwen2.5-72b", "--server", "/absent", *FIVE], "not installed"),
    ],
)
def test_bad_usage(arguments, words):
    result = plan(*arguments)
    assert result.code == 2, result.err
    assert words in result.err, result.err
