"""Measures what needs no GPU: `muster check --level quick`, and `muster judge` on a 1 GB kernel log beside grep."""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROUTINE = [
    "audit: type=1400 audit(1737426093.498:{0}): apparmor=STATUS operation=profile_load name=/usr/bin/man pid={0}",
    "mlx5_core 0000:1a:00.0: mlx5_pcie_event:299:(pid {0}): PCIe slot advertised sufficient power (75W).",
    "nvidia-nvswitch2: open (major={0})",
    "docker0: port 1(veth{0:x}) entered forwarding state",
    "pci 0000:d7:01.0: BAR 13: failed to assign [io  size {0:#x}]",
    "LustreError: {0}:0:(client.c:2289:ptlrpc_expire_one_request()) @@@ Request sent has timed out for slow reply",
]
XID = "NVRM: Xid (PCI:0000:38:00): 13, pid={0}, name=python, Graphics SM Warp Exception on (GPC 8, TPC 5, SM 0)"


def measure(*command: str | Path, runs: int) -> tuple[float, float]:
    """The median seconds, and the most megabytes that any one of its processes held."""
    seconds, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=False)
        seconds.append(time.perf_counter() - start)
        if not done.stdout:
            raise SystemExit(done.stderr)
        peaks.append(int(done.stderr.split()[-1]) * 1024 / 1e6)
    return statistics.median(seconds), max(peaks)


def write_log(path: Path, xid_share: float) -> None:
    generator = random.Random(1)
    lines = []
    for i in range(100_000):
        message = XID if generator.random() < xid_share else generator.choice(ROUTINE)
        lines.append(f"[{i / 7:12.6f}] {message.format(generator.randrange(10**6))}\n")
    block = "".join(lines).encode()
    with path.open("wb") as file:
        while file.tell() < 10**9:
            file.write(block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    muster = parser.parse_args().bin / "muster"

    seconds, peak = measure(muster, "check", "--level", "quick", runs=30)
    print(f"quick: {seconds * 1000:.0f} ms, {peak:.1f} MB")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "kernel.log"
        for name, share in [("one line in 1,000 an Xid", 0.001), ("every line an Xid", 1.0)]:
            write_log(log, share)
            megabytes = log.stat().st_size / 1e6
            seconds, peak = measure(muster, "judge", log, runs=3)
            grep_seconds, _ = measure("grep", "-c", "NVRM: Xid", log, runs=3)
            rates = f"{megabytes / seconds:.0f} MB/s, {peak:.1f} MB"
            print(f"judge, {name}: {rates}; grep for that one pattern {megabytes / grep_seconds:.0f} MB/s")


if __name__ == "__main__":
    main()
