"""The limits that the reference pages state, and every real capture, under a cap on memory and CPU time."""

import gzip
import json
import os
import re
import struct

import pytest
from corpora import save, small_tokenizer, tokenize
from gguf_files import Gguf, model
from harness import CAPTURES, REPOSITORY, capture, hosts_here, muster

CAPPED = ["prlimit", "--as=1500000000", "--cpu=30"]
MIB = 1 << 20
JUDGE = "judge FILE"
PROFILE = "suite plan suite.yaml --profile FILE"
SUITE = "suite plan FILE --profile gb200"
SMI = "==============NVSMI LOG==============\nDriver Version : 580.1\nAttached GPUs : 300\n"
MSCCLPP = "MSCCL++ allreduce benchmark: profile=X\nbatch | total | time_us | busBW_GB/s\n"
PORT = "\tPort 1:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 400\n\t\tLink layer: InfiniBand\n"
NCCL = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor)\n#  Rank 0 Group 0 Pid 1 on a device 0 [0x01] A\n"
NCCL += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
ROW = "8 2 float sum -1 9.0 1.0 1.0 0 9.0 1.0 1.0 0\n"
LLM = "llm plan FILE --gpus 1x24GiB"
TOKENIZE = "data tokenize in.jsonl --to megatron -o out --tokenizer FILE"
AKS = REPOSITORY / "deploy/provision/examples/aks.yaml"
STEP = "name: a\nsteps: [{name: b, run: c}]\n"


def padded(start, mebibytes, line=b"#" * 1023 + b"\n"):
    """As members of a gzip file, so that it is quick to write."""
    return gzip.compress(start.encode()) + gzip.compress(line * (MIB // len(line))) * mebibytes


def numbered(pattern, count):
    return "".join(pattern.format(n, n % 256, n // 256) for n in range(count))


def laughs():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


PAST_A_LIMIT = {
    "line": (JUDGE, lambda: padded("[    0.0] Linux version 6\n", 4096, b"x" * 1024), "1 MiB"),
    "report": (JUDGE, lambda: padded(SMI, 512, b"    Product Name : " + b"x" * 108 + b"\n"), "32 MiB"),
    "gpus": (
        JUDGE,
        lambda: SMI + numbered("GPU 0000000{2}:{1:02X}:00.0\n    Product Name : A\n    Processes : None\n", 300),
        "256",
    ),
    "ports": (JUDGE, lambda: numbered("CA 'mlx5_{0}'\n\tCA type: A\n" + PORT, 1100), "1024"),
    "events": (JUDGE, lambda: numbered("[ 1.0] NVRM: Xid (PCI:0000:{1:02x}:00): {2}, a\n", 30000), "20,?000"),
    "nesting": (JUDGE, lambda: '{"DCGM GPU Diagnostic": ' + "[\n" * MIB, "64"),
    "rows": (JUDGE, lambda: MSCCLPP + "1 | 1 KiB | 1 | 1\n" * 100001, "100,?000"),
    "fio jobs": (
        JUDGE,
        lambda: json.dumps({"fio version": "fio-3.33", "jobs": [{"jobname": str(n)} for n in range(5000)]}),
        "4,?096",
    ),
    "saved run": (JUDGE, lambda: padded('{"format":1,"id":"a","verdict":"pass","nodes":[\n', 4096), "256 MiB"),
    "yaml": (PROFILE, lambda: padded("name: a\n", 4096), "4 MiB"),
    "yaml nesting": (PROFILE, lambda: "a: " + "[\n" * MIB, "not valid YAML"),
    "aliases": ("train plan FILE", laughs, "values|deep|unknown"),
    "hosts": ("check --hostfile FILE", lambda: "a[1-99999]b[1-99999]\n", "100,?000"),
    "host file": ("check --hostfile FILE", lambda: padded("a\n", 4096), "16 MiB"),
    "nhc": ("check --nhc FILE", lambda: padded("", 4096), "1 MiB"),
    "topology": ("topology --from FILE", lambda: padded("SwitchName=a Nodes=b\n", 4096), "128 MiB"),
    "names": ("topology --from FILE", lambda: numbered("SwitchName=s{0} Nodes=n{0}-[1-99999]\n", 5000), "100,?000"),
    "job file": ("bench storage . --job-file FILE", lambda: numbered("[j{0}]\nsize=1m\n", 300), "256"),
    "steps": (SUITE, lambda: "name: a\nsteps:\n" + numbered("- {{name: s{0}, run: x}}\n", 201), "200"),
    "suite nodes": (SUITE, lambda: STEP + "nodes: 4097\n", "4,?096"),
    "keys": (LLM, lambda: b"GGUF" + struct.pack("<IQQ", 3, 1, 1 << 60), "4,?096"),
    "tensors": (LLM, lambda: b"GGUF" + struct.pack("<IQQ", 3, 1 << 60, 1), "131,?072"),
    "layers": (LLM, lambda: Gguf(model().keys | {"llama.block_count": 1025}, model().tensors).header(), "1024"),
    "parts": (LLM, lambda: Gguf(model().keys | {"split.count": 1025}, model().tensors).header(), "1025 parts"),
    "header": (
        LLM,
        lambda: b"GGUF" + struct.pack("<IQQQ", 3, 1, 1, 1) + b"k" + struct.pack("<IQ", 8, 129 * MIB),
        "128",
    ),
    "runs": (JUDGE, lambda: (NCCL + ROW) * 10001, "10,?000 runs"),
    "nccl rows": (JUDGE, lambda: padded(NCCL, 4096, ROW.encode()), "1,?000,?000 rows"),
    "switches": (
        "topology --from FILE",
        lambda: numbered("SwitchName=s{0} Nodes=n[1-99999]\n", 30),
        "2,?000,?000|both",
    ),
    "job file size": ("bench storage . --job-file FILE", lambda: padded("[a]\n", 4096), "1 MiB"),
    "job file line": ("bench storage . --job-file FILE", lambda: "[a]\nsize=" + "1" * 1000, "1,?000"),
    "deadline": (SUITE, lambda: "name: a\nsteps: [{name: b, run: c, deadline: 8d}]\n", "7d"),
    "pool": ("cluster plan --config FILE", lambda: re.sub(r"count: \d+", "count: 1001", AKS.read_text()), "1,?000"),
    "ids": (TOKENIZE, lambda: json.dumps(small_tokenizer(1 << 21)), "2,?097,?151"),
    "model's gpus": ("llm plan qwen2.5-7b --gpus 17x24GiB", lambda: "", "16"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(tmp_path, name):
    command, make, words = PAST_A_LIMIT[name]
    content = make()
    (tmp_path / "big.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "suite.yaml").write_text(STEP)
    (tmp_path / "in.jsonl").write_text('{"text": "a"}\n')
    result = muster(*command.replace("FILE", "./big.yaml").split(), prefix=CAPPED)
    assert result.code == 2, result.err
    assert re.search(words, result.err), result.err


def test_folders_past_a_limit_are_refused(tmp_path):
    (tmp_path / ("deep" + "/a" * 17)).mkdir(parents=True)
    (tmp_path / "wide").mkdir()
    for number in range(100_001):
        os.mknod(tmp_path / f"wide/{number}")
    for folder, words in ("deep", "16 folders deep"), ("wide", "100000 files"):
        result = muster("judge", folder, prefix=CAPPED)
        assert result.code == 2, result.err
        assert words in result.err, result.err


def test_a_tokenizer_past_its_limit_is_refused():
    os.truncate(save("big.json", b"{"), 257 * MIB)
    result = tokenize(save("in.jsonl", b'{"text": "a"}\n'), tokenizer="big.json", prefix=CAPPED)
    assert result.code == 2, result.err
    assert "256 MiB" in result.err, result.err


@pytest.mark.parametrize("packed", [False, True])
def test_a_corpus_line_past_its_limit_is_refused(packed):
    start = '{"text": "'
    save("in.jsonl", padded(start, 8192, b"x" * 1024) if packed else start.encode())
    if not packed:
        os.truncate("in.jsonl", 8192 * MIB)
    result = tokenize("in.jsonl", "--threads=1", prefix=["prlimit", "--as=5000000000", "--cpu=30"])
    assert result.code == 2, result.err
    assert "1 GiB" in result.err, result.err


def test_every_reader_takes_or_refuses_every_capture():
    capture("README.md")
    readers = [JUDGE, SUITE, "topology --from FILE", "train status FILE", "cluster plan --config FILE"]
    for file in filter(lambda path: path.is_file(), CAPTURES.rglob("*")):
        for reader in readers:
            result = muster(*(file if word == "FILE" else word for word in reader.split()), prefix=CAPPED)
            assert result.code in (0, 1, 2, 3), (reader, file)
            assert result.out or (result.code > 1 and result.err.startswith("muster: ")), (reader, file, result.err)


@pytest.mark.parametrize("damage", [lambda whole: whole[:5000], lambda whole: b"", lambda whole: bytes(len(whole))])
def test_a_damaged_cached_probe_is_sent_again(machine, tmp_path, damage):
    env = hosts_here(tmp_path / "bin")
    assert machine.check("--hosts", "n1", env=env).code == 0
    (cached,) = (tmp_path / "bin").glob(".muster-*/probe-*")
    whole = cached.read_bytes()
    cached.write_bytes(damage(whole))
    assert machine.check("--hosts", "n1", env=env).code == 0
    assert cached.read_bytes() == whole
