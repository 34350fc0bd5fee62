"""muster judge: each kind of file, however it was saved, whole or cut."""

import gzip
import json
import random

import pytest
from harness import CAPTURES, capture, judge, muster

SMI_GPU = """GPU 00000000:{bus}:00.0
    Product Name                          : NVIDIA A100-SXM4-80GB
    GPU UUID                              : GPU-{bus}
    Clocks Throttle Reasons
        SW Power Cap                      : Active
        HW Slowdown                       : Not Active
            HW Thermal Slowdown           : Not Active
    ECC Mode
        Current                           : Enabled
    ECC Errors
        Volatile
            DRAM Uncorrectable            : {errors}
        Aggregate
            DRAM Uncorrectable            : 9
    Temperature
        GPU Current Temp                  : 41 C
        GPU Slowdown Temp                 : 89 C
    Processes                             : None

"""
SMI_TEXT = (
    "\n==============NVSMI LOG==============\n\nDriver Version : 535.1\nAttached GPUs : 2\n"
    + SMI_GPU.format(bus="07", errors=0)
    + SMI_GPU.format(bus="0B", errors=2)
)
SMI_XML = """<?xml version="1.0" ?>
<nvidia_smi_log>
  <attached_gpus>1</attached_gpus>
  <gpu id="00000000:04:00.0">
    <product_name>NVIDIA H100 80GB HBM3</product_name>
    <temperature>
      <gpu_temp>90 C</gpu_temp>
      <gpu_temp_tlimit>-3 C</gpu_temp_tlimit>
      <gpu_temp_slow_tlimit_threshold>-2 C</gpu_temp_slow_tlimit_threshold>
    </temperature>
  </gpu>
</nvidia_smi_log>
"""
IBSTAT = "".join(
    f"CA 'mlx5_{i}'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: Active\n"
    f"\t\tPhysical state: LinkUp\n\t\tRate: {rate}\n\t\tLink layer: InfiniBand\n"
    for i, rate in enumerate([400, 400, 100])
)


def dcgm(key, result):
    tests = [{"name": "Memory", "results": [{"status": "Pass"}, result]}]
    return json.dumps({key: {"test_categories": [{"category": "Hardware", "tests": tests}]}}, indent=1)


DCGM3 = dcgm("DCGM GPU Diagnostic", {"gpu_id": "2", "status": "Fail", "warnings": "A memory mismatch"})
DCGM4 = dcgm(
    "DCGM Diagnostic", {"entity_group": "GPU", "entity_id": 2, "status": "Fail", "warnings": [{"warning": "x"}]}
)
LOG = "[    1.000000] usb 1-1: né\n[    2.000000] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.\n"

SAMPLES = {
    "smi text": (SMI_TEXT, ("fail", "gpu.ecc", "gpu1")),
    "smi xml": (SMI_XML, ("fail", "gpu.temperature", "gpu0")),
    "ibstat": (IBSTAT, ("fail", "ib.ports", "mlx5_2")),
    "dcgm 3": (DCGM3, ("fail", "gpu.dcgm", "gpu2")),
    "dcgm 4": (DCGM4, ("fail", "gpu.dcgm", "gpu2")),
    "log": (LOG, ("fail", "kernel.xid", "0000:3b:00.0")),
}
SAVINGS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "prompts": lambda text: f"Welcome to node7\nada@node7:~$ the command\n{text}\nada@node7:~$ ".encode(),
    "colours": lambda text: text.replace(": ", ": \x1b[0;33m").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_as_people_save_it(kind, saving):
    text, problem = SAMPLES[kind]
    result = judge(SAVINGS[saving](text))
    assert (result.code, result.problems) == (1, [problem])


@pytest.mark.parametrize("kind", ["smi text", "smi xml", "dcgm 3"])
def test_no_cut_of_a_faulty_report_passes(kind):
    text = SAMPLES[kind][0].rstrip()
    for length in random.Random(1).sample(range(len(text)), 60):
        assert judge(text[:length]).code != 0, text[:length]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b" \r\n\r\n", "it is empty"),
        (b"name,age\nada,36\n", "not recognised"),
        (b"2025-01-21T02:21:33Z INFO server: started\n", "not recognised"),
        (random.Random(1).randbytes(5000), "not recognised"),
        (b'{"weather": "fine"}', "not recognised"),
        (b"\x28\xb5\x2f\xfd....", "zstd"),
        (gzip.compress(LOG.encode() * 99)[:-12], "truncated"),
        (LOG.encode("utf-16")[:-1], "truncated"),
        (LOG[: LOG.index("9, pid")].encode(), "truncated"),
        (LOG[: LOG.index("2.000") + 3].encode(), "truncated"),
        (SMI_TEXT[: SMI_TEXT.rindex("    Temperature")].encode(), "truncated"),
        (SMI_XML[:-30].encode(), "truncated"),
        (SMI_XML.replace("</gpu_temp>", "").encode(), "line 10"),
        (IBSTAT[:-30].encode(), "truncated"),
        (DCGM4[:-3].encode(), "truncated"),
        (b'{"DCGM Diagnostic": ' + b"[" * 100000, "nested"),
        (b'{"format": 2, "verdict": "pass", "nodes": []}', "format 2"),
        (LOG.encode() + b"x" * (3 << 20), "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_an_error_that_names_it(tmp_path, content, words):
    (tmp_path / "bad.txt").write_bytes(content)
    (tmp_path / "good.txt").write_text(IBSTAT)
    result = muster("judge", "good.txt", "bad.txt")
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("muster: bad.txt")
    assert words in result.err


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_never_crashes_a_reader(kind):
    generator = random.Random(kind)
    for _ in range(40):
        damaged = bytearray(SAMPLES[kind][0].encode())
        for _ in range(generator.randint(1, 6)):
            at = generator.randrange(len(damaged))
            damaged[at : at + generator.randint(0, 12)] = generator.choice(
                [b"", b"\n", b":", b"9" * 30, b"\xff", b"'", b"-"]
            )
        result = judge(bytes(damaged))
        assert result.code == 2 or result.run["format"] == 1


def test_what_nvidia_smi_says_instead_of_a_report():
    assert judge("Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error\n").code == 1
    assert judge("Failed to initialize NVML: Driver/library version mismatch\n").problems == [
        ("fail", "gpu.driver", "")
    ]
    assert judge("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n").code == 3


def test_dcgm_that_could_not_run_or_skipped_everything_is_unknown():
    assert judge('{"DCGM Diagnostic": {"runtime_error": "no driver"}}').code == 3
    assert judge(DCGM3.replace("Pass", "Skip").replace("Fail", "Skip")).code == 3


def test_dcgms_word_on_persistence_mode_hides_no_fault():
    setting = "Persistence mode for GPU 2 is disabled. Enable it by running nvidia-smi -pm 1 as root."
    assert judge(DCGM3.replace("A memory mismatch", setting)).run["verdict"] == "warn"
    assert judge(DCGM3.replace("A memory mismatch", f"A memory mismatch was detected. {setting}")).code == 1


def test_a_saved_run_meets_the_same_rules(machine, gpus):
    gpus({"count": 4, "1.tflops": 600, "2.remap_pending": 1})
    machine.port("mlx5_0", up=False)
    machine.log("NVRM: Xid (PCI:0000:4a:00): 74, NVLink")
    live = machine.check(level="standard")
    assert len(live.problems) == 4
    # With a profile given, nothing is carried over from the saved findings.
    again = judge(live.out, "--profile", "h100-sxm")
    assert again.problems == live.problems
    assert again.node["readings"] == live.node["readings"]


def test_a_saved_failure_stands_when_the_rules_cannot_repeat_it():
    finding = {"check": "gpu.gemm", "component": "gpu3", "status": "fail", "action": "drain", "message": "slow"}
    reading = {"name": "gpu.gemm.bf16", "component": "gpu3", "value": 571.2, "unit": "TFLOP/s"}
    run = {"format": 1, "verdict": "fail", "nodes": [{"name": "n", "readings": [reading], "findings": [finding]}]}
    assert judge(json.dumps(run)).problems == [("fail", "gpu.gemm", "gpu3")]


CAPTURED = {
    "nvidia-smi-xml/a100-mig-535.xml": {"unknown gpu.count"},
    "nvidia-smi-xml/gt730-384-unsupported.xml": {"unknown gpu.driver"},
    "nvidia-smi-xml/gtx1070x2-384.xml": {"unknown gpu.count", "warn gpu.pcie"},
    "nvidia-smi-xml/h100x8-570.xml": {"warn gpu.persistence"},
    "nvidia-smi-xml/k80x4-430-ecc.xml": {"warn gpu.persistence"},
    "nvidia-smi-xml/rtx3090-525.xml": {"warn gpu.power"},
    "nvidia-smi-text/nvlink-a100-all-inactive.txt": {"unknown nvlink.links"},
    "nvidia-smi-text/nvlink-v100-inactive.txt": {"fail nvlink.links"},
    "nvidia-smi-text/q-a10-535-remap-pending.txt": {"fail gpu.remap"},
    "nvidia-smi-text/q-a100x8-460-azure.txt": {"warn gpu.persistence"},
    "nvidia-smi-text/q-h100-535-malformed.txt": None,
    "nvidia-smi-text/q-h100x8-535-power-brake.txt": {"fail gpu.throttle"},
    "nvidia-smi-text/table-inforom-corrupted.txt": {"fail gpu.recovery", "warn gpu.persistence"},
    "kernel-log/fabricmanager-nonfatal-12028.log": {"warn kernel.log", "warn kernel.sxid"},
    "kernel-log/peermem-invalid-context.log": {"warn kernel.nvidia"},
    "kernel-log/syslog-ib6-flaps.log": {"unknown kernel.log", "fail kernel.flaps"},
    "kernel-log/syslog-no-flaps.log": {"unknown kernel.log"},
    "kernel-log/xid119-gsp-timeout.log": {"fail kernel.xid"},
    "infiniband/ibstat-a100-ibpanic.txt": {"unknown ib.ports"},
    "infiniband/ibstat-h100-roce-down-polling.txt": {"fail ib.ports"},
}


@pytest.mark.parametrize("pattern", ["nvidia-smi-*/*", "kernel-log/*", "infiniband/ibstat*", "dcgm/*"])
def test_real_files(pattern):
    """Those not listed above are healthy; None is a file to refuse."""
    files = sorted(capture("").glob(pattern))
    assert files
    for file in files:
        result = muster("judge", file, "--format", "json")
        found = None if result.code == 2 else {f"{status} {check}" for status, check, _ in result.problems}
        assert found == CAPTURED.get(str(file.relative_to(CAPTURES)), set()), file


def test_other_real_files_never_pass():
    folders = ["slurm", "azure-nhc", "azure-imds", "schemas"]
    for file in (file for folder in folders for file in capture(folder).iterdir()):
        assert muster("judge", file).code == 2, file


def test_utf_16_without_its_byte_order_mark_is_refused_with_the_remedy():
    result = judge(LOG.encode("utf-16-le"))
    assert result.code == 2
    assert "iconv" in result.err
