"""The active tests, against fake CUDA."""

import csv
import os
import pty
import signal

import pytest
from harness import BUILD, finish, muster, processes_with, start, wait_until


def standard(machine, *arguments, **options):
    return machine.check(*arguments, level="standard", **options)


def burn(machine, *arguments):
    return muster("burn", "--root", machine.root, "--format", "json", *arguments, env=machine.env)


def test_all_eight_are_tested_and_keep_their_names(machine, gpus):
    # CUDA numbers them in reverse, so a mix-up would swap the figures.
    gpus({f"{i}.tflops": 750 + i for i in range(8)})
    result = standard(machine)
    assert (result.code, result.problems) == (0, [])
    assert {r["component"]: round(r["value"]) for r in result.readings("gpu.gemm.bf16")} == {
        f"gpu{i}": 750 + i for i in range(8)
    }
    assert len(result.readings("gpu.bandwidth.peer")) == 8 * 7
    assert {r["value"] for r in result.readings("gpu.gemm.sms_checked")} == {132}


@pytest.mark.parametrize(
    ("settings", "status", "check", "words"),
    [
        ({"1.tflops": 600}, "fail", "gpu.gemm", "20% below the median of 4 comparable GPUs (750); measured twice"),
        ({"1.tflops": 700}, "warn", "gpu.gemm", "7% below"),
        ({"1.memory_gbs": 2400}, "fail", "gpu.bandwidth", "memory at 2400 GB/s"),
        ({"1.peer_gbs": 200}, "fail", "nvlink.bandwidth", "200 GB/s"),
        ({"1.bad_sm": 77}, "fail", "gpu.gemm", "SM 77 computed"),
        ({"1.integer_error": 1}, "fail", "gpu.stress", "the CPU computes"),
        ({"1.garbles_host": 1}, "fail", "gpu.bandwidth", "to the host and back arrived wrong"),
        ({"1.stuck_word": 2000000}, "fail", "gpu.memory", f"offset {8 * 2000000:#x}"),
        ({"1.uncorrected_by_load": 1}, "fail", "gpu.ecc", "1 uncorrected"),
        ({"1.verify_pattern": 214}, "fail", "gpu.stress", "during gpu.bandwidth"),
        ({"1.idle_kernel": "gemm_wgmma"}, "unknown", "gpu.gemm", "did not compute"),
        ({"1.idle_kernel": "verify_pattern"}, "unknown", "gpu.bandwidth", "did not verify"),
        ({"1.crash": "gemm_wgmma"}, "unknown", "gpu.gemm", "crashed in the GEMM"),
        (
            {"1.cuModuleLoadData": 200},
            "unknown",
            "gpu.stress",
            "do not load on compute capability 9.0 with a driver for CUDA 12.2",
        ),
        ({"1.major": 5}, "unknown", "gpu.stress", "no kernels for compute capability 5.0"),
        ({"1.used_mib": 40000}, "unknown", "gpu.stress", "a process that cannot be seen from here (39.1 GiB)"),
    ],
)
def test_a_fault_under_load_names_its_gpu(machine, gpus, settings, status, check, words):
    gpus({"count": 4} | settings)
    result = standard(machine, *([] if "peer_gbs" in str(settings) else ["--skip", "nvlink.bandwidth"]))
    assert result.problems == [(status, check, "gpu1")]
    assert words in result.finding(check, "gpu1", status)["message"]


def test_a_hung_test_costs_only_its_gpu(machine, gpus):
    fakes = gpus({"count": 3, "1.hang": "cuInit"})
    result = standard(machine, "--timeout", "0.7")
    assert result.problems == [("unknown", "gpu.stress", "gpu1")]
    assert "hung in starting CUDA" in result.finding("gpu.stress")["message"]
    assert len(result.readings("gpu.bandwidth.peer")) == 2
    assert processes_with(fakes.folder) == []


def test_one_bad_sample_does_not_fail_a_gpu(machine, gpus):
    fakes = gpus({"count": 4, "2.first_slow": 0.7})
    assert standard(machine, "--only", "gpu.gemm").problems == []
    assert fakes.contexts() == [0, 1, 2, 2, 3]


@pytest.mark.parametrize(("rate", "statuses"), [(49, []), (35, ["fail", "fail"])])
def test_host_copies_are_allowed_their_noise(machine, gpus, rate, statuses):
    gpus({"count": 4, "1.host_gbs": rate})
    assert standard(machine, "--only", "gpu.bandwidth").problems == [(s, "gpu.bandwidth", "gpu1") for s in statuses]


def test_a_busy_gpu_is_left_alone_unless_forced(machine, gpus):
    fakes = gpus({"count": 3, "1.pid": os.getpid(), "0.utilisation": 100})
    result = standard(machine)
    assert (result.code, result.problems) == (3, [("unknown", "gpu.stress", "gpu1")])
    assert f"process {os.getpid()}" in result.finding("gpu.stress")["message"]
    assert set(fakes.contexts()) == {0, 2}
    assert standard(machine, "--force").problems == []
    assert 1 in fakes.contexts()


def test_one_mig_gpu_does_not_block_its_neighbours(machine, gpus):
    fakes = gpus({"count": 3, "1.mig": 1})
    result = standard(machine)
    assert (result.problems, result.finding("gpu.stress", "gpu1")["status"]) == ([], "skip")
    assert set(fakes.contexts()) == {0, 2}


def test_gpus_outside_cuda_visible_devices_are_not_touched(machine, gpus):
    fakes = gpus({"count": 3})
    result = standard(machine, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert set(fakes.contexts()) == {2}
    assert "CUDA_VISIBLE_DEVICES" in result.finding("gpu.stress", "gpu0", "skip")["message"]


def test_a_missing_cuda_library_is_unknown(machine, gpus, tmp_path):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has the real library")
    gpus({"count": 1})
    (tmp_path / "libnvidia-ml.so.1").symlink_to(BUILD / "fakes" / "libnvidia-ml.so.1")
    result = standard(machine, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert result.problems == [("unknown", "gpu.stress", "gpu0")]
    assert "libcuda.so.1" in result.finding("gpu.stress")["message"]


@pytest.mark.parametrize(("major", "kernel"), [(7, "fma"), (8, "mma"), (10, "mma"), (15, "mma")])
def test_a_figure_meets_only_an_expectation_for_its_own_method(machine, gpus, major, kernel):
    gpus({"count": 1, "major": major, "tflops": 200})
    result = standard(machine)
    assert result.readings("gpu.gemm.bf16")[0]["method"].startswith(f"{kernel}/")
    finding = result.finding("gpu.gemm")
    assert finding["status"] == "pass"
    assert "above the floor for such a GPU" in finding["message"]


def test_gpus_that_are_all_slow_are_caught_by_the_profile(machine, gpus):
    gpus({"count": 3, "tflops": 500})
    assert standard(machine, "--only", "gpu.gemm").problems == [("fail", "gpu.gemm", f"gpu{i}") for i in range(3)]


def test_only_like_gpus_are_peers(machine, gpus):
    gpus({"count": 4, "3.model": "NVIDIA L4", "3.tflops": 60, "2.limit": 400000, "2.tflops": 550})
    assert standard(machine, "--only", "gpu.gemm").problems == []


def test_one_slow_path_is_held_to_the_floor(machine, gpus):
    gpus({"count": 4, "2.from0": 100})
    profile = machine.profile("expect: [{reading: gpu.bandwidth.peer, method: copy-engine/4MiB, floor: 335}]")
    result = standard(machine, "--only", "nvlink.bandwidth", *profile)
    assert result.problems == [("fail", "nvlink.bandwidth", "gpu2")]
    assert "from gpu0 at 100 GB/s" in result.finding("nvlink.bandwidth", status="fail")["message"]


def test_injected_errors_are_named_and_marked(machine, gpus):
    gpus({"count": 1})
    result = standard(machine, "--inject", "sm:17,memory:0x1234")
    assert result.run["injected"]
    assert "SM 17" in result.finding("gpu.gemm")["message"]
    assert "offset 0x1234 " in result.finding("gpu.memory")["message"]
    assert standard(machine, "--inject", "sm:500").problems == [("unknown", "gpu.gemm", "gpu0")]


def test_deep_adds_patterns_and_a_burn(machine, gpus):
    gpus({"count": 1})
    result = machine.check("--duration", "20", level="deep")
    assert result.problems == []
    assert result.readings("gpu.memory.tested")[0]["method"] == "16-patterns"
    assert len(result.readings("gpu.burn.power")[0]["value"]) == 20


@pytest.mark.parametrize(
    ("settings", "status", "cause"),
    [
        ({"1.warming": 3}, "fail", "overheated"),
        ({"1.fading": 0.004}, "fail", "drift"),
        ({"1.fading": 0.0016}, "warn", "drift"),
        ({"1.reasons": 0x24}, "warn", "slowdown"),
        ({"1.reasons": 0x48}, "fail", "hardware-slowdown"),
        ({"1.bad_sm": 3}, "fail", "corruption"),
        ({"1.nvmlDeviceGetTemperature": 3}, "unknown", "failed"),
    ],
)
def test_burn_findings(machine, gpus, settings, status, cause):
    gpus({"count": 2, "model": "X"} | settings)
    result = burn(machine, "--duration", "1m", "--only", "gpu.burn")
    assert result.problems == [(status, "gpu.burn", "gpu1")]
    assert result.finding("gpu.burn", status=status)["cause"] == cause


def test_burn_stops_at_the_limit_and_writes_its_samples(machine, gpus, tmp_path):
    gpus({"count": 1, "warming": 2, "uuid": '=HYPERLINK("x")'})
    assert burn(machine, "--max-temp", "60", "--csv", tmp_path / "burn.csv").code == 1
    with open(tmp_path / "burn.csv") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["temperature_c"]) for row in rows] == list(range(42, 62, 2))
    assert (rows[0]["uuid"], rows[0]["clock_reasons"]) == ('\'=HYPERLINK("x")', "0x4")


def test_burn_without_a_gpu_is_no_pass(machine):
    assert burn(machine, "--duration", "1").code == 3


def test_burn_is_live_on_a_terminal(machine, gpus):
    gpus({"count": 1, "real_time": 1})
    ours, theirs = pty.openpty()
    process = start(
        "burn", "--root", machine.root, "--duration", "2", env=machine.env | {"TERM": "xterm"}, stderr=theirs
    )
    process.communicate()
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "750 TFLOP/s  40 °C  695 W  1980 MHz  at its power limit" in shown


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_muster_leaves_no_process(machine, gpus, how):
    fakes = gpus({"count": 3, "real_time": 1, "2.hang": "gemm_wgmma"})
    process = start("burn", "--root", machine.root, "--format", "json", env=machine.env)
    wait_until(lambda: len(fakes.contexts()) == 3)
    process.send_signal(how)
    result = finish(process)
    if how == signal.SIGINT:
        assert processes_with(fakes.folder) == []
        assert (result.code, result.problems) == (3, [("unknown", "gpu.burn", f"gpu{i}") for i in range(3)])
        assert result.finding("gpu.ecc")["status"] == "pass"
    wait_until(lambda: not processes_with(fakes.folder), 5)


def test_an_uncorrectable_error_on_a_link_is_a_fault(machine, gpus):
    gpus({"count": 2, "1.peer_error": 220})
    assert ("fail", "gpu.stress", "gpu1") in standard(machine, "--only", "nvlink.bandwidth,gpu.stress").problems


def test_a_slow_site_check_does_not_hide_what_the_load_provoked(machine, gpus, tmp_path):
    gpus({"count": 2, "1.uncorrected_by_load": 1})
    (tmp_path / "muster.yaml").write_text("version: 1\nchecks: [{name: slow, run: sleep 60, timeout: 0.1s}]")
    muster("allow")
    assert ("fail", "gpu.ecc", "gpu1") in standard(machine).problems
