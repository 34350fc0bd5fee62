"""Measures `muster watch` on this machine: its CPU time, its memory, and its scrapes.

With NVIDIA's driver, it also measures what the driver's library takes by itself, and `nvidia-smi -q`.
Three watches run at once: one as it is deployed, one that never surveys, and one under a flood of scrapes.
"""

import argparse
import contextlib
import http.client
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INTERVAL = 15
DRIVER_ALONE = """
import ctypes, re, time
def resident(): return int(re.search(r"VmRSS:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1000
memory, start = resident(), time.process_time()
assert ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2() == 0
print(f"{resident() - memory:.1f} MB, {(time.process_time() - start) * 1000:.0f} ms of CPU to load and start")
"""


def row(what: str, figures: str) -> None:
    # In one write, since threads print.
    print(f"{what:<34}{figures}\n", end="", flush=True)


def stat_of(pid: int) -> list[str]:
    """The fields after the name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def megabytes(pid: int, file: str, field: str) -> float:
    """Zero for a process that has ended."""
    with contextlib.suppress(OSError):
        return sum(map(int, re.findall(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M))) / 1000
    return 0


class Watch:
    def __init__(self, pid: int, port: int) -> None:
        self.pid = pid
        self.port = port

    def family(self) -> list[int]:
        """The watch, its probe, and the probe's jobs."""
        parents = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                parents[int(folder.name)] = int(stat_of(int(folder.name))[1])
        found = [self.pid]
        for member in found:
            found += [pid for pid, parent in parents.items() if parent == member]
        return found

    def cpu_seconds(self) -> float:
        """With that of the jobs that have ended."""
        return sum(int(ticks) for pid in self.family()[:2] for ticks in stat_of(pid)[11:15]) / os.sysconf("SC_CLK_TCK")

    def resident(self) -> float:
        return sum(megabytes(pid, "status", "VmRSS") for pid in self.family()[:2])

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def get(self, path: str) -> tuple[int, str]:
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def surveys(self) -> int:
        return sum(map(int, re.findall(r"^muster_watch_surveys_total\S* (\d+)", self.get("/metrics")[1], re.M)))


@contextlib.contextmanager
def watching(command: list[str], interval: float) -> Iterator[Watch]:
    with tempfile.TemporaryDirectory() as home:
        arguments = [*command, "--listen=127.0.0.1:0", f"--interval={interval}", "-o", f"{home}/changes"]
        env = os.environ | {"MUSTER_HOME": home}
        with subprocess.Popen(arguments, env=env, stderr=subprocess.PIPE, text=True) as process:
            try:
                said = process.stderr.readline() if process.stderr else ""
                if not (port := re.search(r":(\d+)/$", said)):
                    raise SystemExit(said)
                watch = Watch(process.pid, int(port[1]))
                while watch.get("/healthz")[0] != 200:
                    time.sleep(0.05)
                yield watch
            finally:
                process.terminate()


def measure_cpu(command: list[str], what: str, interval: int, rounds: int) -> None:
    with watching(command, interval) as watch:
        time.sleep(2)
        surveys, used, start = watch.surveys(), watch.cpu_seconds(), time.monotonic()
        slowest = 0.0
        for _ in range(rounds):
            time.sleep(INTERVAL)
            asked = time.perf_counter()
            watch.get("/metrics")
            slowest = max(slowest, time.perf_counter() - asked)
        share = (watch.cpu_seconds() - used) / (time.monotonic() - start)
        done = f"{watch.surveys() - surveys} surveys and {rounds} scrapes in {rounds * INTERVAL} s"
        row(what, f"{share:.3%} of a core, {watch.resident():.1f} MB; {done}, the slowest {slowest * 1000:.1f} ms")


def measure_scrapes(command: list[str], count: int) -> None:
    """Every hundredth is on a new connection."""
    with watching(command, 1) as watch:
        seconds, memory = [], []
        connection = watch.connect()
        for number in range(1, count + 1):
            if number % 100 == 0:
                connection.close()
            start = time.perf_counter()
            connection.request("GET", "/metrics")
            body = connection.getresponse().read()
            seconds.append(time.perf_counter() - start)
            if b"muster_node_verdict" not in body:
                raise SystemExit(f"scrape {number} gave {body[:200]!r}")
            if number % max(count // 10, 1) == 0:
                memory.append(watch.resident())
        series = sum(not line.startswith(b"#") for line in body.splitlines())
        ranks = statistics.quantiles(seconds, n=1000)
        times = f"median {ranks[499] * 1000:.2f} ms, 99.9% {ranks[998] * 1000:.2f}, slowest {max(seconds) * 1000:.2f}"
        row(f"{count} scrapes", f"{times}; {series} series, {len(body)} bytes; {watch.surveys()} surveys")
        row("MB after each tenth of them", " ".join(f"{value:.1f}" for value in memory))


def measure_peak(command: list[str]) -> None:
    """A survey's jobs share most of their pages, so this counts each page once (PSS)."""
    with watching(command, 0.1) as watch:
        done = threading.Event()
        threading.Timer(5, done.set).start()
        peak = 0.0
        while not done.is_set():
            peak = max(peak, sum(megabytes(pid, "smaps", "Pss") for pid in watch.family()))
        row("highest sample during surveys", f"{peak:.1f} MB in all processes, the driver's library included")


def measure_driver() -> None:
    if not shutil.which("nvidia-smi"):
        row("the driver", "skipped: no nvidia-smi")
        return
    row("GPU", subprocess.check_output(["nvidia-smi", "-L"], text=True).partition(" (")[0])
    row("NVML alone", subprocess.check_output([sys.executable, "-c", DRIVER_ALONE], text=True).strip())
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for _ in range(5):
        subprocess.run(["nvidia-smi", "-q"], stdout=subprocess.DEVNULL, check=True)
    each = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / 5
    row("nvidia-smi -q", f"{each * 1000:.0f} ms of CPU: {each / INTERVAL:.3%} of a core at the same interval")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--rounds", type=int, default=6, help=f"of {INTERVAL} s, over which CPU time is taken")
    parser.add_argument("--scrapes", type=int, default=100000)
    parser.add_argument("flags", nargs="*", help="for muster watch, after --")
    arguments = parser.parse_args()
    command = [str(arguments.bin.resolve() / "muster"), "watch", *arguments.flags]

    measure_driver()
    measure_peak(command)
    with ThreadPoolExecutor() as pool:
        for task in [
            pool.submit(measure_cpu, command, "as deployed", INTERVAL, arguments.rounds),
            pool.submit(measure_cpu, command, "between surveys", 3600, arguments.rounds),
            pool.submit(measure_scrapes, command, arguments.scrapes),
        ]:
            task.result()


if __name__ == "__main__":
    main()
