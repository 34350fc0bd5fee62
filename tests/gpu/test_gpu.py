"""On a real, idle NVIDIA GPU: `make test-gpu`."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import finish, hosts_here, judge, muster, processes_with, start, wait_until

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="this machine has no NVIDIA GPU")
KERNELS = [pytest.param({}, id="tuned"), pytest.param({"MUSTER_PORTABLE_GEMM": "1"}, id="portable")]
# The GEMM that AMD GPUs run.
KERNELS.append(pytest.param({"MUSTER_PORTABLE_GEMM": "fma"}, id="fma"))


def smi(*arguments):
    return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, check=True).stdout


def used_mib():
    return int(smi("--query-gpu=memory.used", "--format=csv,noheader,nounits", "-i", "0"))


def test_deep_passes_and_covers_everything():
    result = muster("check", "--level", "deep", "--duration", "2", "--only", "gpu", "--format", "json")
    assert result.problems == []
    assert result.readings("gpu.memory.coverage")[0]["value"] > 99
    assert {r["value"] for r in result.readings("gpu.gemm.sms_checked")} == {
        result.readings("gpu.gemm.sms")[0]["value"]
    }


@pytest.mark.parametrize("env", KERNELS)
@pytest.mark.parametrize(
    ("command", "check"),
    [(["check"], "gpu.gemm"), (["burn", "--duration", "1", "--skip", "gpu.units"], "gpu.burn")],
)
def test_one_flipped_bit_names_its_sm(env, command, check):
    result = muster(*command, "--only", check, "--inject", "sm:17", "--format", "json", env=env)
    assert "SM 17 computed 1 wrong value" in result.finding(check, "gpu0")["message"]


@pytest.mark.parametrize("command", [["check", "--only", "gpu.units"], ["burn", "--duration", "1"]])
@pytest.mark.parametrize(("rate", "retry"), [("", "did not recur"), (",one-in:1000000", "recurred")])
def test_an_error_in_each_unit_names_its_sm(command, rate, retry):
    result = muster(*command, "--inject", "sm:17,unit:all" + rate, "--format", "json")
    wrong = {(r["method"].split("/")[1], r["peer"]) for r in result.readings("gpu.units.wrong")}
    assert result.code == 1
    assert wrong == {(unit, "SM 17") for unit in result.readings("gpu.units.tested")[0]["value"].split()}
    assert all(f"it {retry} on a retry" in r["value"] for r in result.readings("gpu.units.wrong_at"))


@pytest.mark.parametrize("env", KERNELS)
def test_every_partition_of_every_sm_is_right(env):
    """With `fma`, the driver compiles the tests that were built for Volta."""
    result = muster("check", "--only", "gpu.units", "--format", "json", env=env)
    assert result.problems == []
    assert (
        result.readings("gpu.units.partitions_checked")[0]["value"]
        == result.readings("gpu.units.partitions")[0]["value"]
    )


def test_the_library_burns_a_gpu_that_has_no_tuned_kernel():
    result = muster("burn", "--duration", "4", "--format", "json", env={"MUSTER_PORTABLE_GEMM": "1"})
    if not result.readings("gpu.gemm.library.checked"):
        pytest.skip("cuBLASLt is not installed")
    assert result.problems == []
    assert result.readings("gpu.burn.rate")[0]["method"].startswith("cublaslt-")


def test_one_flipped_bit_names_its_address():
    result = muster("check", "--only", "gpu.memory", "--inject", "memory:0x23456789", "--format", "json")
    assert "1 word of memory read back wrong; at offset 0x23456789 " in result.finding("gpu.memory", "gpu0")["message"]


def test_a_burn_stops_itself():
    result = muster("burn", "--max-temp", "10", "--only", "gpu.burn", "--format", "json")
    assert result.finding("gpu.burn", "gpu0")["cause"] == "overheated"


def test_a_busy_gpu_is_named_and_ctrl_c_frees_it(tmp_path):
    idle = used_mib()
    burn = start("burn", "--format", "json", env={"MARKER": str(tmp_path / "burn")})
    wait_until(lambda: used_mib() > idle + 900)
    time.sleep(1.5)
    assert muster("check", "--level", "quick", "--only", "gpu").code == 0
    beside = muster("check", "--only", "gpu", "--format", "json")
    burn.send_signal(signal.SIGINT)
    result = finish(burn)
    assert "in use by muster-probe (process" in beside.finding("gpu.stress", "gpu0", "unknown")["message"]
    assert (result.code, processes_with(tmp_path / "burn"), used_mib()) == (3, [], idle)
    assert result.readings("gpu.burn.power")


@pytest.mark.parametrize("form", [["-q"], ["-q", "-x"]])
def test_nvidia_smi_and_the_probe_agree(form):
    live = muster("check", "--level", "quick", "--format", "json")
    saved = judge(smi(*form))
    assert saved.problems == []
    for name in (
        "gpu.model",
        "gpu.vbios",
        "gpu.power.limit",
        "gpu.ecc.uncorrected",
        "gpu.remap.pending",
        "gpu.memory.total",
    ):
        assert saved.readings(name)[0]["value"] == live.readings(name)[0]["value"]


@pytest.mark.parametrize("hosts", ["n[1-2]", "n[1-3]"])
def test_real_nccl_between_ranks_that_share_the_gpu(tmp_path, hosts):
    sockets = ["--env", "NCCL_SOCKET_IFNAME=lo", "--env", "NCCL_IB_DISABLE=1", "--force", "-g", "1"]
    sizes = ["-b", "4K", "-e", "4M", "-f", "32", "-n", "2"]
    result = muster(
        "bench", "collective", "all", "--hosts", hosts, *sockets, *sizes, "--format", "json", env=hosts_here(tmp_path)
    )
    if "NCCL was not found" in result.out:
        pytest.skip("NCCL is not installed")
    assert [(t["ending"], t["wrong"], t["transports"], len(t["results"])) for t in result.run["trials"]] == [
        ("finished", 0, ["Socket"], 3)
    ] * 6
    wait_until(lambda: not processes_with(tmp_path))
