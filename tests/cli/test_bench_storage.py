"""muster bench storage on this machine, with the real fio."""

import json
import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import finish, installed, judge, muster, processes_with, require, start, wait_until
from storage_tools import SMALL, around_fio, figures, workloads

RUN = 'echo "$jobs" | $real "$@"'


@pytest.fixture
def folder(tmp_path):
    """Its name would mislead fio's parser. Every test also shows that it is left as it was."""
    require("fio")
    path = tmp_path / "a:b ${HOME};#c"
    path.mkdir()
    (path / "data.0").write_text("mine")
    yield path
    wait_until(lambda: not processes_with(f"MUSTER_HOME={tmp_path}"))
    wait_until(lambda: os.listdir(path) == ["data.0"])
    assert (path / "data.0").read_text() == "mine"


def bench(folder, *arguments, **options):
    return muster("bench", "storage", folder, "--format", "json", *arguments, **options)


def run_jobs(folder, text, **options):
    return bench(folder, "--job-file", "-", stdin=text, **options)


def test_the_figures_are_those_that_fio_gave(folder, tmp_path):
    env = around_fio(tmp_path / "bin", f"{RUN} | tee {tmp_path}/$(date +%s%N).json")
    result = bench(folder, *SMALL, "--checkpoint", "2.5TB", env=env)
    assert (result.code, result.err, os.listdir(folder)) == (0, "", ["data.0"])
    totals = workloads(result)
    names = ["checkpoint-write", "dataset-read", "random-read", "random-write", "small-files-write", "small-files-read"]
    assert list(totals) == names
    reports = [file.read_text() for file in sorted(tmp_path.glob("*.json"))]
    jobs = {job["jobname"]: job for text in reports if text for job in json.loads(text[text.find("{") :])["jobs"]}
    for name, total in totals.items():
        own = jobs[name]["write" if name.endswith("write") else "read"]
        assert total["bandwidth_mb_s"] == pytest.approx(own["bw_bytes"] / 1e6, rel=1e-3)
        assert total["iops"] == pytest.approx(own["iops"], rel=1e-3)
        assert total["p99_ms"] == own["clat_ns"]["percentile"]["99.000000"] / 1e6
    assert figures(result, "storage.operations")["small-files-write"] <= 20
    checkpoint = totals["checkpoint-write"]
    assert checkpoint["checkpoint_seconds"] >= 0.999 * 2.5e6 / checkpoint["bandwidth_mb_s"]
    assert figures(judge(result.out), "storage.bandwidth") == figures(result, "storage.bandwidth")


def test_the_report_for_people(folder):
    result = muster("bench", "storage", folder, *SMALL, "--workload", "Checkpoint-Write")
    assert result.out.startswith(f"{folder} was measured on ")
    assert "p99.9 ms" in result.out
    assert "A checkpoint of 1 TB from 1 node would take" in result.out
    assert "dataset-read" not in result.out
    assert muster("runs", "show", "last").out == result.out


def test_time_that_fio_does_not_count_is_in_the_checkpoint(folder, tmp_path):
    """BlobFuse's file cache uploads a file when it is closed."""
    env = around_fio(tmp_path / "bin", f"{RUN}; sleep 3")
    result = bench(folder, *SMALL, "--workload=checkpoint-write", "--checkpoint=80MiB", env=env)
    assert workloads(result)["checkpoint-write"]["checkpoint_seconds"] > 10


def test_the_printed_jobs_run_by_hand(tmp_path):
    jobs = muster("bench", "storage", "--print-jobs", *SMALL, "--workload=checkpoint-write,small-files").out
    jobs = jobs.replace("direct=1", "direct=0")
    report = subprocess.run([installed("fio"), "--output-format=json", "-"], input=jobs.encode(), capture_output=True)
    assert list(workloads(judge(report.stdout))) == ["checkpoint-write", "small-files-write", "small-files-read"]
    assert sum(file.stat().st_size for file in tmp_path.glob("data.*")) <= 8 << 20
    assert len(list(tmp_path.glob("small.*"))) == 20


def test_a_job_file_as_people_save_it(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    text = f"""\ufeff; mine
        [global]
        directory={tmp_path}/elsewhere
        size = 1M ; each
        blocksize=64k
        [fill]
        RW=write
        numjobs=2
        verify=crc32c

        [mix]
        stonewall
        rw=randrw
        [beside]
        name=other
        filename=f
        [fill]
        wait_for_previous
        rw=read
    """
    result = run_jobs(folder, text.replace("\n", "\r\n"))
    assert result.code == 0, result.out
    moved = figures(result, "storage.bytes")
    assert moved.pop("mix/read") + moved.pop("mix/write") == 1 << 20
    assert moved == {"fill/read": 2 << 20, "fill/write": 2 << 20, "other": 1 << 20, "fill (2)": 1 << 20}
    assert not os.listdir(tmp_path / "elsewhere")


def test_every_line_that_could_reach_outside_is_listed(folder, tmp_path):
    outside = tmp_path / "outside"
    lines = [f"filename={outside}", "filename=a:../../outside", "filename_format=${HOME}", "[../outside]"]
    lines += [f"exec_prerun=touch {outside}", "include other.fio", "ioengine=exec", f"write_bw_log={outside}"]
    lines += ["opendir=.", "fill_device", "name=..", f"mem=mmap:{outside}"]
    result = run_jobs(folder, "\n".join(["[global]", "size=1m", "[a]", *lines]))
    assert result.code == 2
    assert [int(line.split("line ")[1].split(":")[0]) for line in result.err.splitlines()] == [
        *range(4, 4 + len(lines))
    ]
    assert not outside.exists()


def test_whatever_is_accepted_holds_no_path_and_reads_back_the_same():
    chance = random.Random(6)
    starts = ["filename=", "filename_format=", "name=", "write_lat_log=", "directory=", "Filename =", "[", "", "bs="]
    pieces = ["a", "b", "4k", ".", "/", ":", "]", "$", "$jobnum", ";", " ", "=", "\t", "\n", "stonewall"]
    accepted = 0
    for _ in range(200):
        line = chance.choice(starts) + "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        first = muster("bench", "storage", "--print-jobs", "--job-file=-", stdin=f"[j]\nsize=1m\n{line}")
        assert first.code in (0, 2), line
        if first.code == 0:
            accepted += 1
            assert not re.search(r"/|\.\.|\$(?!jobnum)|directory", first.out), line
            assert muster("bench", "storage", "--print-jobs", "--job-file=-", stdin=first.out).out == first.out, line
    assert 20 < accepted < 180


@pytest.mark.parametrize(
    ("jobs", "words"),
    [
        ("", "holds no job"),
        ("size=1m", "line 1: an option must follow a [section]"),
        ("[a]\nsize=50%", "line 1: muster cannot tell how much [a] writes"),
        ("[a]\nsize=500t\nnumjobs=2", "the test would write 1000 TiB"),
        ("[a]\nfilesize=4k-1t\nnrfiles=900", "the test would write 900 TiB"),
        ("[a]\nsize=1m\noffset=900t", "the test would write 900 TiB"),
    ],
)
def test_a_job_file_that_cannot_run(folder, jobs, words):
    result = run_jobs(folder, jobs)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give the PATH"),
        (["absent"], "there is no folder absent"),
        ([".", "--workload=dataset-raed"], "did you mean 'dataset-read'?"),
        ([".", "--size=4 gigs"], "written like 4GiB"),
        ([".", "--job-file=a", "--size=1G"], "takes the place of"),
        ([".", "--workload=small-files", "--checkpoint=1TB"], "needs the workload checkpoint-write"),
        (["--claim=a"], "go with --kube"),
        (["here", "--hosts=a"], "must start with /"),
    ],
)
def test_bad_usage(folder, arguments, words):
    result = muster("bench", "storage", *arguments)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_what_could_not_be_measured_is_unknown(folder, tmp_path):
    missing = bench(folder, *SMALL, env={"PATH": str(tmp_path)})
    assert missing.code == 3
    assert "install the package fio" in missing.finding("storage.bench")["message"]
    mistyped = run_jobs(folder, "[a]\nsize=1m\niodpeth=4\n[b]\nstonewall\nsize=1m")
    assert (mistyped.code, list(workloads(mistyped))) == (3, ["b"])
    assert "iodpeth" in mistyped.finding("storage.bench", "a")["message"]


def test_wrong_data_is_a_fault(folder):
    common = "[global]\nstonewall\nsize=1m\nfilename=f\nverify=pattern\n"
    result = run_jobs(folder, f"{common}[w]\nrw=write\nverify_pattern=0x11\n[r]\nrw=read\nverify_pattern=0x22")
    assert (result.code, result.problems) == (1, [("fail", "storage.bench", "r")])
    assert result.finding("storage.bench", "r")["cause"] == "corrupt"


def test_a_fio_that_hangs_is_given_up(folder, tmp_path):
    env = around_fio(tmp_path / "bin", "touch file; exec sleep 600")
    result = bench(folder, "--job-file=-", "--deadline=1s", stdin="[a]\nrw=write\nsize=1m", env=env)
    assert result.code == 3
    assert "hung" in result.finding("storage.bench")["message"]


@pytest.mark.parametrize("ending", ["interrupt", "kill muster", "kill the probe"])
def test_fio_and_its_files_go_however_the_run_ends(folder, ending):
    Path("slow.fio").write_text("[a]\nrw=write\nsize=1m\nnumjobs=2\nrate=40k\ntime_based\nruntime=600")
    process = start("bench", "storage", folder, "--job-file=slow.fio", "--format=json")
    wait_until(lambda: any(folder.glob("*/a.1.0")))
    if ending == "kill the probe":
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGKILL)
    else:
        process.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
    assert finish(process).code == (-signal.SIGKILL if ending == "kill muster" else 3)


def test_only_scratch_folders_that_have_expired_are_swept(folder):
    expired = folder / "muster-bench-1700000000-0123abcd-7"
    kept = [folder / "muster-bench-9999999999-0123abcd-7", folder / "muster-bench-1700000000-results"]
    for path in [expired, *kept]:
        path.mkdir()
    (expired / "link").symlink_to(folder)
    assert run_jobs(folder, "[a]\nsize=4k").code == 0
    assert not expired.exists()
    for path in kept:
        path.rmdir()
