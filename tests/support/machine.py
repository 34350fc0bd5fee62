"""A machine's sys/, proc/ and dev/, written to a folder for --root."""

import os
from pathlib import Path

import pytest
from harness import BUILD, muster

BOOT = "6,0,0,-;Linux version 6.8.0 (builder) #1 SMP\n"
GIB = 1 << 30
TOPOLOGY = "sys/class/kfd/kfd/topology/nodes"


def gpu_address(index):
    """Where the fakes put their GPUs."""
    return f"0000:{0x1A + index * 0x10:02x}:00.0"


def link(width=16, speed=32, max_width=16, max_speed=32):
    return {
        "current_link_width": width,
        "max_link_width": max_width,
        "current_link_speed": f"{speed:.1f} GT/s PCIe",
        "max_link_speed": f"{max_speed:.1f} GT/s PCIe",
    }


class Machine:
    def __init__(self, root):
        self.root = root
        self.env = {}
        self.write("proc/sys/kernel", {"hostname": "node7", "osrelease": "6.8.0", "random/boot_id": "boot-1"})
        self.write("proc", {"meminfo": "MemTotal: 1961032704 kB\nMemAvailable: 1900000000 kB"})
        self.write("sys/devices/system/cpu", {"online": "0-95", "present": "0-95"})
        self.pci("0000:00:00.0", 0x8086, 0x0600)
        self.log()

    def write(self, folder, files):
        for name, content in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        return self.root / folder

    def symlink(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to(os.path.relpath(target, (self.root / name).parent))

    def log(self, *messages):
        records = "".join(f"4,{i + 1},{(i + 1) * 1000000},-;{message}\n" for i, message in enumerate(messages))
        self.write("dev", {"kmsg": (BOOT + records).encode()})

    def pci(self, address, vendor, kind, files=None, driver="", device=0x2330, above=()):
        """`above` lists the files of the bridges over it, from the root port down; or it is their path."""
        folder = self.root / "sys/devices/pci0000:00"
        if isinstance(above, str):
            folder, above = self.root / "sys/devices" / above, ()
        for depth, bridge in enumerate(above):
            folder = self.write(folder / f"00{address[5:7]}:00:0{depth}.0", bridge)
        uevent = f"PCI_CLASS={kind:X}00\nPCI_ID={vendor:04X}:{device:04X}\nPCI_SLOT_NAME={address}"
        folder = self.write(
            folder / address, {"uevent": (f"DRIVER={driver}\n" if driver else "") + uevent} | (files or {})
        )
        self.symlink(f"sys/bus/pci/devices/{address}", folder)
        return folder

    def nvidia(self, index, files=None, driver="nvidia", above=None):
        return self.pci(
            gpu_address(index),
            0x10DE,
            0x0302,
            link() | (files or {}),
            driver,
            above=[link()] if above is None else above,
        )

    def amd(self, index, files=None, device=0x744C, above=None):
        sensors = {"temp2_label": "junction", "temp2_input": 61000, "temp2_crit": 110000, "power1_cap": 290000000}
        healthy = link() | {f"hwmon/hwmon3/{name}": value for name, value in sensors.items()}
        healthy["hwmon/hwmon3/power1_cap_default"] = 290000000
        return self.pci(
            gpu_address(index), 0x1002, 0x0300, healthy | (files or {}), "amdgpu", device, above or [link()]
        )

    def rocm_card(self, index, files=None, gfx=110000, hive=0, **options):
        """An AMD GPU that ROCm can use."""
        sizes = {"mem_info_vram_total": 24 * GIB, "mem_info_vis_vram_total": 24 * GIB, "iommu_group/type": "identity"}
        self.amd(index, sizes | {"hwmon/hwmon3/power1_average": 280000000} | (files or {}), **options)
        properties = {
            "simd_count": 192,
            "gfx_target_version": gfx,
            "location_id": int(gpu_address(index)[5:7], 16) << 8,
        }
        properties |= {"domain": 0, "drm_render_minor": 128 + index, "hive_id": hive, "unique_id": 0xA0 + index}
        text = "\n".join(f"{key} {value}" for key, value in properties.items())
        self.write(f"{TOPOLOGY}/{index + 1}", {"properties": text, "gpu_id": 5000 + index})
        self.write("", {"dev/kfd": "", f"dev/dri/renderD{128 + index}": "", "opt/rocm/.info/version": "6.2.4-139"})

    def use_hip(self, fakes):
        """Gives the probe AMD's libraries, but not NVML, which would claim the same addresses."""
        if not (BUILD / "fakes/libamdhip64.so.6").exists() or not (BUILD / "kernels/gfx1100").exists():
            pytest.skip("this build has no kernels for AMD GPUs, or no fake for HIP")
        for name in ("libamdhip64.so.6", "librocblas.so.4", "libhipblaslt.so.0", "librccl.so.1", "libcuda.so.1"):
            self.symlink(f"libraries/{name}", BUILD.resolve() / "fakes" / name)
        self.env |= fakes.env | {"LD_LIBRARY_PATH": str(self.root / "libraries")}

    def nvswitches(self, count=4):
        for index in range(count):
            self.pci(f"0003:{index + 1:02x}:00.0", 0x10DE, 0x0680, driver="nvidia-nvswitch", device=0x22A3)

    def nvswitch_bridge(self):
        """The four functions of the ConnectX-7 that manages the NVSwitches of an HGX B200."""
        for function in range(4):
            self.port(
                f"bridge{function}", rate=100, address=f"0004:01:00.{function}", pci={"vpd": b"VA\x10MLX:SMDL=SW_MNG"}
            )

    def make_live(self):
        """The probe then takes the tree for this machine's own."""
        self.write("proc/sys/kernel/random", {"boot_id": Path("/proc/sys/kernel/random/boot_id").read_bytes()})

    def make_virtual(self):
        self.write("proc", {"cpuinfo": "flags : fpu hypervisor"})

    def port(
        self,
        name,
        up=True,
        rate=400,
        layer="InfiniBand",
        model="MT4129",
        address=None,
        files=None,
        pci=None,
        above=None,
    ):
        count = len(list((self.root / "sys/class/infiniband").glob("*")))
        address = address or f"0001:{count + 1:02x}:00.0"
        guid = f"0015:5dff:{address[:4]}:{address[5:7]}0{address[-1]}"
        device = self.pci(address, 0x15B3, 0x0207, link() | (pci or {}), above=above or [link()])
        port = {
            "state": "4: ACTIVE" if up else "1: DOWN",
            "phys_state": "5: LinkUp" if up else "2: Polling",
            "rate": f"{rate if up else 10} Gb/sec (4X)",
            "link_layer": layer,
            "counters/link_downed": 0,
            "counters/symbol_error": 0,
        }
        adapter = self.write(
            f"sys/class/infiniband/{name}",
            {"hca_type": model, "fw_ver": "28.39.1002", "node_guid": guid},
        )
        self.write(adapter / "ports/1", port | (files or {}))
        self.symlink(adapter / "device", device)

    def check(self, *arguments, level="quick", env=None):
        return muster(
            "check", "--root", self.root, "--level", level, "--format", "json", *arguments, env=self.env | (env or {})
        )

    def profile(self, text):
        (self.root / "own.yaml").write_text(text)
        return ["--profile", self.root / "own.yaml"]
