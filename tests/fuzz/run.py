"""Fuzzes each parser under the address and undefined-behaviour sanitizers; `make fuzz` builds what it needs.

The corpora in BUILD/fuzz grow from run to run. A crash, any exception but InputError, 10 s for one input or
2 GB of memory is a failure: mend it, and keep the input as tests/fuzz/seeds/PARSER/found-WHAT.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
LONGEST = 32768
# Beside those in seeds/: the project's own files, and other tools' output where that is present.
CAPTURES = "../shared/captures/"
MORE_SEEDS = {
    "gpu-reports": [CAPTURES + kind for kind in ("nvidia-smi-*/*", "dcgm/*", "rocm-smi/*", "infiniband/ibstat*")],
    "smi-table": [CAPTURES + "nvidia-smi-text/table-*"],
    "smi-csv": [CAPTURES + "nvidia-smi-text/query-*"],
    "perftest": [CAPTURES + "infiniband/ib-loopback*"],
    "logs": [CAPTURES + "kernel-log/*.log", CAPTURES + "training-logs/*"],
    "job-files": [CAPTURES + "training-logs/*"],
    "collectives": [CAPTURES + "?ccl-tests/*.log"],
    "fio": [CAPTURES + "fio/*"],
    "topology": [CAPTURES + "infiniband/ibnetdiscover*", CAPTURES + "infiniband/sharp/*"],
    "nhc": [CAPTURES + "azure-nhc/*"],
    "profile": ["profiles/*"],
    "suite": ["examples/*.yaml"],
    "recipe": ["recipes/*"],
    "fio-job": ["src/health/check/storage/*.fio"],
}
MADE = ["archives", "saved-run", "cluster", "gguf", "tokenizer"]


def tiny_tokenizer():
    shown = [*range(33, 127), *range(161, 173), *range(174, 256), *range(256, 324)]
    vocab = {chr(code): number for number, code in enumerate(shown)} | {"ab": 256, "Ġab": 257}
    return {
        "added_tokens": [{"id": 258, "content": "<|e|>", "special": True, "normalized": False, "lstrip": True}],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        "model": {"type": "BPE", "vocab": vocab, "merges": ["a b", "Ġ ab"]},
    }


def plant(name, corpus, muster):
    for pattern in [f"tests/fuzz/seeds/{name}/*", *MORE_SEEDS.get(name, [])]:
        for file in filter(Path.is_file, TOP.glob(pattern)):
            shutil.copyfile(file, corpus / file.name)
    if name == "saved-run":
        for log in HERE.glob("seeds/[cgl]*s/*"):
            run = subprocess.run([muster, "judge", log, "--format=json"], capture_output=True, check=False)
            (corpus / log.name).write_bytes(run.stdout)
    if name == "archives":
        for form in "tar", "gztar", "xztar", "zip":
            shutil.make_archive(str(corpus / form), form, HERE / "seeds/perftest")
        with tarfile.open(corpus / "sosreport", "w", format=tarfile.USTAR_FORMAT) as sosreport:
            sosreport.add(HERE / "seeds/smi-csv/query", "sosreport-n1/sos_commands/nvidia/nvidia-smi_--query-gpu")
            sosreport.add(HERE / "seeds/mlxlink/text", "sosreport-n1/sos_commands/a/mlxlink_-d_0000_08_00.0")
            for log, place in zip(
                HERE.glob("seeds/logs/*"), ["sos_commands/kernel/dmesg", "var/log/messages"], strict=False
            ):
                sosreport.add(log, "sosreport-n1/" + place)
    if name == "cluster":
        for platform in "aks", "cyclecloud", "azureml", "metal":
            command = [muster, "cluster", "init", "--on", platform, "-o", corpus / platform]
            (corpus / platform).unlink(missing_ok=True)
            subprocess.run(command, capture_output=True, check=True)
    if name == "gguf":
        subprocess.run([sys.executable, "-B", HERE.parent / "support/gguf_files.py", corpus], check=True)
    if name == "tokenizer":
        (corpus / "tiny").write_text(json.dumps(tiny_tokenizer(), ensure_ascii=False))
    if name == "corpus":
        (corpus / "packed").write_bytes(gzip.compress((corpus / "lines").read_bytes()))


def fuzz(name, build, seconds):
    folder = build / "fuzz" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    plant(name, folder / "corpus", build / "bin/muster")
    limits = [
        f"-max_total_time={seconds}",
        f"-max_len={LONGEST}",
        "-timeout=10",
        "-rss_limit_mb=2048",
        "-print_funcs=0",
    ]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, open(folder / "log", "w") as log:
        env = os.environ | {"FUZZ_PARSER": name, "FUZZ_FOLDER": scratch}
        env |= {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", "ASAN_OPTIONS": "quarantine_size_mb=32"}
        done = subprocess.run([build / "bin/fuzzer", *limits, "corpus"], cwd=folder, env=env, stderr=log, check=False)
    text = (folder / "log").read_text(errors="replace")
    last = re.findall(r"^(#\d+)\s.*?(cov: \d+)", text, re.M)[-1:]
    verdict = "sound" if done.returncode == 0 else f"FAILED, see {folder}/log"
    print(f"{name}: {verdict}", *(last[0] if last else []), flush=True)
    return done.returncode == 0


def main():
    names = sorted({*MORE_SEEDS, *MADE, *(path.name for path in HERE.glob("seeds/*"))})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("parsers", nargs="*", help=" ".join(names))
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    given = parser.parse_intermixed_args()
    os.environ["MUSTER_HOME"] = str(given.build.resolve() / "fuzz/home")
    with ThreadPoolExecutor(given.jobs) as pool:
        sound = list(pool.map(lambda name: fuzz(name, given.build.resolve(), given.seconds), given.parsers or names))
    sys.exit(0 if all(sound) else 1)


if __name__ == "__main__":
    main()
