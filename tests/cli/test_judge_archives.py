"""muster judge on compressed files, archives and sosreports."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import judge, muster
from test_judge import IBSTAT, SMI_TEXT
from test_judge_tools import FAULTY, LINKS, seed
from test_whole_files import BOOT, FAULTY_DMESG, LOADED, SOUND_DMESG, SOUND_SMI, XID


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "nowhere"
        archive.addfile(link)
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def zstd(data):
    """A frame of uncompressed blocks, since Python has no zstd."""
    blocks = [data[at : at + 1024] for at in range(0, len(data), 1024)]
    heads = [(len(block) << 3 | (at == len(blocks) - 1)).to_bytes(3, "little") for at, block in enumerate(blocks)]
    return b"\x28\xb5\x2f\xfd\0\0" + b"".join(head + block for head, block in zip(heads, blocks, strict=True))


COMPRESSIONS = {"gz": gzip.compress, "xz": lzma.compress, "zst": zstd, "bz2": bz2.compress}
PACKINGS = {"tar": tar, "zip": zipped} | {
    f"tar.{ending}": lambda files, compress=compress: compress(tar(files)) for ending, compress in COMPRESSIONS.items()
}
FILES = {
    "n1/smi.txt": SMI_TEXT.encode("utf-16"),
    "n1/kern.log.2.gz": gzip.compress(FAULTY_DMESG.encode()),
    "nœud/ports.zip": zipped({"ibstat": IBSTAT}),
    "notes.txt": "It started on Monday.\n",
    "__MACOSX/n1/._smi.txt": b"\0\5\26\7" * 50,
}
PROBLEMS = [("fail", "gpu.ecc", "gpu1"), ("fail", "ib.ports", "mlx5_2"), ("fail", "kernel.xid", "0000:0b:00.0")]


@pytest.mark.parametrize("ending", COMPRESSIONS)
def test_a_compressed_file(ending):
    packed = COMPRESSIONS[ending](SMI_TEXT.encode())
    assert judge(packed).problems == PROBLEMS[:1]
    assert judge(packed[:-20]).code == 2


@pytest.mark.parametrize("ending", PACKINGS)
def test_an_archive_is_judged_as_a_folder_is(ending):
    Path("case").write_bytes(PACKINGS[ending](FILES))
    result = muster("judge", "case", "--format", "json")
    assert result.problems == PROBLEMS
    assert sorted(result.verdicts) == ["case/n1/smi.txt", "case/nœud/ports.zip/ibstat"]
    assert result.finding("host.file", status="skip")["source"] == "case/notes.txt"


@pytest.mark.parametrize("ending", ["tar", "tar.gz", "tar.xz", "zip"])
def test_an_archive_that_is_cut_does_not_pass(ending):
    packed = PACKINGS[ending]({"a": SOUND_DMESG, "b": SMI_TEXT})
    end = {"tar": 3072, "zip": packed.find(b"PK\1\2")}.get(ending, len(packed))
    for length in [*random.Random(1).sample(range(end), 10), min(1024, end - 1)]:
        assert judge(packed[:length]).code == 2, length


def test_an_archive_without_a_report_is_an_error():
    result = judge(tar({"notes.txt": "It started on Monday.\n"}))
    assert result.code == 2
    assert "holds no file that muster reads" in result.err


def test_archives_are_opened_three_deep():
    packed = tar({"a": SOUND_DMESG})
    assert judge(tar({"b": tar({"c": packed})})).code == 0
    assert "nested" in judge(tar({"b": tar({"c": tar({"d": packed})})})).finding("host.file")["message"]


def test_a_checkpoint_in_a_folder_is_no_archive(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/dmesg").write_text(SOUND_DMESG)
    (tmp_path / "job/model.pt").write_bytes(zipped({"data/0": bytes(5000)}))
    assert muster("judge", "job").code == 0


def test_topology_reads_an_archive():
    packed = lzma.compress(tar({"links.txt": seed(LINKS), "ibstat.txt": IBSTAT}))
    assert len(muster("topology", "--from=-", "--emit=json", stdin=packed).run["hosts"]) == 3


def journal(*messages):
    return "".join(f"Mar 05 09:00:0{at} gpu07 kernel: {text}\n" for at, text in enumerate(messages))


def sosreport(changes=None, folder="sosreport-gpu07-2026-03-05-abcdefg"):
    files = {
        "etc/empty.conf": "",
        "usr/lib/firmware.bin": bytes(5000),
        "var/log/dnf.log": "Installed: a package\n",
        "var/log/dmesg": FAULTY_DMESG,
        "version.txt": "sosreport: 4.8.0\n",
        "sos_commands/host/hostname": "gpu07\n",
        "sos_commands/kernel/dmesg": SOUND_DMESG,
        "sos_commands/logs/journalctl_--no-pager_--boot": journal(BOOT, LOADED),
        "sos_commands/logs/journalctl_--no-pager_--boot_-1": journal(BOOT, LOADED, XID),
        "sos_commands/nvidia/nvidia-smi_--query-gpu_gpu_bus_id": "pci.bus_id, temperature.gpu\n00000000:07:00.0, 41\n",
        "sos_commands/nvidia/nvidia-smi_-q": SOUND_SMI,
        "sos_commands/nvidia/nvidia-smi_topo_-m": "\tGPU0\tGPU1\nGPU0\t X \tNV12\nGPU1\tNV12\t X \n",
        "sos_commands/infiniband/ibstat": "",
        "sos_commands/mellanox_firmware/mlxlink_-d_0000_08_00.0": seed("mlxlink/json", ("Active", "Polling")),
    }
    return {f"{folder}/{name}": content for name, content in (files | (changes or {})).items()}


@pytest.mark.parametrize("folder", ["sosreport-gpu07-2026-03-05-abcdefg", "renamed"])
def test_a_sosreport_is_one_node(folder, tmp_path):
    result = judge(lzma.compress(tar(sosreport(folder=folder))))
    assert (result.code, result.verdicts, result.run["findings"]) == (0, {"gpu07": "pass"}, [])
    for name, content in sosreport(folder=folder).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(as_bytes(content))
    assert muster("judge", folder, "--format", "json").node["findings"] == result.node["findings"]


XID_FOUND = ("fail", "kernel.xid", "gpu1")


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("sos_commands/kernel/dmesg", FAULTY_DMESG, XID_FOUND),
        ("var/log/messages", journal(XID), XID_FOUND),
        ("sos_commands/nvidia/nvidia-smi_-q", SMI_TEXT, ("fail", "gpu.ecc", "gpu1")),
        ("sos_commands/nvidia/nvidia-smi_-q", SMI_TEXT[:400], ("unknown", "host.file", "")),
        ("sos_commands/a/mlxlink_-d_0000_08_00.0", FAULTY["mlxlink"][0], ("fail", "ib.link", "0000:08:00.0")),
    ],
    ids=["dmesg", "messages", "report", "cut report", "mlxlink"],
)
def test_a_fault_in_any_file_of_a_sosreport_is_found_once(name, content, problem):
    assert judge(tar(sosreport({name: content}))).problems == [problem]


def test_a_sosreport_without_a_kernel_log_is_unknown():
    files = {name: content for name, content in sosreport().items() if "dmesg" not in name and "journal" not in name}
    assert judge(tar(files)).problems == [("unknown", "kernel.log", "")]


def test_the_sosreports_of_several_nodes():
    other = {"sos_commands/host/hostname": "gpu08\n", "sos_commands/kernel/dmesg": FAULTY_DMESG}
    reports = {
        "sosreport-all/sosreport-gpu07.tar.xz": lzma.compress(tar(sosreport())),
        "sosreport-all/sosreport-gpu08.tar.xz": lzma.compress(tar(sosreport(other))),
    }
    assert judge(zipped(reports)).verdicts == {"gpu07": "pass", "gpu08": "fail"}
