"""The shipped probe against fake NVML: what a passive check finds, and what it must not."""

import os

import pytest
from harness import muster
from machine import gpu_address, link

NOT_SUPPORTED, NO_PERMISSION, MISMATCH = 3, 4, 18


def test_eight_healthy_gpus_pass_without_a_context(machine, gpus):
    fakes = gpus()
    result = machine.check()
    assert (result.code, result.problems, result.node["profile"]) == (0, [], "h100-sxm")
    assert [r["component_id"] for r in sorted(result.readings("gpu.model"), key=lambda r: r["component"])] == [
        f"GPU-local-{i}" for i in range(8)
    ]
    assert fakes.contexts() == []


@pytest.mark.parametrize(
    ("settings", "status", "check", "action"),
    [
        ({"3.uncorrected": 2}, "fail", "gpu.ecc", "reset"),
        ({"3.sram": 1}, "fail", "gpu.ecc", "reset"),
        ({"3.sram_threshold": 1}, "fail", "gpu.ecc", "replace"),
        ({"3.ecc": 0}, "fail", "gpu.ecc", "configure"),
        ({"3.remap_pending": 1}, "fail", "gpu.remap", "reset"),
        ({"3.remap_failed": 1}, "fail", "gpu.remap", "replace"),
        ({"3.channel_repair": 1}, "fail", "gpu.remap", "reset"),
        ({"3.unrepairable": 1}, "fail", "gpu.remap", "replace"),
        ({"3.remapped_corrected": 11}, "warn", "gpu.remap", "watch"),
        ({"3.reasons": 0x88, "3.clock": 345}, "fail", "gpu.throttle", "drain"),
        ({"3.reasons": 0x48, "3.clock": 900}, "fail", "gpu.throttle", "drain"),
        ({"3.reasons": 0x24}, "warn", "gpu.throttle", "watch"),
        ({"3.temperature": 90}, "fail", "gpu.temperature", "drain"),
        ({"3.temperature": 89, "nvmlDeviceGetTemperatureThreshold": NOT_SUPPORTED}, "fail", "gpu.temperature", "drain"),
        ({"3.memory_temperature": 96}, "fail", "gpu.temperature", "drain"),
        ({"3.limit": 500000}, "warn", "gpu.power", "configure"),
        ({"3.recovery": 1}, "fail", "gpu.recovery", "reset"),
        ({"3.recovery": 2}, "fail", "gpu.recovery", "reboot"),
        ({"3.recovery": 5}, "fail", "gpu.recovery", "configure"),
        ({"3.bad_inforom": 1}, "fail", "gpu.recovery", "replace"),
        ({"3.nvlinks": 16}, "fail", "nvlink.links", "reset"),
        ({"3.fabric_state": 1}, "fail", "nvlink.fabric", "configure"),
        ({"3.fabric_status": 999}, "fail", "nvlink.fabric", "drain"),
        ({"3.vbios": "96.00.11"}, "warn", "gpu.versions", "watch"),
        ({"3.lost": 1}, "fail", "gpu.count", "reboot"),
        ({"3.nvmlDeviceGetRemappedRows": 999}, "unknown", "gpu.driver", "retest"),
    ],
)
def test_a_fault_is_one_finding_that_names_its_gpu(machine, gpus, settings, status, check, action):
    gpus(settings)
    result = machine.check()
    assert result.problems == [(status, check, "gpu3")]
    assert result.finding(check, "gpu3", status)["action"] == action
    assert result.code == {"fail": 1, "warn": 0, "unknown": 3}[status]


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"reasons": 0x1 | 0x2 | 0x4 | 0x10, "milliwatts": 908000}, id="power capping and idling"),
        pytest.param({"3.reasons_once": 0x68, "3.clock": 900}, id="a momentary thermal event"),
        pytest.param({"temperature": 88}, id="hot, but under the device's own limit"),
        pytest.param({"lifetime": 7, "remapped": 4, "replays": 9000, "corrected": 50000}, id="lifetime counters"),
        pytest.param({"nvlinks": 0, "fabric_state": 0, "model": "NVIDIA H100 PCIe"}, id="unbridged PCIe cards"),
        pytest.param({"nvlinks": 12, "model": "NVIDIA H100 NVL", "count": 2}, id="12 of 18 links by design"),
        pytest.param({"nvlinks": 0, "count": 1}, id="a VM with one GPU"),
        pytest.param({"nvmlDeviceGetNvLinkState": NOT_SUPPORTED, "fabric_state": 0}, id="NVLink not supported"),
        pytest.param({"pid": os.getpid(), "used_mib": 80000, "utilisation": 100, "temperature": 80}, id="busy"),
        pytest.param({"ecc": 0, "model": "NVIDIA GeForce RTX 4090", "nvlinks": 0}, id="a card that comes without ECC"),
        pytest.param({"2.mig": 1, "2.nvlinks": 0, "2.nvmlDeviceGetRemappedRows": NOT_SUPPORTED}, id="MIG"),
    ],
)
def test_false_alarms(machine, gpus, settings):
    gpus(settings)
    assert machine.check().problems == []


def test_fabric_registration_in_progress_is_not_a_fault(machine, gpus):
    gpus({"count": 1, "fabric_state": 2})
    assert machine.check().problems == [("unknown", "nvlink.fabric", "gpu0")]


def test_fabric_manager_is_missed_only_where_all_processes_show(machine, gpus):
    gpus()
    machine.write("proc/driver/nvidia-nvswitch/devices/0000:05:00.0", {"information": ""})
    assert machine.check().problems == []
    machine.write("proc/2", {"comm": "kthreadd"})
    assert machine.check().problems == [("fail", "nvlink.fabric", "")]
    machine.write("proc/900", {"comm": "nv-fabricmanage"})
    assert machine.check().problems == []


def test_lack_of_permission_is_listed_and_strict_makes_it_unknown(machine, gpus):
    gpus({"count": 1, "nvmlDeviceGetEccMode": NO_PERMISSION, "nvmlDeviceGetRemappedRows": NOT_SUPPORTED})
    result = machine.check()
    assert result.code == 0
    assert [result.finding(check)["status"] for check in ("gpu.ecc", "gpu.remap")] == ["skip", "skip"]
    text = muster("check", "--root", machine.root, "--level", "quick", env=machine.env).out
    assert "Insufficient Permissions" in text
    assert "gpu.remap" not in text
    assert machine.check("--strict").problems == [("unknown", "gpu.ecc", "gpu0")]


@pytest.mark.parametrize(
    ("call", "check"),
    [
        ("nvmlDeviceGetSramEccErrorStatus", "gpu.ecc"),
        ("nvmlDeviceGetRepairStatus", "gpu.remap"),
        ("nvmlDeviceGetUnrepairableMemoryFlag_v1", "gpu.remap"),
    ],
)
def test_a_counter_that_older_gpus_lack_is_a_gap_only_when_refused(machine, gpus, call, check):
    fakes = gpus({"count": 1, call: NOT_SUPPORTED})
    assert machine.check("--strict").problems == []
    fakes.set({"count": 1, call: NO_PERMISSION})
    assert machine.check("--strict").problems == [("unknown", check, "gpu0")]


def test_one_hung_and_one_lost_among_eight(machine, gpus):
    fakes = gpus({"2.hang": "nvmlDeviceGetTemperature", "5.lost": 1})
    result = machine.check("--timeout", "3", level="standard")
    assert result.problems == [("fail", "gpu.count", "gpu5"), ("unknown", "gpu.driver", "gpu2")]
    assert "nvmlDeviceGetTemperature" in result.finding("gpu.driver", "gpu2")["message"]
    assert gpu_address(5) in result.finding("gpu.count", "gpu5")["message"]
    assert set(fakes.contexts()) == {0, 1, 3, 4, 6, 7}
    assert len(result.readings("gpu.gemm.bf16")) == 6


@pytest.mark.parametrize(("how", "words"), [("hang", "hung in nvmlInit"), ("crash", "crashed in nvmlInit: signal 6")])
def test_a_wedged_driver_leaves_the_other_checks(machine, gpus, how, words):
    gpus({how: "nvmlInit_v2"})
    machine.log(f"NVRM: Xid (PCI:{gpu_address(1)[:-2]}): 119, pid=1, name=python, Timeout")
    result = machine.check("--timeout", "1", level="standard")
    assert result.problems == [("fail", "kernel.xid", gpu_address(1)), ("unknown", "gpu.driver", "")]
    assert words in result.finding("gpu.driver")["message"]
    assert result.finding("host.cpu")["status"] == "pass"


def test_driver_mismatch(machine, gpus):
    gpus({"nvmlInit_v2": MISMATCH})
    assert machine.check().problems == [("fail", "gpu.driver", "")]


def test_gpus_without_the_library_are_unknown(machine):
    machine.nvidia(0)
    result = machine.check(level="standard")
    assert (result.code, result.problems) == (3, [("unknown", "gpu.driver", "")])
    assert machine.check("--skip", "gpu").code == 0


def test_a_gpu_on_the_bus_that_the_driver_does_not_show(machine, gpus):
    gpus({"count": 7}, on_bus=8)
    assert machine.check().problems == [("fail", "gpu.count", gpu_address(7))]
    assert machine.check(env={"SLURM_JOB_ID": "9", "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"}).code == 1
    assert machine.check(env={"SLURM_JOB_ID": "9"}).problems == []
    machine.write("", {".dockerenv": ""})
    result = machine.check()
    assert result.problems == []
    assert "hidden from this container" in result.finding("gpu.count", status="skip")["message"]


def test_a_container_excuses_no_gpu_whose_device_it_has(machine, gpus):
    gpus({"count": 7}, on_bus=8)
    machine.write("", {".dockerenv": "", "dev/nvidia7": ""})
    machine.write(f"proc/driver/nvidia/gpus/{gpu_address(7)}", {"information": "Device Minor: \t 7"})
    assert machine.check().problems == [("fail", "gpu.count", gpu_address(7))]


def test_a_container_excuses_no_gpu_that_is_dead_on_the_bus(machine, gpus):
    gpus({"count": 1})
    machine.write("", {".dockerenv": ""})
    machine.nvidia(1, {"config": b"\xff" * 64})
    machine.nvidia(2, driver="")
    machine.nvidia(3, driver="vfio-pci")
    assert machine.check().problems == [("fail", "gpu.count", gpu_address(1)), ("fail", "gpu.count", gpu_address(2))]


def test_count_against_the_profile(machine, gpus):
    gpus({"count": 7})
    result = machine.check("--profile", "nd-h100-v5", "--only", "gpu")
    assert result.problems == [("fail", "gpu.count", "")]
    assert result.finding("gpu.count")["message"] == "7 GPUs found; profile nd-h100-v5 has 8"


@pytest.mark.parametrize(
    ("own", "above", "model", "expected"),
    [
        pytest.param(link(speed=2.5), [link(speed=2.5)], "X", None, id="idle at Gen1"),
        pytest.param(link(8), [link(8, max_width=8)], "X", None, id="an x8 slot"),
        pytest.param(link(8), [link(8)], "X", "fail", id="narrow"),
        pytest.param(link(), [link(4), link(4), link()], "X", "fail", id="narrow above a switch"),
        pytest.param(link(8), [], "NVIDIA H100 80GB HBM3", "fail", id="narrower than the profile"),
    ],
)
def test_link_width(machine, gpus, own, above, model, expected):
    gpus({"count": 1, "model": model}, on_bus=0)
    machine.nvidia(0, own, above=above)
    assert machine.check().problems == ([(expected, "gpu.pcie", "gpu0")] if expected else [])


@pytest.mark.parametrize(
    ("own", "slot", "virtual", "faulty"),
    [
        pytest.param(link(speed=8), link(speed=8), False, True, id="slow under load"),
        pytest.param(link(speed=16), link(speed=16, max_speed=16), False, False, id="Gen5 card in a Gen4 slot"),
        pytest.param(link(), link(1, 2.5), True, False, id="a hypervisor's invented bridge"),
    ],
)
def test_link_speed_under_load(machine, gpus, own, slot, virtual, faulty):
    gpus({"count": 1}, on_bus=0)
    machine.nvidia(0, own, above=[slot, slot, link()] if virtual else [slot])
    machine.write("proc", {"cpuinfo": "flags : fpu hypervisor" if virtual else "flags : fpu"})
    assert machine.check(level="standard").problems == ([("fail", "gpu.pcie", "gpu0")] if faulty else [])


def test_grace_leaves_its_gpu_one_lane(machine, gpus):
    gpus({"count": 1, "c2c": 1, "model": "NVIDIA GB200"}, on_bus=0)
    machine.nvidia(0, link(1))
    assert machine.check().problems == []


@pytest.mark.parametrize(("uncorrected", "problems"), [(0, []), (1, ["gpu.ecc", "kernel.xid"])])
def test_an_ecc_xid_clears_on_evidence_of_a_reset(machine, gpus, uncorrected, problems):
    gpus({"4.uncorrected": uncorrected})
    machine.log(f"NVRM: Xid (PCI:{gpu_address(4)[:-2]}): 48, pid=1, name=x, An uncorrectable double bit error")
    assert machine.check().problems == [("fail", check, "gpu4") for check in problems]


def test_one_cause_on_many_gpus_is_one_line(machine, gpus):
    gpus({"reasons": 0x88, "clock": 86})
    text = muster("check", "--root", machine.root, "--level", "quick", env=machine.env).out
    assert text.startswith("node7 is not fit to train on · 8 × NVIDIA H100 80GB HBM3")
    assert [line.split()[:3] for line in text.splitlines() if "FAIL" in line] == [["FAIL", "gpu.throttle", "gpu[0-7]"]]


def test_links_that_have_had_to_recover_since_the_last_check_warn(machine, gpus):
    fakes = gpus()
    assert machine.check().problems == []
    fakes.set({"3.link_recoveries": 1})
    assert machine.check().problems == [("warn", "nvlink.links", "gpu3")]
