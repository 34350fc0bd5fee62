"""Times `muster judge` on a saved run of many full nodes, and gives its peak memory.

Each node is a `standard` check of eight fake GPUs and eight adapters, so this needs the fakes of `make test`.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/support"))


def check_one_node(folder: Path) -> str:
    machine = importlib.import_module("machine").Machine(folder / "root")
    fakes = importlib.import_module("harness").FakeLibraries(folder / "fakes")
    fakes.set({"ports": 8})
    for index in range(8):
        machine.nvidia(index)
        machine.port(f"mlx5_{index}")
    return str(machine.check(level="standard", env=fakes.with_verbs).out)


def write_run(run: str, nodes: int, path: Path) -> None:
    """Repeats the node's text as muster wrote it, with a name and UUIDs of its own each time."""
    start = run.index("{", run.index('"nodes"'))
    end = run.rindex("}", 0, run.rindex("]")) + 1
    with open(path, "w") as file:
        file.write(run[:start])
        for number in range(nodes):
            node = run[start:end].replace('"node7"', f'"n{number}"').replace('"GPU-', f'"GPU-{number}-')
            file.write(",\n" * (number > 0) + node)
        file.write(run[end:])


def measure(muster: Path, path: Path, *options: str) -> None:
    start = time.perf_counter()
    with subprocess.Popen([muster, "judge", path, *options], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 0:
        raise SystemExit(f"the healthy run was not judged so: exit code {os.waitstatus_to_exitcode(status)}")
    print(
        f"muster judge {' '.join(options)}: {time.perf_counter() - start:.1f} s,",
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--nodes", type=int, default=10000)
    arguments = parser.parse_args()
    programs = arguments.bin.resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.setdefault("MUSTER_BUILD", str(programs.parent))
        os.environ |= {"MUSTER_HOME": str(folder / "home"), "MUSTER_IMDS_ENDPOINT": "127.0.0.1:1"}
        path = folder / "run.json"
        write_run(check_one_node(folder), arguments.nodes, path)
        print(f"{arguments.nodes} nodes in {path.stat().st_size / 1e9:.2f} GB")
        for form in "text", "json":
            measure(programs / "muster", path, "--format", form)


if __name__ == "__main__":
    main()
