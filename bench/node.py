"""Measures muster on this machine's GPU, beside nvidia-smi, nvbandwidth, gpu_burn, sdcguard and cuBLASLt.

nvbandwidth, gpu_burn and sdcguard are installed elsewhere and named by path; a row whose peer is missing is skipped.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

Run = dict[str, Any]
COPIES = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce", "device_local_copy"]
FIGURES = [
    "gpu.gemm.bf16",
    "gpu.bandwidth.memory",
    "gpu.memory.test_rate",
    "gpu.bandwidth.host_to_device",
    "gpu.bandwidth.device_to_host",
]


def timed(*command: str | Path, cwd: Path | None = None) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    seconds = time.perf_counter() - start
    if not done.stdout:
        raise SystemExit(f"{command[0]} printed nothing: {done.stderr}")
    return seconds, done.stdout


def reading(run: Run, name: str) -> Any:
    """The first GPU's."""
    return next((r["value"] for r in run["nodes"][0]["readings"] if r["name"] == name), None)


def row(what: str, figures: str) -> None:
    print(f"{what:<34}{figures}", flush=True)


def measure_quick(muster: Path) -> float:
    pairs = [(timed(muster, "check", "--level", "quick")[0], timed("nvidia-smi", "-q")[0]) for _ in range(15)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    row("quick", f"{ours * 1000:.0f} ms; nvidia-smi -q {theirs * 1000:.0f} ms")
    return float(theirs)


def measure_standard(muster: Path, count: int) -> tuple[float, list[Run]]:
    results = [timed(muster, "check", "--format", "json") for _ in range(count)]
    seconds = [result[0] for result in results]
    runs = [json.loads(result[1]) for result in results]
    row("standard", f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    row("verdicts", ", ".join(f"{n} {verdict}" for verdict, n in Counter(run["verdict"] for run in runs).items()))
    for name in FIGURES:
        values = [value for run in runs if (value := reading(run, name)) is not None]
        if values:
            middle = statistics.median(values)
            furthest = max(abs(value / middle - 1) for value in values)
            first_ten = max(abs(value / statistics.median(values[:10]) - 1) for value in values[:10])
            row(name, f"median {middle:.1f}, furthest {furthest:.2%} from it; in the first ten, {first_ten:.2%}")
    row("memory covered", f"{min(reading(run, 'gpu.memory.coverage') for run in runs):.2f}% of free memory")
    return statistics.median(seconds), runs


def report_unit_rates(run: Run) -> None:
    """The peaks are Hopper's: each SM starts 128 FP32 and 64 FP64 multiply-adds in a cycle."""
    cycles = reading(run, "gpu.gemm.sms") * reading(run, "gpu.clock.sm.max") / 1000
    for rate in (r for r in run["nodes"][0]["readings"] if r["name"] == "gpu.units.rate"):
        peak = cycles * {"fp32": 128, "fp64": 64}[rate["peer"]]
        row(
            f"checked {rate['peer']}",
            f"{rate['value']:.0f} G multiply-adds/s: {rate['value'] / peak:.1%} of Hopper's peak",
        )


def measure_sdcguard(command: str, standard_seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds, output = timed(*shlex.split(command), "--offline", "--out", folder)
    verdict = re.search(r"PASS|FAIL|SUSPECT|INCOMPLETE", output)
    factor = seconds / standard_seconds
    row("sdcguard", f"{verdict[0] if verdict else 'no verdict'} in {seconds:.0f} s: {factor:.0f} times standard")


def compare(what: str, runs: list[Run], name: str, theirs: float, whose: str) -> None:
    ours = statistics.median(reading(run, name) for run in runs)
    row(what, f"{ours:.1f} GB/s; {whose} {theirs:.1f}: {ours / theirs:.1%}")


def measure_nvbandwidth(program: Path, runs: list[Run]) -> float:
    seconds, output = timed(program, "-t", *COPIES)
    sums = {name: float(value) for name, value in re.findall(r"^SUM (\S+) ([\d.]+)", output, re.MULTILINE)}
    compare("host to device", runs, "gpu.bandwidth.host_to_device", sums[COPIES[0]], "nvbandwidth")
    compare("device to host", runs, "gpu.bandwidth.device_to_host", sums[COPIES[1]], "nvbandwidth")
    return seconds


def measure_kernels(program: Path, runs: list[Run], seconds: int) -> None:
    result = json.loads(timed(program, reading(runs[0], "pci.address"), str(seconds))[1])
    ours, theirs = result["muster"], result["library"]
    row("GEMM, random data", f"{ours} TFLOP/s; {result['library_name']} {theirs}: {ours / theirs:.1%}")
    compare("memory bandwidth", runs, "gpu.bandwidth.memory", result["memcpy"], "cudaMemcpy")
    compare("memory test", runs, "gpu.memory.test_rate", result["memcpy"], "cudaMemcpy")


def measure_burn(muster: Path, seconds: int) -> None:
    run = json.loads(timed(muster, "burn", "--duration", str(seconds), "--format", "json")[1])
    limit = reading(run, "gpu.power.limit")
    # The driver averages power over a second, so the first samples still include the idle time.
    power = reading(run, "gpu.burn.power")[2:]
    checked = sum(r["value"] for r in run["nodes"][0]["readings"] if r["name"] == "gpu.gemm.checked")
    row("burn", f"{run['verdict']}; {checked} products checked at {reading(run, 'gpu.burn.bf16'):.0f} TFLOP/s")
    row("burn power", f"median {statistics.median(power):.0f} W ({min(power):.0f} to {max(power):.0f}) of {limit} W")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--nvbandwidth", type=Path)
    parser.add_argument("--gpu-burn", type=Path, help="with its compare.fatbin beside it")
    parser.add_argument("--sdcguard", metavar="COMMAND", help="such as 'sdcguard check --minutes 1'")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--gemm-seconds", type=int, default=12)
    parser.add_argument("--burn-seconds", type=int, default=30)
    arguments = parser.parse_args()
    muster = arguments.bin / "muster"

    row("GPU", timed("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")[1].strip())
    smi_seconds = measure_quick(muster)
    standard_seconds, runs = measure_standard(muster, arguments.runs)
    report_unit_rates(runs[0])
    if arguments.sdcguard:
        measure_sdcguard(arguments.sdcguard, standard_seconds)
    copy_seconds = measure_nvbandwidth(arguments.nvbandwidth, runs) if arguments.nvbandwidth else None
    if copy_seconds and arguments.gpu_burn:
        burn_seconds = timed(arguments.gpu_burn.resolve(), "-tc", "10", cwd=arguments.gpu_burn.parent)[0]
        total = smi_seconds + copy_seconds + burn_seconds
        parts = f"{smi_seconds:.1f} + {copy_seconds:.1f} + {burn_seconds:.1f}"
        row("the three tools in turn", f"{parts} = {total:.1f} s: {total / standard_seconds:.1f} times standard")
    else:
        row("the three tools in turn", "skipped: give --nvbandwidth and --gpu-burn")
    measure_kernels(arguments.bin / "bench-gemm", runs, arguments.gemm_seconds)
    measure_burn(muster, arguments.burn_seconds)


if __name__ == "__main__":
    main()
