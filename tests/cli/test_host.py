"""The host, its mounts and drives, AMD GPUs, and choosing a profile."""

import json
import os
import socket
import struct
import tarfile
from pathlib import Path

import pytest
from harness import capture, muster
from machine import gpu_address, link

AZURE = {"chassis_asset_tag": "7783-7084-3265-9085-8269-3286-77"}


def test_a_machine_without_a_gpu_says_so(machine):
    result = muster("check", "--root", machine.root)
    assert result.code == 0
    assert result.out.startswith("node7 has no GPU, so only the host was checked: it passed · standard")
    assert len(result.out.splitlines()) == 1


def test_this_machine_is_read():
    result = muster("check", "--level", "quick", "--format", "json")
    assert result.readings("host.cpu.online")[0]["value"] == os.sysconf("SC_NPROCESSORS_ONLN")
    assert result.node["name"] == socket.gethostname()
    assert "/" in [r["component"] for r in result.readings("storage.mount.free")]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"sys/devices/system/cpu/online": "0-91"}, ("fail", "host.cpu", "")),
        ({"proc/meminfo": "MemTotal: 1830000000 kB"}, ("fail", "host.memory", "")),
        ({"proc/meminfo": "MemTotal: 1950000000 kB"}, None),
        ({"sys/devices/system/edac/mc/mc1/ue_count": 1}, ("fail", "host.edac", "mc1")),
        ({"sys/devices/system/edac/mc/mc1/ue_count": 0, "sys/devices/system/edac/mc/mc1/ce_count": 900}, None),
    ],
)
def test_host_against_a_profile(machine, files, problem):
    machine.write("", files)
    assert machine.check(*machine.profile("host: {cpus: 96, memory_gib: 1870}")).problems == (
        [problem] if problem else []
    )


def test_offline_cpus_warn_unless_smt_is_off(machine):
    machine.write("sys/devices/system/cpu", {"online": "0-47"})
    assert machine.check().problems == [("warn", "host.cpu", "")]
    assert machine.check("--strict").code == 1
    machine.write("sys/devices/system/cpu", {"smt/control": "off"})
    assert machine.check().problems == []


def test_a_cpu_that_is_listed_twice_counts_once(machine):
    machine.write("sys/devices/system/cpu", {"online": "0-47,0-47"})
    assert machine.check().readings("host.cpu.online")[0]["value"] == 48


def test_numa_balance_ignores_nodes_without_cpus(machine):
    for node, (cpus, gib) in enumerate([("0-47", 1000), ("48-95", 870), ("", 0)]):
        machine.write(
            f"sys/devices/system/node/node{node}", {"cpulist": cpus, "meminfo": f"Node {node} MemTotal: {gib << 20} kB"}
        )
    assert machine.check().problems == [("warn", "host.numa", "node1")]


def test_retired_memory(machine):
    assert machine.check().finding("host.retired")["status"] == "skip"
    machine.write("proc", {"meminfo": "MemTotal: 1961032704 kB\nHardwareCorrupted:     0 kB"})
    assert machine.check().finding("host.retired")["status"] == "pass"
    machine.write("proc", {"meminfo": "MemTotal: 1961032704 kB\nHardwareCorrupted:  2048 kB"})
    assert "retired 2 MiB" in machine.check().finding("host.retired", status="warn")["message"]


def test_memlock_matters_only_with_rdma(machine):
    machine.write("proc/self", {"limits": "Max locked memory         65536     65536     bytes"})
    assert machine.check().problems == []
    machine.port("mlx5_0")
    assert machine.check().problems == [("warn", "host.memlock", "")]


@pytest.mark.parametrize(("virtual", "daemon", "status"), [(0, 0, "warn"), (1, 1, "warn"), (1, 0, "skip")])
def test_an_unsynchronised_clock(virtual, daemon, status):
    values = {"host.clock.synchronised": 0, "host.virtual": virtual, "host.clock.daemon": daemon}
    readings = [{"name": name, "value": value} for name, value in values.items()]
    run = {"format": 1, "verdict": "pass", "nodes": [{"name": "n", "readings": readings}]}
    assert muster("judge", "-", "--format", "json", stdin=json.dumps(run)).finding("host.clock")["status"] == status


def test_modules_and_services_that_the_profile_names(machine):
    machine.write("sys/module/nvidia_peermem", {"refcnt": 0})
    result = machine.check(*machine.profile("host: {modules: [nvidia-peermem, lustre], services: [slurmd]}"))
    assert result.problems == [("fail", "host.modules", "lustre")]
    assert result.finding("host.services")["status"] == "skip"


def test_nvme(machine):
    for name, state in [("nvme0", "live"), ("nvme1", "dead")]:
        machine.write(f"sys/class/nvme/{name}", {"state": state, "transport": "pcie"})
    machine.write("sys/class/nvme/nvme2", {"state": "connecting", "transport": "tcp"})
    machine.symlink(
        "sys/class/nvme/nvme0/device", machine.pci("0000:05:00.0", 1, 0x0108, link(2, max_width=4), above=[link()])
    )
    assert machine.check(*machine.profile("host: {nvme_drives: 3}")).problems == [
        ("fail", "storage.nvme", ""),
        ("fail", "storage.nvme", "nvme1"),
        ("warn", "host.pcie", "nvme0"),
    ]


def test_mounts(machine):
    machine.write("proc/sys/kernel/random", {"boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip()})
    table = [
        r"20 1 8:1 / /my\040data rw - ext4 /dev/a rw",
        "21 1 8:2 / /broken rw - ext4 /dev/b ro,errors=remount-ro",
        "22 1 8:3 / /models ro - nfs s:/m ro",
        "23 1 0:9 / /auto rw - autofs auto rw",
        "24 1 7:0 / /image ro - squashfs /dev/loop0 ro",
    ]
    machine.write("proc/1", {"mountinfo": "\n".join(table)})
    for name in ("my data", "broken", "models", "auto", "image"):
        (machine.root / name).mkdir()
    mounts = "[{path: /my data/}, {path: /models}, {path: /auto}, {path: /absent}]"
    result = machine.check("--only", "storage", *machine.profile(f"host: {{mounts: {mounts}}}"))
    assert [p for p in result.problems if p[0] == "fail"] == [
        ("fail", "storage.mounts", m) for m in ("/absent", "/broken", "/models")
    ]
    assert [r["component"] for r in result.readings("storage.mount.written")] == ["/my data"]
    assert "/auto" not in [r["component"] for r in result.readings("storage.mount.size")]
    assert list((machine.root / "my data").iterdir()) == []


def test_a_read_that_never_returns_is_one_finding(machine):
    machine.port("mlx5_0")
    counter = machine.root / "sys/class/infiniband/mlx5_0/ports/1/counters/link_downed"
    counter.unlink()
    os.mkfifo(counter)
    result = machine.check("--timeout", "1")
    assert (result.code, result.problems) == (3, [("unknown", "ib.ports", "")])
    assert "hung in reading mlx5_0" in result.finding("ib.ports")["message"]


def metrics_table(mask):
    return struct.pack("<HBB108xQ", 120, 1, 3, mask)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, None),
        (
            {
                "ras/umc_err_count": "ue: 0\nce: 31",
                "pcie_replay_count": 131070,
                "gpu_metrics": metrics_table(1 | 1 << 36),
            },
            None,
        ),
        ({"power/runtime_status": "suspended"} | link(1), None),
        ({"ras/umc_err_count": "ue: 1\nce: 0"}, ("fail", "gpu.ecc")),
        ({"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : F"}, ("fail", "gpu.remap")),
        ({"ras/xgmi_wafl_err_count": "ue: 2\nce: 0"}, ("warn", "nvlink.xgmi")),
        ({"hwmon/hwmon3/temp2_input": 111000}, ("fail", "gpu.temperature")),
        ({"hwmon/hwmon3/power1_cap": 261000000}, ("warn", "gpu.power")),
        ({"gpu_metrics": metrics_table(1 << 34)}, ("warn", "gpu.throttle")),
        ({"aer_dev_fatal": "Undefined 0\nTOTAL_ERR_FATAL 2"}, ("warn", "gpu.pcie")),
    ],
)
def test_amd(machine, files, problem):
    machine.amd(0)
    os.mkfifo(machine.amd(1, files) / "xgmi_error")  # Reading it would hang the probe.
    result = machine.check()
    assert result.problems == ([(*problem, "gpu1")] if problem else [])
    assert result.node["profile"] == "rx-7900-xtx"


def test_an_mi300_that_was_slowed_by_heat_since_the_last_check_warns(machine):
    def table(cycles, memory_heat):
        return {"gpu_metrics": struct.pack("<HBB36x6I", 64, 1, 7, cycles, 0, cycles // 2, 0, 0, memory_heat)}

    card = machine.amd(0, table(100000, 0), device=0x74A1)
    assert machine.check().finding("gpu.throttle")["status"] == "pass"
    machine.write(card, table(160000, 40000))
    assert machine.check().finding("gpu.throttle", status="warn")["message"].startswith("thermal slowdown for 40")


def test_amd_without_ras_is_not_zero_errors(machine):
    machine.amd(0)
    assert machine.check().finding("gpu.ecc")["status"] == "skip"


def test_a_navi_cards_inner_link_does_not_hide_its_riser(machine):
    machine.amd(0, above=[link(1), link(1), link()])
    assert machine.check().problems == [("fail", "gpu.pcie", "gpu0")]


def test_integrated_graphics_and_display_chips_are_no_gpus(machine):
    machine.amd(0, {"hwmon/hwmon3/in1_label": "vddnb"}, device=0x164E)
    machine.pci("0000:09:00.0", 0x1002, 0x0300, driver="radeon", device=0x515E)
    assert machine.check().finding("gpu.count")["cause"] == "no-gpu"


def test_a_partitioned_mi300x_is_one_gpu(machine):
    machine.make_virtual()
    machine.amd(0, device=0x74A1)
    for part in range(8):
        machine.write(
            f"sys/class/kfd/kfd/topology/nodes/{part}",
            {"properties": f"simd_count 152\ndomain 0\nlocation_id {0x1A00 + part}"},
        )
        machine.write(f"sys/class/drm/card{part + 1}/device", {"uevent": "DRIVER=amdgpu_xcp"})
    result = machine.check()
    assert result.problems == []
    assert [(r["component_id"], r["value"]) for r in result.readings("gpu.partitions")] == [(gpu_address(0), 8)]


@pytest.mark.parametrize(
    ("name", "inner", "place", "gpus", "problems"),
    [
        ("rx7900xtx", "", "drm", 1, []),
        ("rx7800xt.tar.gz", "rx7800xt", "drm", 1, []),
        ("rx6900xt.tar.gz", "rx6900xt", "drm", 1, []),
        ("kfd-mi210x8.tar.gz", "kfd-mi210x8", "kfd/kfd/topology", 8, []),
        ("kfd-mi300-cpx.tar.gz", "kfd-mi300-cpx", "kfd/kfd", 8, ["gpu.mig"]),
    ],
)
def test_captured_amd_trees(tmp_path, name, inner, place, gpus, problems):
    source = capture(f"amdgpu-sysfs/{name}")
    if inner:
        with tarfile.open(source) as archive:
            archive.extractall(tmp_path)
        source = tmp_path / inner
    target = tmp_path / "root/sys/class" / place
    target.parent.mkdir(parents=True)
    target.symlink_to(source)
    result = muster(
        "check", "--root", tmp_path / "root", "--level", "quick", "--only", "gpu,nvlink", "--format", "json"
    )
    assert (len(result.readings("gpu.model")), [p[1] for p in result.problems]) == (gpus, problems)


def test_metadata_is_asked_only_where_dmi_says_azure(machine, metadata):
    assert (machine.check().node["profile"], metadata.requests) == ("", [])
    machine.write("sys/class/dmi/id", AZURE)
    result = machine.check()
    assert (result.node["profile"], len(metadata.requests)) == ("nd-h100-v5", 1)
    assert ("fail", "gpu.count", "") in result.problems


def test_a_real_metadata_reply(machine, metadata):
    metadata.body = json.dumps(json.loads(capture("azure-imds/instance-2018.json").read_text())).encode()
    machine.write("sys/class/dmi/id", AZURE)
    assert machine.check().readings("host.azure.vm_size")[0]["value"] == "Standard_D2_V2"


def test_a_silent_metadata_service_is_given_up(machine):
    machine.write("sys/class/dmi/id", AZURE)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = machine.check(env={"MUSTER_IMDS_ENDPOINT": f"127.0.0.1:{silent.getsockname()[1]}"})
    assert "timed out" in result.finding("host.profile", status="skip")["message"]
