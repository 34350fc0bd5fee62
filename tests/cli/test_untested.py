"""What was not tested is unknown."""

import os

import pytest
from harness import muster

NO_PERMISSION = 4
WITHOUT_ROOTS_FILE_ACCESS = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("command", [["check"], ["check", "--level", "deep"], ["burn"], ["bench", "gpu"]])
@pytest.mark.parametrize(
    ("settings", "env"),
    [
        pytest.param({"mig": 1}, {}, id="MIG"),
        pytest.param({}, {"CUDA_VISIBLE_DEVICES": ""}, id="no visible device"),
        pytest.param({"count": 0}, {"SLURM_JOB_ID": "9"}, id="a job without GPUs"),
    ],
)
def test_a_run_that_loaded_no_gpu_is_unknown(machine, gpus, command, settings, env):
    gpus({"count": 2} | settings, on_bus=2)
    result = muster(*command, "--root", machine.root, "--format", "json", env=machine.env | env)
    assert result.code == 3, result.problems


def test_a_quick_check_needs_no_load_but_must_read_a_gpu(machine, gpus):
    fakes = gpus({"count": 2, "mig": 1})
    assert machine.check().problems == []
    fakes.set({"count": 0})
    machine.write("", {".dockerenv": ""})
    assert machine.check().problems == [("unknown", "gpu.driver", "")]
    assert machine.check("--only", "host").code == 0


def test_amd_gpus_without_hip_are_unknown(machine):
    machine.rocm_card(0)
    assert machine.check().problems == []
    assert machine.check(level="standard").problems == [("unknown", "gpu.stress", "gpu0")]


def test_a_kernel_log_that_is_not_there_is_unknown_only_on_a_gpu_node(machine, gpus):
    (machine.root / "dev/kmsg").unlink()
    assert machine.check().problems == [("warn", "kernel.log", "")]
    gpus({"count": 1})
    assert machine.check().problems == [("unknown", "kernel.log", "")]
    assert machine.check("--only", "kernel").code == 3


@pytest.mark.parametrize(("settings", "status"), [({}, "warn"), ({"nvmlDeviceGetEccMode": NO_PERMISSION}, "unknown")])
def test_a_withheld_kernel_log_only_warns_if_the_error_counts_were_read(machine, gpus, settings, status):
    gpus({"count": 1} | settings)
    (machine.root / "dev/kmsg").chmod(0)
    arguments = ["check", "--root", machine.root, "--level", "quick"]
    as_user = {"env": machine.env, "prefix": WITHOUT_ROOTS_FILE_ACCESS}
    assert muster(*arguments, "--format", "json", **as_user).problems == [(status, "kernel.log", "")]
    headline = muster(*arguments, **as_user).out.splitlines()[0]
    assert ("its kernel log could not be read" in headline) == (status == "warn")


@pytest.mark.parametrize(
    ("expectation", "words"),
    [
        (
            "{reading: gpu.gemm.bf16, method: wgmma/whole, floor: 900}",
            "it was measured by wgmma/whole-8192/0.25s+1.25s",
        ),
        ("{reading: ib.loopback, method: rdma-write/1MiB, floor: 300}", "that speed was not measured"),
    ],
)
def test_an_expectation_that_meets_no_reading_is_unknown(machine, gpus, expectation, words):
    gpus({"count": 1})
    profile = machine.profile(f"expect: [{expectation}]")
    result = machine.check(*profile, level="standard")
    assert result.code == 3
    assert words in result.finding("host.profile", status="unknown")["message"]
    assert machine.check(*profile).code == 0


def test_expectations_for_other_commands_and_levels_are_left_to_them(machine, gpus):
    gpus({"count": 1})
    profile = machine.profile(
        "expect:\n- {reading: gpu.burn.bf16, method: wgmma/random-8192/900s/units, typical: 650}\n"
        "- {reading: fabric.bus_bandwidth, method: all_reduce/16GiB/network, floor: 300}"
    )
    assert machine.check(*profile, level="standard").problems == []


@pytest.mark.parametrize("line", ["gpu* || check_gpu_count 8", "* || check_of_our_own"])
def test_an_nhc_file_that_checks_nothing_here_is_unknown(machine, tmp_path, line):
    (tmp_path / "nhc.conf").write_text(line)
    result = machine.check("--nhc", tmp_path / "nhc.conf")
    assert (result.code, result.problems[0]) == (3, ("unknown", "host.nhc", ""))


def test_linked_gpus_that_cannot_copy_to_each_other_are_unknown(machine, gpus):
    gpus({"count": 2, "peer_access": 0})
    assert machine.check(level="standard").problems == [("unknown", "nvlink.bandwidth", "")]


def test_a_driver_without_persistence_mode_gets_time_for_each_gpu(machine, gpus):
    gpus({"init_seconds": 2.2})
    assert machine.check("--timeout", "2", "--only", "gpu").problems == []


def test_a_driver_that_never_starts_is_unknown_and_persistence_mode_is_named(machine, gpus):
    gpus({"count": 1, "init_seconds": 60})
    finding = machine.check("--timeout", "0.5", "--only", "gpu").finding("gpu.driver")
    assert finding["status"] == "unknown"
    assert "nvidia-persistenced" in finding["message"]
