"""The share of a real training step's instructions whose opcode muster's checked kernels also run.

Needs Nsight Compute, and a Python with PyTorch and transformers.
"""

import argparse
import csv
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

METRIC = "sass__inst_executed_per_opcode"


def opcodes_run_by(command: list[str | Path], *options: str) -> Counter[str]:
    ncu = [
        "ncu",
        "--clock-control",
        "none",
        "--cache-control",
        "none",
        "--metrics",
        METRIC,
        "--print-metric-instances",
        "details",
    ]
    output = subprocess.run(
        [*ncu, "--csv", "--page", "raw", *options, *command], capture_output=True, text=True, check=False
    )
    counts: Counter[str] = Counter()
    csv.field_size_limit(sys.maxsize)
    for kernel in csv.DictReader(line for line in output.stdout.splitlines() if line.startswith('"')):
        for opcode, count in re.findall(r"([A-Z][A-Z0-9_]*): ([\d,]+)", kernel[METRIC]):
            counts[opcode] += int(count.replace(",", ""))
    if output.returncode != 0 or not counts:
        raise SystemExit(f"ncu counted nothing in {command[0]}:\n{output.stdout[-2000:]}{output.stderr[-2000:]}")
    return +counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the GPU's PCI address")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()

    training = opcodes_run_by(
        [arguments.python, Path(__file__).with_name("training_step.py")], "--profile-from-start", "off"
    )
    checked = opcodes_run_by([arguments.bin / "bench-units", arguments.address, "16"], "-k", "regex:^(unit|gemm)_")
    total = training.total()
    missing = {opcode: count for opcode, count in training.most_common() if opcode not in checked}
    print(f"the step runs {len(training)} opcodes, and muster {len(checked)}")
    print(f"muster runs the opcode of {1 - sum(missing.values()) / total:.4%} of the step's instructions")
    print("missing:", ", ".join(f"{opcode} {count / total:.5%}" for opcode, count in missing.items()) or "none")


if __name__ == "__main__":
    main()
