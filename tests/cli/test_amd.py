"""AMD GPUs: the active tests on a fake for HIP, ROCm's set-up, and the reports of AMD's tools."""

import json
import os
import shutil

import pytest
from harness import BUILD, FakeLibraries, capture, hosts_here, judge, muster
from machine import GIB, TOPOLOGY, gpu_address, link


@pytest.fixture
def radeons(tmp_path, machine):
    fakes = FakeLibraries(tmp_path / "fakes")
    machine.use_hip(fakes)

    def install(count, settings=None, **options):
        fakes.set({"count": count, "tflops": 20} | (settings or {}))
        for index in range(count):
            machine.rocm_card(index, **options)
        return fakes

    return install


def standard(machine, *arguments, **options):
    return machine.check(*arguments, level="standard", **options)


def burn(machine, *arguments):
    return muster("burn", "--root", machine.root, "--duration", "8", "--format", "json", *arguments, env=machine.env)


def test_five_radeons_get_every_test(machine, radeons):
    radeons(5, {f"{i}.library_tflops": 100 + i for i in range(5)})
    result = standard(machine)
    assert (result.code, result.problems) == (0, [])
    for check in ("gpu.memory", "gpu.gemm", "nvlink.bandwidth"):
        assert result.finding(check, "gpu4")["status"] == "pass"
    library = result.readings("gpu.gemm.library.bf16")
    assert {r["component"]: round(r["value"]) for r in library} == {f"gpu{i}": 100 + i for i in range(5)}
    assert library[0]["method"].startswith("rocblas-4.2/")
    assert all(r["value"] < 96 for r in result.readings("gpu.memory.coverage"))  # HIP is left room to work in.


@pytest.mark.parametrize(
    ("missing", "method", "tflops"),
    [([], "rocblas-4.2", 100), (["rocblas"], "hipblaslt-0.8", 100), (["rocblas", "hipblaslt"], "fma", 20)],
)
def test_the_library_does_the_work_where_there_is_one(machine, radeons, missing, method, tflops):
    radeons(1)
    for name in missing:
        next((machine.root / "libraries").glob(f"lib{name}.*")).unlink()
    results = {"gpu.gemm.bf16": standard(machine, "--only", "gpu.gemm"), "gpu.burn.bf16": burn(machine)}
    for name, result in results.items():
        assert result.code == 0
        assert [(r["method"].split("/")[0], round(r["value"])) for r in result.readings(name)] == [(method, tflops)]


@pytest.mark.parametrize(("every", "status"), [(50, "fail"), (1, "unknown")])
def test_a_wrong_product_of_the_library_fails_the_gpu_unless_all_are_wrong(machine, radeons, every, status):
    radeons(1, {"library_errs_every": every})
    assert ("gpu.gemm", status) in {(check, found) for found, check, _ in standard(machine).problems}
    assert set(burn(machine).problems) == {(status, "gpu.burn", "gpu0")}


@pytest.mark.parametrize(
    ("gfx", "mach"),
    [(90010, 0x3F), (90402, 0x4C), (90500, 0x4F), (100300, 0x36), (110001, 0x46), (120001, 0x4E), (0, 0x41)],
)
def test_each_architecture_gets_its_own_kernels(machine, radeons, gfx, mach):
    if gfx == 90500 and not (BUILD / "kernels/gfx950").exists():
        pytest.skip("this build's clang does not know gfx950")
    radeons(1, {"mach": mach}, gfx=gfx)
    assert standard(machine, "--only", "gpu.gemm").finding("gpu.gemm")["status"] == "pass"


def test_a_card_without_kernels_is_not_stressed_unless_it_passes_for_another(machine, radeons):
    radeons(1, gfx=110002)
    assert "no kernels for gfx1102" in standard(machine).finding("gpu.stress", status="unknown")["message"]
    assert burn(machine).code == 3
    pretending = standard(machine, "--only", "gpu.gemm", env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    assert pretending.finding("gpu.gemm")["status"] == "pass"


@pytest.mark.parametrize(
    ("settings", "status", "check", "words"),
    [
        ({"1.bad_kernel": "unit_fp16", "1.bad_unit_sm": 9}, "fail", "gpu.units", "SM 9 computed"),
        ({"1.bad_sm": 37}, "fail", "gpu.gemm", "SM 37 computed"),
        ({"1.stuck_word": 2000000}, "fail", "gpu.memory", f"offset {8 * 2000000:#x}"),
        ({"1.verify_pattern": 214}, "fail", "gpu.stress", "HIP error 214"),
        ({"1.mach": 0x3F}, "unknown", "gpu.stress", "do not load on gfx1100 with HIP 6.2"),
        ({"1.crash": "hipInit"}, "unknown", "gpu.stress", "crashed in starting HIP"),
    ],
)
def test_a_fault_under_load_names_its_card(machine, radeons, settings, status, check, words):
    radeons(3, settings)
    result = standard(machine, "--skip", "nvlink")
    assert result.problems == [(status, check, "gpu1")]
    assert words in result.finding(check, "gpu1", status)["message"]


def test_cards_that_are_busy_or_hidden_are_left_alone(machine, radeons):
    fakes = radeons(4)
    machine.write("", {"sys/class/kfd/kfd/proc/4242/vram_5000": 20 * GIB, "proc/4242/comm": "llama-server"})
    machine.write("sys/class/kfd/kfd/proc/4242", {"vram_5001": 4096})
    machine.write(f"sys/bus/pci/devices/{gpu_address(2)}", {"mem_info_vram_used": 20 * GIB})
    result = standard(machine, "--only", "gpu.memory", env={"ROCR_VISIBLE_DEVICES": "GPU-00000000000000a1"})
    said = [result.finding("gpu.stress", f"gpu{i}")["message"] for i in (0, 2, 3)]
    assert all(map(str.__contains__, said, ["process 4242", "cannot be seen", "ROCR_VISIBLE_DEVICES hides it"]))
    assert fakes.contexts() == [1]


def test_a_burn_goes_by_the_hot_spot(machine, radeons):
    radeons(2)
    machine.write(f"sys/bus/pci/devices/{gpu_address(1)}/hwmon/hwmon3", {"temp2_input": 101000})
    result = burn(machine, "--max-temp", "100")
    assert result.problems == [("fail", "gpu.burn", "gpu1")]
    assert any("at 280 W and up to 61 °C" in finding["message"] for finding in result.findings)


def test_a_slow_card_is_slow_in_both_figures_of_the_library(machine, radeons):
    radeons(3, {"1.library_tflops": 70})
    result = standard(machine, "--only", "gpu.gemm")
    assert result.problems == [("fail", "gpu.gemm", "gpu1"), ("fail", "gpu.gemm.library", "gpu1")]
    assert "30% below the median of 3 comparable GPUs" in result.finding("gpu.gemm", "gpu1")["message"]


def test_deep_adds_patterns_and_a_burn(machine, radeons):
    radeons(1)
    result = machine.check("--duration", "8", level="deep")
    assert (result.problems, result.readings("gpu.memory.tested")[0]["method"]) == ([], "16-patterns")
    assert result.readings("gpu.burn.bf16")[0]["method"].startswith("rocblas-4.2/random")


def test_collectives_go_through_rccl(tmp_path, machine, radeons):
    fakes = radeons(2, {"mach": 0x4C}, gfx=90402, hive=7)
    assert "RCCL 2.28.7" in standard(machine, "--only", "nvlink.allreduce").finding("nvlink.allreduce")["message"]
    env = machine.env | hosts_here(tmp_path / "ssh")
    send = lambda *words: muster(*words, "--root", machine.root, "--format", "json", env=env)  # noqa: E731
    sweep = send("bench", "collective", "-b", "1K", "-e", "4K", "-n", "2", "--hosts", "n[1-2]")
    assert sweep.code == 0, sweep.err
    assert "RCCL 2.28.7" in sweep.out
    fakes.set({"nccl_gbs": 20}, "n3")
    search = send("fabric", "--duration", "0.1", "--size", "16K", "--hosts", "n[1-6]")
    assert [name for name, verdict in search.verdicts.items() if verdict == "fail"] == ["n3"]


@pytest.mark.parametrize(
    ("written", "removed", "status", "cause", "words"),
    [
        ({}, "", "pass", None, "no fault"),
        ({}, "sys/class/kfd", "fail", "no-kfd", "amdgpu-dkms"),
        ({}, "dev/kfd", "fail", "device-file", "/dev/kfd is missing"),
        ({}, "dev/dri/renderD129", "fail", "device-file", "/dev/dri/renderD129"),
        ({".dockerenv": ""}, "dev/kfd", "skip", "denied", "kept from this container"),
        ({}, f"{TOPOLOGY}/2", "fail", "not-in-kfd", "PCIe atomics"),
        ({f"{TOPOLOGY}/2/properties": ""}, "", "pass", None, "no fault"),
        ({"CARD/iommu_group/type": "DMA-FQ"}, "", "warn", "iommu", "iommu=pt"),
        (
            {"sys/class/iommu/ivhd0/uevent": "", "proc/cmdline": "quiet"},
            "CARD/iommu_group",
            "warn",
            "iommu",
            "iommu=pt",
        ),
        ({"sys/class/iommu/ivhd0/uevent": "", "proc/cmdline": "iommu=pt"}, "CARD/iommu_group", "pass", None, ""),
        ({"CARD/mem_info_vis_vram_total": 256 << 20}, "", "warn", "small-bar", "only 256 of its 24576 MiB"),
        ({"opt/rocm/lib/librccl.so.1.0.60204": ""}, "", "pass", None, ""),
        ({"opt/rocm/lib/librccl.so.1.0.60102": ""}, "", "warn", "mixed-versions", "6.2.4, but librccl is from 6.1.2"),
        ({"usr/lib/x86_64-linux-gnu/libamdhip64.so.5": ""}, "", "warn", "mixed-versions", "the distribution"),
        ({"var/lib/dkms/amdgpu/6.8.5-2070768.22.04/source": ""}, "", "warn", "driver-not-loaded", "is in-kernel"),
        ({"var/lib/dkms/amdgpu/6.8.5-2070768/source": "", "sys/module/amdgpu/version": "6.8.5"}, "", "pass", None, ""),
    ],
)
def test_set_up(machine, written, removed, status, cause, words):
    machine.rocm_card(0)
    machine.rocm_card(1)
    place = lambda name: name.replace("CARD", f"sys/bus/pci/devices/{gpu_address(1)}")  # noqa: E731
    machine.write("", {place(name): content for name, content in written.items()})
    if removed:
        path = machine.root / place(removed)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    result = machine.check()
    finding = result.finding("gpu.rocm", status=status)
    assert finding.get("cause") == cause
    assert words in finding["message"]
    assert len(result.problems) == (status in ("warn", "fail"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
@pytest.mark.parametrize(("owner", "mode", "words"), [(1, 0o660, "join its group render"), (0, 0o600, "only root")])
def test_a_user_outside_the_group_is_told_which_to_join(machine, owner, mode, words):
    machine.rocm_card(0)
    machine.write("etc", {"group": "video:x:44:\nrender:x:993:ada"})
    os.chown(machine.root / "dev/kfd", owner, 993)
    os.chmod(machine.root / "dev/kfd", mode)
    powerless = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    result = muster("check", "--root", machine.root, "--only", "gpu.rocm", "--format", "json", prefix=powerless)
    assert words in result.finding("gpu.rocm", status="warn")["message"]


def rocm_smi(changes):
    card = {"Device ID": "0x744c", "Device Rev": "0xc8", "Temperature (Sensor junction) (C)": "61.0"}
    card |= {
        "VRAM Total Memory (B)": str(24 * GIB),
        "VIS_VRAM Total Memory (B)": str(24 * GIB),
        "VBIOS version": "113-A",
    }
    cards = {f"card{i}": card | {"PCI Bus": gpu_address(i).upper()} | (changes if i == 1 else {}) for i in range(3)}
    return json.dumps(cards | {"system": {"Driver version": "6.8.5"}})


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({}, None),
        ({"Temperature (Sensor junction) (C)": "112.0"}, ("fail", "gpu.temperature")),
        ({"Temperature (Sensor junction) (C)": "N/A"}, ("unknown", "gpu.driver")),
        ({"VIS_VRAM Total Memory (B)": "268435456"}, ("warn", "gpu.rocm")),
        ({"VBIOS version": "113-B"}, ("warn", "gpu.versions")),
    ],
)
def test_rocm_smi(changes, problem):
    result = judge("WARNING: AMD GPU device(s) is/are in a low-power state\r\n" + rocm_smi(changes))
    assert result.problems == ([(*problem, "gpu1")] if problem else [])
    assert result.node["profile"] == "rx-7900-xtx"
    assert {f["status"] for f in result.findings if f["check"] == "gpu.ecc"} == {"skip"}


def amount(value, unit):
    return {"value": value, "unit": unit}


def amd_smi(changes, wrapped=False):
    """What `amd-smi static --json; amd-smi metric --json; amd-smi bad-pages --json` prints."""
    static = {"asic": {"device_id": "0x74a1"}, "limit": {"slowdown_hotspot_temperature": amount(100, "C")}}
    metric = {
        "temperature": {"edge": "N/A", "hotspot": amount(45, "C")},
        "pcie": {"width": 16, "speed": amount(32, "GT/s")},
    }
    metric |= {"ecc": {"total_uncorrectable_count": 0}, "ecc_blocks": {"UMC": {"uncorrectable_count": 0}}}
    static["bus"] = {"max_pcie_width": 16}
    pages = dict.fromkeys(["retired", "pending", "un_res"], "No bad pages found.")
    documents = []
    for sections in (static, metric, pages):
        own = {name: value for name, value in changes.items() if name in sections}
        gpus = [{"gpu": 0} | sections, {"gpu": 1} | sections | own]
        documents.append(json.dumps({"gpu_data": gpus} if wrapped else gpus, indent=4))
    return documents


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({}, None),
        ({"temperature": {"hotspot": amount(101, "C")}}, ("fail", "gpu.temperature")),
        ({"ecc": {"total_uncorrectable_count": 2}}, ("fail", "gpu.ecc")),
        ({"pending": [{"page_address": 4096}]}, ("fail", "gpu.remap")),
        ({"pcie": {"width": 4, "speed": amount(32, "GT/s")}}, ("warn", "gpu.pcie")),
        ({"pcie": {"width": 1, "speed": amount(2.5, "GT/s")}}, None),
    ],
)
def test_amd_smi(changes, problem, wrapped):
    result = judge("[root@node7 ~]# amd-smi\n" + "\n".join(amd_smi(changes, wrapped)))
    assert (result.problems, result.node["profile"]) == ([(*problem, "gpu1")] if problem else [], "mi300x")


def test_a_partial_report_never_passes():
    static, metric, _ = amd_smi({})
    assert [judge(text).code for text in (metric, static, metric[:-9], metric + metric, rocm_smi({})[:-9])] == [
        0,
        3,
        2,
        2,
        2,
    ]
    assert judge(metric, "--profile", "nd-mi300x-v5").finding("gpu.count")["cause"] == "missing"


@pytest.mark.parametrize(
    ("name", "gpus", "problems"),
    [("mi300x-vf-x8", 8, set()), ("mi100x6-rocm571", 6, set()), ("mi50", 1, set())]
    + [(f"rx6700xt-rocm{release}", 1, {"gpu.rocm"}) for release in (430, 602, 612)],
)
def test_captured_reports(name, gpus, problems):
    result = muster("judge", capture(f"rocm-smi/{name}.json"), "--format", "json")
    assert (result.code, {check for _, check, _ in result.problems}) == (0, problems)
    assert len(result.readings("gpu.model")) == gpus
    assert all(r["value"] == 0 for r in result.readings("pcie.replays"))


@pytest.mark.parametrize("name", ["aca_{}", "{}_err_count"])
@pytest.mark.parametrize(
    ("block", "counts", "problem"),
    [
        ("umc", "ue: 2\nce: 0\nde: 0", ("fail", "gpu.ecc", "gpu0")),
        ("umc", "ue: 0\nce: 0\nde: 3", ("warn", "gpu.ecc", "gpu0")),
        ("xgmi_wafl", "ue: 4\nce: 0", ("warn", "nvlink.xgmi", "gpu0")),
    ],
)
def test_ras_counts_are_read_under_both_their_names(machine, name, block, counts, problem):
    machine.rocm_card(0, {f"ras/{name.format(block)}": counts})
    assert machine.check().problems == [problem]


def test_missing_ras_counts_are_a_blind_spot_where_memory_has_ecc(machine):
    machine.make_virtual()
    machine.rocm_card(0, device=0x74A1)
    assert machine.check("--strict", "--only", "gpu.ecc").problems == [("unknown", "gpu.ecc", "gpu0")]


def test_a_link_that_narrows_at_rest_is_judged_under_load(machine, radeons):
    narrow = link(1, 16, max_speed=16)
    levels = {"pp_dpm_pcie": "0: 2.5GT/s, x1 78Mhz *\n1: 16.0GT/s, x16 623Mhz"}
    radeons(1, {"host_gbs": 1.7}, files=levels, above=[narrow, narrow, link()])
    assert machine.check().problems == []
    assert standard(machine).finding("gpu.pcie")["status"] == "fail"


def test_a_card_that_drives_a_display_is_not_busy(machine, radeons):
    radeons(1, files={"mem_info_vram_used": 2 * GIB, "drm/card1/card1-DP-1/enabled": "enabled"})
    assert standard(machine).problems == []
