"""Measures `muster data tokenize` with GPT-2's tokenizer: one core, all cores, Parquet and giant documents.

Run it with a Python that has scripts/data-requirements.txt and gigatoken; bench/corpus.py makes the corpus.
"""

import argparse
import filecmp
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CPUS = sorted(os.sched_getaffinity(0))
ONE_CORE = ["taskset", "--cpu-list", str(CPUS[-1])]
Command = list[str | Path]
PEERS: Command = [sys.executable, Path(__file__).with_name("data_peers.py")]


@dataclass(order=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float = 0


def measure(*commands: Command) -> Cost:
    """Of commands that run side by side. The memory is the most that one process held, or this one if that is more."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        processes = [subprocess.Popen(command, stdout=log, stderr=log) for command in commands]
        ends = [os.wait4(process.pid, 0) for process in processes]
        wall = time.perf_counter() - start
        if any(status for _, status, _ in ends):
            log.seek(0)
            raise SystemExit(log.read().decode()[-2000:])
    usages = [usage for _, _, usage in ends]
    return Cost(sum(u.ru_utime + u.ru_stime for u in usages), wall, max(u.ru_maxrss for u in usages) * 1024 / 1e6)


def peer(*arguments: str | Path, one_core: bool = True) -> Cost:
    command = [*(ONE_CORE if one_core else []), *PEERS, *arguments]
    wall, cpu = map(float, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split())
    return Cost(cpu, wall)


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.corpus: Path = arguments.corpus
        self.megabytes = self.corpus.stat().st_size / 1e6

    def tokenize(self, source: Path, threads: int = 1, out: str = "ours", *options: str, end: bool = True) -> Command:
        for old in self.folder.glob(f"{out}.*"):
            old.unlink()
        command = [self.arguments.bin / "muster", "data", "tokenize", source, "--tokenizer", self.arguments.tokenizer]
        command += ["--append-eod"] if end else []
        return [*command, "--to=megatron", f"--threads={threads}", "-o", self.folder / out, *options]

    def pack(self, source: Path) -> Path:
        packed = self.folder / f"{source.name}.zst"
        subprocess.run(["zstd", "-qf", source, "-o", packed], check=True)
        return packed

    def sample(self, step: int) -> Path:
        """Every so many documents, for the slow peers."""
        with self.corpus.open("rb") as corpus, (self.folder / f"sample-{step}.jsonl").open("wb") as sample:
            sample.writelines(itertools.islice(corpus, 0, None, step))
        return Path(sample.name)

    def scaled(self, cost: Cost, sample: Path) -> Cost:
        factor = self.corpus.stat().st_size / sample.stat().st_size
        return Cost(cost.cpu * factor, cost.wall * factor)

    def require_same(self, theirs: str) -> None:
        for suffix in "bin", "idx":
            if not filecmp.cmp(self.folder / f"ours.{suffix}", self.folder / f"{theirs}.{suffix}", shallow=False):
                raise SystemExit(f"{theirs}.{suffix} differs from muster's")

    def megatron(self, sample: Path) -> Cost:
        """Less a run on one document. It reads no archives, so it gets plain text."""
        script: Command = [*ONE_CORE, "env", f"PYTHONPATH={self.arguments.megatron}", self.arguments.megatron_python]
        script += [self.arguments.megatron / "tools/preprocess_data.py"]
        script += ["--tokenizer-type=HuggingFaceTokenizer", "--tokenizer-model", self.arguments.tokenizer]
        script += ["--append-eod", "--workers=1", "--output-prefix", self.folder / "megatron", "--input"]
        start = min(measure([*script, self.sample(sys.maxsize)]) for _ in range(2))
        cost = measure([*script, sample])
        measure(self.tokenize(sample))
        self.require_same("megatron_text_document")
        return Cost(cost.cpu - start.cpu, cost.wall - start.wall)

    def one_core(self) -> None:
        packed, tokenizer = self.pack(self.corpus), self.arguments.tokenizer
        rounds = [
            (measure([*ONE_CORE, *self.tokenize(packed)]), peer("gigatoken", tokenizer, packed, self.folder / "theirs"))
            for _ in range(self.arguments.rounds)
        ]
        self.require_same("theirs")
        ours, theirs = (sorted(costs)[len(costs) // 2] for costs in zip(*rounds, strict=True))
        sample = self.sample(self.arguments.sample_step)
        costs = {"muster": ours, "Gigatoken": theirs}
        costs["tiktoken"] = self.scaled(peer("tiktoken", tokenizer, sample), sample)
        if self.arguments.megatron:
            costs["preprocess_data.py"] = self.scaled(self.megatron(sample), sample)
        print(f"One core, {self.megabytes:.0f} MB; muster holds {ours.megabytes:.0f} MB")
        for name, cost in costs.items():
            rates = f"{self.megabytes / cost.wall:7.1f} MB/s, {self.megabytes / cost.cpu:7.1f} MB per CPU-second"
            print(f"  {name:20}{rates}; muster is {cost.wall / ours.wall:.2f} and {cost.cpu / ours.cpu:.2f} times that")

    def scaling(self, name: str, copies_of: Callable[[int], Path]) -> None:
        """One thread gets its share of the copies: given all, it alone would have met every word before."""
        cores, share = len(CPUS), self.arguments.copies_per_thread
        source = copies_of(share)
        one = sorted(measure(self.tokenize(source)) for _ in range(3))[1]
        rate = self.megabytes * share / one.wall
        print(f"{name}: one thread {rate:.0f} MB/s on {share} copies, in {one.megabytes:.0f} MB")
        source = copies_of(share * cores)
        many = sorted((measure(self.tokenize(source, cores)) for _ in range(3)), key=lambda cost: cost.wall)[1]
        # Processes that share nothing show what the machine itself can do.
        apart = measure(*(self.tokenize(source, 1, "ours", f"--parts={cores}", f"--part={i}") for i in range(cores)))
        for label, cost, held in [("threads", many, many.megabytes / cores), ("processes", apart, apart.megabytes)]:
            efficiency = one.wall / cost.wall
            speed = f"{rate * cores * efficiency:.0f} MB/s, efficiency {efficiency:.0%}"
            print(f"  {cores} {label}: {speed}, {cost.cpu / cost.wall:.1f} cores busy, {held:.0f} MB each")

    def all_cores(self) -> None:
        # Five to the corpus is the size of SlimPajama's shards.
        subprocess.run(["split", "--number=l/5", self.corpus, self.folder / "piece-"], check=True)
        pieces = [self.pack(piece) for piece in sorted(self.folder.glob("piece-??"))]

        def shards(copies: int) -> Path:
            (folder := self.folder / f"shards-{copies}").mkdir(exist_ok=True)
            for number, piece in enumerate(pieces * copies):
                (folder / f"{number:05}.jsonl.zst").unlink(missing_ok=True)
                os.link(piece, folder / f"{number:05}.jsonl.zst")
            return folder

        def one_file(copies: int) -> Path:
            with (self.folder / "large.jsonl").open("wb") as large:
                subprocess.run(["cat", *[self.corpus] * copies], stdout=large, check=True)
            return Path(large.name)

        self.scaling("zstd shards", shards)
        self.scaling("One plain file", one_file)

    def as_parquet(self, source: Path, compression: str, group_rows: int) -> Path:
        path = self.folder / f"{source.stem}-{compression}-{group_rows}.parquet"
        subprocess.run([*PEERS, "write_parquet", source, path, compression, str(group_rows)], check=True)
        return path

    def parquet(self) -> None:
        """Rates are of the same corpus as JSON Lines. FineWeb-Edu has 1,000 rows in a group; pandas, a million."""
        snappy = self.as_parquet(self.corpus, "snappy", 1000)
        sources = {
            "JSON Lines": self.corpus,
            "JSON Lines, zstd": self.pack(self.corpus),
            "Parquet, snappy": snappy,
            "Parquet, zstd": self.as_parquet(self.corpus, "zstd", 1000),
            "Parquet, one group": self.as_parquet(self.corpus, "snappy", 10**6),
        }
        for threads in sorted({1, len(CPUS)}):
            print(f"{threads} of {len(CPUS)} cores, {self.megabytes:.0f} MB")
            measure(self.tokenize(self.corpus, threads, "theirs"))
            rounds: dict[str, list[Cost]] = {name: [] for name in sources}
            for _, (name, source) in itertools.product(range(self.arguments.rounds), sources.items()):
                rounds[name].append(measure([*(ONE_CORE if threads == 1 else []), *self.tokenize(source, threads)]))
                self.require_same("theirs")
            costs = {name: sorted(each, key=lambda cost: cost.wall)[len(each) // 2] for name, each in rounds.items()}

            sample = self.sample(self.arguments.sample_step)
            small = self.as_parquet(sample, "snappy", 1000)
            theirs = peer("hugging_face", self.arguments.tokenizer, small, self.folder / "hf", one_core=threads == 1)
            measure(self.tokenize(small, end=False))
            if not filecmp.cmp(self.folder / "ours.bin", self.folder / "hf.bin", shallow=False):
                raise SystemExit("Hugging Face's ids differ from muster's")
            costs["pyarrow and tokenizers"] = self.scaled(theirs, sample)

            for name, cost in costs.items():
                rates = f"{self.megabytes / cost.wall:7.1f} MB/s, {self.megabytes / cost.cpu:7.1f} MB per CPU-second"
                held = f", {cost.megabytes / threads:.0f} MB a thread" if cost.megabytes else ""
                print(f"  {name:24}{rates}; {costs['JSON Lines'].wall / cost.wall:.0%} of JSON Lines{held}")
            factor = costs["pyarrow and tokenizers"].wall / costs["Parquet, snappy"].wall
            print(f"  From Parquet, muster is {factor:.1f} times as fast as pyarrow and tokenizers")

    def giants(self) -> None:
        source = self.folder / "giant.jsonl"
        for name, megabytes in [
            ("document", 10),
            ("document", 100),
            ("run of one letter", 1),
            ("run of one letter", 10),
        ]:
            with self.corpus.open() as corpus, source.open("w") as giant:
                giant.write('{"text": "')
                while giant.tell() < megabytes * 10**6:
                    text = json.loads(corpus.readline())["text"] if name == "document" else "a" * 1000
                    giant.write(json.dumps(text, ensure_ascii=False)[1:-1])
                giant.write('"}\n')
            cost = measure(self.tokenize(source))
            print(f"A {name} of {megabytes} MB: {cost.cpu:.2f} CPU-seconds, {cost.megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--tokenizer", type=Path, required=True, help="the folder of openai-community/gpt2; `parquet` takes any"
    )
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--folder", default="/dev/shm", help="for inputs and output; a disk would set the pace")
    parser.add_argument("--megatron", type=Path, help="a checkout of Megatron-LM")
    parser.add_argument("--megatron-python", default=sys.executable)
    parser.add_argument("--sample-step", type=int, default=10, help="the slow peers get one document in this many")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--copies-per-thread", type=int, default=2)
    parser.add_argument("--only", nargs="+", default=["one_core", "all_cores", "parquet", "giants"])
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            getattr(Bench(arguments, Path(folder)), name)()


if __name__ == "__main__":
    main()
