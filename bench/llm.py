"""Measures `muster llm plan` beside llama.cpp's own dry run, and `muster bench llm` beside llama.cpp's own timings."""

import argparse
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests/support"
# The published file's header also lists 151,387 merges.
WRITE_72B = """import sys, gguf_files as g
model = g.model(**g.QWEN_72B)
model.keys["tokenizer.ggml.merges"] = [f"left{n} right" for n in range(151387)]
model.write(sys.argv[1])"""
QUIET = os.environ | {"LLAMA_ARG_THREADS": "1", "MKL_NUM_THREADS": "1", "VK_ICD_FILENAMES": "/dev/null"}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report(name: str, *command: str | Path, runs: int = 20, code: int = 0) -> None:
    seconds, before = [], cpu_seconds()
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], env=QUIET, capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
        if done.returncode != code:
            raise SystemExit(done.stderr)
    cpu, peak = (cpu_seconds() - before) / runs, int(done.stderr.split()[-1]) * 1024 / 1e6
    print(f"{name}: {statistics.median(seconds) * 1000:.0f} ms ({cpu * 1000:.0f} ms of CPU), {peak:.0f} MB")


def time_planning(muster: Path, llama: Path) -> None:
    plan: list[str | Path] = [muster, "llm", "plan", "--ctx", "131072", "--gpus"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "72b.gguf"
        subprocess.run([sys.executable, "-B", "-c", WRITE_72B, file], cwd=TESTS, check=True)
        report("plan, by name", *plan, "5x24GiB", "qwen2.5-72b")
        report("plan, from the file", *plan, "5x80GiB", file)
        report("plan, from the file, asking llama-server", *plan, "5x80GiB", file, "--server", llama / "llama-server")
        report("plan, from the file, with alternatives", *plan, "5x24GiB", file, code=1)
        report("llama-fit-params", llama / "llama-fit-params", "-m", file, "-c", "131072", "-fitp", "on", runs=5)
        # The worst case: as many empty strings as a header may hold.
        length = (1).to_bytes(8, "little")
        strings = b"\x09\0\0\0\x08\0\0\0" + (2**24 - 8).to_bytes(8, "little")
        file.write_bytes(b"GGUF\x03\0\0\0" + length * 3 + b"k" + strings)
        os.truncate(file, 2**36)
        report("refusing a header of 16 million strings", *plan, "5x24GiB", file, runs=3, code=2)


def compare_timings(muster: Path, llama: Path, model: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    server: list[str | Path] = ["--server", llama / "llama-server", "--gpus", "none", "--port", port]
    command = [muster, "bench", "llm", "--model", model, *server, "--concurrency", "1", "--format", "json"]
    run = json.loads(subprocess.run(command, env=QUIET, capture_output=True, check=True).stdout)
    values = {reading["name"]: reading["value"] for reading in run["nodes"][0]["readings"]}
    for part in "prompt", "generation":
        ours, theirs = values[f"llm.{part}.speed"], values[f"llm.{part}.server_speed"]
        print(f"bench, {part}: {ours:.1f} tokens/s; llama.cpp says {theirs:.1f} ({ours / theirs - 1:+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--llama", type=Path, default=Path("build/tools/llama/bin"), help="llama.cpp's programs")
    parser.add_argument("--model", type=Path, default=Path("build/tools/llama-models/smollm2-135m.gguf"))
    options = parser.parse_args()
    time_planning(options.bin / "muster", options.llama.resolve())
    compare_timings(options.bin / "muster", options.llama.resolve(), options.model)


if __name__ == "__main__":
    main()
