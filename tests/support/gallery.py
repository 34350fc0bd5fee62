"""Healthy machines as their makers describe them, and ways to make them worse.

Counts and rates are from NVIDIA's DGX H100, DGX B200 and GB200 NVL72 guides, AWS's and Azure's descriptions of their
sizes, Azure's health checks, AMD's data sheets and Hugging Face's Smol Training Playbook. Speeds that none of those
give are plausible shares of the rated ones.
"""

import shutil
from dataclasses import dataclass, field

from harness import FakeLibraries
from machine import GIB, Machine, link

AZURE_TAG = "7783-7084-3265-9085-8269-3286-77"
H100 = {"tflops": 750, "memory_gbs": 3000, "host_gbs": 55, "peer_gbs": 370, "nccl_gbs": 480, "nvlinks": 18}
B200 = H100 | {"major": 10, "tflops": 450, "bus": 7680, "max_clock": 3996, "memory_gbs": 6500, "peer_gbs": 760}
PCIE_CARD = {"major": 8, "nvmlDeviceGetNvLinkState": 3, "fabric_state": 0, "bus": 384, "max_clock": 9001}
PCIE_CARD |= {"memory_gbs": 650, "host_gbs": 26, "peer_gbs": 22, "tflops": 180}


@dataclass
class Port:
    layer: str = "InfiniBand"
    rate: int = 400
    model: str = "MT4129"
    up: bool = True
    present: bool = True


@dataclass
class Design:
    gpus: int
    settings: dict
    """Those of the fakes, for every GPU and port."""
    fabric: list[Port] = field(default_factory=list)
    gpu_files: dict = field(default_factory=dict)
    uplink: list[dict] | None = None
    amd: dict | None = None
    """For Machine.rocm_card; None for NVIDIA's GPUs."""
    extras: tuple = ()
    """Functions that add the rest of the machine."""
    outside_hive: set = field(default_factory=set)


def ports(count, **options):
    return [Port(**options) for _ in range(count)]


def storage_and_management(machine):
    """Two dual-port cards, each with one port for storage, and one of their Ethernet ports uncabled."""
    for card in (1, 2):
        machine.port(f"storage{card}", rate=200, address=f"0002:0{card}:00.0")
        machine.port(f"management{card}", up=card == 1, rate=100, layer="Ethernet", address=f"0002:0{card}:00.1")


def management(machine):
    machine.port("management0", rate=100, layer="Ethernet", model="MT4125", address="0002:01:00.0")
    machine.port("management1", up=False, layer="Ethernet", model="MT4125", address="0002:01:00.1")


def display_card(machine):
    machine.pci("0005:01:00.0", 0x10DE, 0x0300, driver="nouveau", device=0x128B)


def desktop_board(machine):
    """One fan, an empty header whose alarm is raised, and a sensor that no limit is set for."""
    sensors = {"name": "it8688", "fan1_input": 900, "fan1_min": 0, "fan2_input": 0, "fan2_min": 10, "fan2_alarm": 1}
    machine.write("sys/class/hwmon/hwmon0", sensors | {"temp1_label": "Ambient", "temp1_input": 47000, "temp1_max": 0})


def azure_vm(machine):
    machine.make_virtual()
    machine.write("sys/class/dmi/id", {"chassis_asset_tag": AZURE_TAG})
    for index in range(8):
        machine.write(f"sys/class/nvme/nvme{index}", {"state": "live", "model": "Microsoft NVMe Direct Disk"})
    for module in ("nvidia", "mlx5_ib", "ib_uverbs"):
        machine.write(f"sys/module/{module}", {"initstate": "live"})
    machine.port("mlx5_an0", rate=100, layer="Ethernet", model="MT4122", address="0002:01:00.0")


def designs():
    hgx = (Machine.nvswitches,)
    gen4 = link(speed=16, max_speed=16)
    instinct_ras = {f"ras/aca_{block}": "ue: 0\nce: 0\nde: 0" for block in ("umc", "gfx", "xgmi_wafl")}
    resting = link(1, 2.5, max_speed=16)
    return {
        "hgx-h100-infiniband": Design(8, dict(H100), ports(8), extras=(*hgx, storage_and_management)),
        "hgx-h100-roce": Design(8, dict(H100), ports(8, layer="Ethernet"), extras=(*hgx, management)),
        "hgx-b200": Design(8, B200 | {"model": "NVIDIA B200"}, ports(8), extras=(Machine.nvswitch_bridge, management)),
        "gb200-tray": Design(
            4,
            B200 | {"model": "NVIDIA GB200", "c2c": 1, "used_mib": 1536, "host_gbs": 200},
            ports(4),
            gpu_files=link(1, 16) | {"iommu_group/type": "DMA-FQ"},
            extras=(management,),
        ),
        "aws-p5": Design(
            8,
            H100 | {"host_gbs": 14.2, "ibv_create_qp": 95},
            ports(32, layer="Unknown", rate=100, model=""),
            extras=(*hgx, Machine.make_virtual),
        ),
        "azure-nd-h100-v5": Design(8, dict(H100), ports(8, model="MT4126"), extras=(azure_vm,)),
        "mi300x": Design(
            8,
            {"mach": 0x4C, "tflops": 40, "library_tflops": 620, "memory_gbs": 3900, "host_gbs": 55, "peer_gbs": 48},
            ports(8),
            gpu_files=instinct_ras | {"mem_info_vram_total": 192 * GIB, "mem_info_vis_vram_total": 192 * GIB},
            amd={"device": 0x74A1, "gfx": 90402, "hive": 77},
        ),
        "rx-7900-xtx": Design(
            5,
            {"tflops": 20, "library_tflops": 95, "memory_gbs": 750, "host_gbs": 26, "peer_gbs": 12},
            gpu_files=gen4 | {"pp_dpm_pcie": "0: 2.5GT/s, x1 78Mhz *\n1: 16.0GT/s, x16 623Mhz"},
            uplink=[resting, resting, gen4],
            amd={},
        ),
        "l40s": Design(4, PCIE_CARD | {"model": "NVIDIA L40S"}, gpu_files=gen4, uplink=[gen4], extras=(display_card,)),
        "desktop": Design(
            1,
            PCIE_CARD
            | {"model": "NVIDIA GeForce RTX 4090", "ecc": 0, "used_mib": 1900, "display_pid": 1}
            | {"persistence_at_boot": 0},
            gpu_files=gen4 | {"iommu_group/type": "DMA-FQ"},
            uplink=[gen4],
            extras=(desktop_board,),
        ),
    }


def boot(design, folder, boot_id):
    """Builds the machine anew under the folder, as it is after a boot."""
    shutil.rmtree(folder, ignore_errors=True)
    machine = Machine(folder / "root")
    machine.write("", {"proc/sys/kernel/random/boot_id": boot_id, "sys/class/dmi/id/product_uuid": "uuid-1"})
    fakes = FakeLibraries(folder / "fakes")
    fakes.set(design.settings | {"count": design.gpus, "ports": len(design.fabric)})
    if design.amd is None:
        machine.env |= fakes.env
    else:
        machine.use_hip(fakes)
    machine.env["LD_PRELOAD"] = fakes.with_verbs["LD_PRELOAD"]

    for index in range(design.gpus):
        if design.amd is None:
            machine.nvidia(index, design.gpu_files, above=design.uplink)
        else:
            options = design.amd | ({"hive": 0} if index in design.outside_hive else {})
            machine.rocm_card(index, design.gpu_files | {"unique_id": f"a{index}"}, above=design.uplink, **options)
    for index, port in enumerate(design.fabric):
        if port.present:
            machine.port(f"ib{index}", port.up, port.rate, port.layer, port.model, f"0001:{index + 1:02x}:00.0")
    for add in design.extras:
        add(machine)
    return machine
