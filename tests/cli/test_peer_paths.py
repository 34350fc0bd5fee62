"""The paths between GPUs and adapters: which is near which, ACS, the IOMMU, and GPUDirect RDMA over them."""

import errno
import struct

import pytest
from harness import FakeLibraries

REDIRECTING, VALIDATING, WITH_ATS = 0x1D, 0x01, 0x5D
CUDA_NOT_SUPPORTED = 801


def port_config(acs_control):
    """Configuration space whose second extended capability is ACS."""
    space = bytearray(4096)
    struct.pack_into("<I", space, 0x100, 0x148 << 20 | 1 << 16 | 0x01)
    struct.pack_into("<IHH", space, 0x148, 1 << 16 | 0x0D, 0x5F, acs_control)
    return bytes(space)


def switch(index):
    return f"pci0000:00/0000:00:0{index}.0/0000:f{index}:00.0"


def downstream(index, port):
    return f"{switch(index)}/0000:e{index}:0{port}.0"


@pytest.fixture
def board(machine, tmp_path):
    """Four GPUs, each under a PCIe switch of its own, and an adapter under each of the switches given."""

    def build(adapters_at=range(4), gpu_files=None):
        fakes = FakeLibraries(tmp_path / "fakes")
        fakes.change = lambda settings: fakes.set({"count": 4, "ports": 4, "free_mib": 16} | settings)
        fakes.change({})
        machine.env |= fakes.with_verbs
        for index, place in enumerate(adapters_at):
            machine.nvidia(index, gpu_files, above=downstream(index, 0))
            machine.port(f"ib{index}", above=downstream(place, 1 + index))
            for port in (downstream(index, 0), downstream(place, 1 + index)):
                machine.write(f"sys/devices/{port}", {"config": port_config(0)})
        return fakes

    return build


def test_each_gpu_is_shown_its_adapter(machine, board):
    board()
    result = machine.check()
    assert result.problems == []
    assert "gpu2: ib2 (PIX); gpu3: ib3 (PIX)" in result.finding("ib.affinity", status="pass")["message"]
    assert result.finding("host.peer_paths")["status"] == "pass"


def test_an_adapter_in_the_wrong_slot_leaves_its_gpu_without_one(machine, board):
    board([0, 1, 2, 2])
    assert machine.check().problems == [("warn", "ib.affinity", "gpu3")]
    tested = machine.check("--only", "ib.gpudirect", level="standard").readings("ib.gpudirect")
    assert sorted(reading["peer"] for reading in tested) == ["gpu0", "gpu1", "gpu2"]


def test_acs_counts_only_where_it_redirects_a_gpus_traffic_on_bare_metal(machine, board):
    board()

    def with_acs(port, config):
        machine.write(f"sys/devices/{port}", {"config": config})
        return machine.check("--only", "host.peer_paths").findings

    def status_with(port, config):
        return [finding["status"] for finding in with_acs(port, config)]

    assert status_with("pci0000:00/0000:00:01.0", port_config(REDIRECTING)) == ["pass"]
    assert status_with(downstream(1, 2), port_config(VALIDATING)) == ["pass"]
    assert status_with(downstream(1, 2), port_config(WITH_ATS)) == ["pass"]
    assert [finding["cause"] for finding in with_acs(downstream(1, 2), bytes(64))] == ["denied"]
    (finding,) = with_acs(downstream(1, 2), port_config(REDIRECTING))
    assert (finding["status"], finding["cause"]) == ("warn", "acs")
    assert "1 PCIe switch port (0000:e1:02.0)" in finding["message"]
    machine.make_virtual()
    assert status_with(downstream(1, 2), port_config(REDIRECTING)) == ["skip"]


def test_a_translating_iommu_warns(machine, board):
    board(gpu_files={"iommu_group/type": "DMA-FQ"})
    assert machine.check().finding("host.peer_paths", status="warn")["cause"] == "iommu"


def test_gpudirect_names_the_adapter_and_its_gpu(machine, board):
    fakes = board()

    def check(settings):
        fakes.change(settings)
        return machine.check("--only", "ib.gpudirect", level="standard")

    # The last two have no dma-buf, and are registered by their address.
    result = check({"2.cuMemGetHandleForAddressRange": CUDA_NOT_SUPPORTED, "3.ibv_reg_dmabuf_mr": errno.EOPNOTSUPP})
    assert result.problems == []
    rates = {(r["component"], r["peer"]): round(r["value"]) for r in result.readings("ib.gpudirect")}
    assert rates == {(f"ib{index}", f"gpu{index}"): 390 for index in range(4)}

    slow = check({"1.gpudirect_gbps": 120}).finding("ib.gpudirect", "ib1", "fail")["message"]
    assert slow.startswith("GPUDirect RDMA with gpu1 at 120 Gb/s")
    assert slow.endswith("measured twice")

    refused = {"3.cuMemGetHandleForAddressRange": CUDA_NOT_SUPPORTED, "3.ibv_reg_mr": errno.EFAULT}
    result = check({"0.gpudirect_gbps": 0, "2.gpudirect_garbles": 1} | refused)
    causes = [result.finding("ib.gpudirect", f"ib{index}").get("cause") for index in range(4)]
    assert causes == ["fault", None, "corruption", "unavailable"]
    assert "nvidia-peermem" in result.finding("ib.gpudirect", "ib3", "warn")["message"]

    contexts = fakes.contexts()
    busy = check({"1.used_mib": 40000})
    assert busy.finding("ib.gpudirect")["cause"] == "denied"
    assert fakes.contexts() == contexts
