"""What a node should have, by its board, its scheduler, its earlier boots and the other nodes."""

import json
import shutil

import pytest
from harness import judge, muster
from machine import gpu_address, link

MISSING = [("fail", "gpu.count", "")]


def reboot(machine, boot_id, keeping):
    """Starts a new boot, in which only so many GPUs are on the bus."""
    machine.write("proc/sys/kernel/random", {"boot_id": boot_id})
    for index in range(keeping, 8):
        (machine.root / "sys/bus/pci/devices" / gpu_address(index)).unlink(missing_ok=True)


def with_host_reading(result, name, value, unit):
    result.node["readings"].append(
        result.readings("host.pci.devices")[0] | {"name": name, "value": value, "unit": unit}
    )
    return judge(json.dumps(result.run))


@pytest.mark.parametrize("left", [7, 4, 1, 0])
@pytest.mark.parametrize("board", ["nvswitches", "nvswitch_bridge"])
def test_a_board_with_nvswitches_has_eight_gpus(machine, gpus, board, left):
    gpus({"count": left})
    getattr(machine, board)()
    result = machine.check()
    assert result.problems == MISSING
    assert "an HGX board with NVSwitches has 8" in result.finding("gpu.count")["message"]


@pytest.mark.parametrize(("count", "problems"), [(4, []), (7, MISSING)])
def test_a_vm_may_have_half_of_a_board(machine, gpus, count, problems):
    gpus({"count": count})
    machine.nvswitches()
    machine.make_virtual()
    assert machine.check().problems == problems


def test_an_instinct_baseboard_has_eight_gpus_unless_it_is_a_vm(machine):
    for index in range(2):
        machine.rocm_card(index, device=0x74A1, hive=7)
    assert machine.check().problems == MISSING
    machine.make_virtual()
    assert machine.check().problems == []


def test_gpus_that_a_container_hides_are_not_missing(machine, gpus):
    fakes = gpus()
    machine.nvswitches()
    assert machine.check().problems == []
    fakes.set({"count": 2})
    machine.write("", {".dockerenv": ""})
    assert machine.check().problems == []
    text = muster("check", "--root", machine.root, "--level", "quick", env=machine.env).out
    assert text.startswith("node7 is fit to train on; 6 GPUs were not tested")


@pytest.mark.parametrize(("settings", "problems"), [({}, MISSING), ({"mig": 1}, [])])
def test_the_schedulers_count_holds_unless_gpus_are_partitioned(machine, gpus, settings, problems):
    gpus({"count": 2} | settings)
    assert with_host_reading(machine.check(), "host.scheduler.gpus", 4, "GPUs").problems == problems


@pytest.mark.parametrize("left", [3, 0])
@pytest.mark.parametrize("identity", ["sys/class/dmi/id/product_uuid", "etc/machine-id"])
def test_gpus_of_an_earlier_boot_are_missed_until_the_change_is_recorded(machine, gpus, identity, left):
    machine.write("", {identity: "3b1f0c"})
    fakes = gpus({"count": 4})
    assert machine.check().problems == []
    fakes.set({"count": left})
    for boot_id in ("second", "third"):
        reboot(machine, boot_id, keeping=left)
        assert machine.check().problems == MISSING
    assert gpu_address(3 if left else 0) in machine.check().finding("gpu.count")["message"]

    assert muster("nodes", "repaired", "node7", "--note", "reseated it").code == 0
    assert machine.check().problems == MISSING
    recorded = muster("nodes", "changed", "node7", "--note", "lent to another node")
    assert f"expected to have {left} GPUs" in recorded.out
    assert machine.check().problems == []
    assert "lent to another node" in muster("runs", "actions").out


def test_a_recorded_change_overrides_the_board_but_excuses_no_further_loss(machine, gpus):
    fakes = gpus({"count": 7})
    machine.nvswitches()
    assert machine.check().problems == MISSING
    assert muster("nodes", "changed", "node7", "--note", "runs with seven").code == 0
    assert machine.check().problems == []
    fakes.set({"count": 6})
    reboot(machine, "second", keeping=6)
    assert machine.check().problems == MISSING


def test_a_change_needs_a_check_to_go_by():
    result = muster("nodes", "changed", "node7", "--note", "x")
    assert result.code == 2
    assert "check it first" in result.err


@pytest.mark.parametrize("identity", ["product_uuid", "board_asset_tag", None])
def test_a_vm_that_takes_over_a_name_has_no_past(machine, gpus, identity):
    machine.make_virtual()
    fakes = gpus({"count": 4})
    for boot_id, count in (("first", 4), ("second", 1)):
        machine.write("", {f"sys/class/dmi/id/{identity}": f"i-{boot_id}", "etc/machine-id": "cloned"})
        fakes.set({"count": count})
        reboot(machine, boot_id, keeping=count)
        assert machine.check().problems == []


def test_a_replaced_gpu_or_adapter_is_not_missing(machine, gpus):
    fakes = gpus({"count": 2})
    machine.port("mlx5_0")
    assert machine.check().problems == []
    fakes.set({"count": 2, "1.uuid": "GPU-new"})
    shutil.rmtree(machine.root / "sys/class/infiniband")
    (machine.root / "sys/bus/pci/devices/0001:01:00.0").unlink()
    machine.port("mlx5_0", address="0007:01:00.0")
    reboot(machine, "second", keeping=2)
    assert machine.check().problems == []


def test_adapters_that_a_container_hides_are_not_missing(machine, gpus):
    gpus({"count": 2})
    machine.port("mlx5_0")
    uevent = machine.root / "sys/bus/pci/devices/0001:01:00.0/uevent"
    uevent.write_text("DRIVER=mlx5_core\n" + uevent.read_text())
    assert machine.check().problems == []
    shutil.rmtree(machine.root / "sys/class/infiniband")
    assert machine.check().problems == [("fail", "ib.ports", ""), ("unknown", "ib.ports", "0001:01:00.0")]
    machine.write("", {".dockerenv": ""})
    assert machine.check().problems == []


def fleet_of(machine, results):
    """One saved run, with a node for each result."""
    nodes = [result.node | {"name": f"n{index}"} for index, result in enumerate(results)]
    (machine.root / "fleet.json").write_text(json.dumps(results[0].run | {"nodes": nodes}))
    return machine.root / "fleet.json"


def test_a_node_without_gpus_is_not_counted_as_fit_and_other_nodes_only_warn(machine, gpus):
    without = machine.check()
    assert without.code == 0
    gpus({"count": 2})
    having = machine.check()
    saved = fleet_of(machine, [having, having, without])
    result = muster("judge", saved, "--format", "json")
    assert result.verdicts == {"n0": "pass", "n1": "pass", "n2": "warn"}
    assert result.finding("host.drift", "GPUs")["message"] == "no GPU, where 2 comparable nodes have GPUs"
    assert muster("judge", saved).out.startswith("2 of 3 nodes are fit to train on, and 1 has no GPU")


@pytest.mark.parametrize("layer", ["InfiniBand", "Ethernet"])
@pytest.mark.parametrize("harm", [{"up": False}, {"rate": 100}], ids=["down", "slow"])
@pytest.mark.parametrize("harmed", [1, 4, 7, 8])
def test_many_bad_ports_fail_as_one_does_without_any_history(machine, gpus, layer, harm, harmed):
    gpus()
    for index in range(8):
        machine.port(f"mlx5_{index}", layer=layer, **(harm if index < harmed else {}))
    assert machine.check("--only", "ib").problems == [("fail", "ib.ports", f"mlx5_{i}") for i in range(harmed)]


def test_a_fabric_that_was_never_cabled_can_be_recorded_as_such(machine, gpus):
    gpus()
    for index in range(8):
        machine.port(f"mlx5_{index}", up=False)
    assert machine.check().code == 1
    assert "0 active fabric ports" in muster("nodes", "changed", "node7", "--note", "stands alone").out
    assert machine.check().problems == []


@pytest.mark.parametrize(
    ("storage", "problems"),
    [
        pytest.param({"rate": 200}, [], id="of the same model, at a lower rate"),
        pytest.param({"up": False, "model": "MT4123"}, [], id="of another model, never cabled"),
        pytest.param({"up": False}, [("warn", "ib.ports", f"storage{i}") for i in range(2)], id="one of the same"),
    ],
)
def test_storage_adapters_do_not_fail_a_node(machine, gpus, storage, problems):
    gpus()
    for index in range(8):
        machine.port(f"mlx5_{index}")
    for index in range(2):
        machine.port(f"storage{index}", **storage)
    assert machine.check().problems == problems


@pytest.mark.parametrize("second", [{"up": False}, {"rate": 100}], ids=["uncabled", "storage"])
def test_second_ports_are_compared_only_with_second_ports(machine, gpus, second):
    gpus()
    for card in range(8):
        machine.port(f"first{card}", rate=200, address=f"0001:0{card}:00.0")
        machine.port(f"second{card}", address=f"0001:0{card}:00.1", **second)
    assert machine.check().problems == []


def test_a_total_far_above_the_other_ports_warns_at_the_first_check(machine):
    for index in range(4):
        machine.port(f"mlx5_{index}", files={"counters/link_downed": 200 if index == 2 else 3})
    assert machine.check().problems == [("warn", "ib.errors", "mlx5_2")]


@pytest.mark.parametrize("how", [{"nvlinks": 0}, {"nvmlDeviceGetNvLinkState": 3}], ids=["down", "not supported"])
def test_no_nvlink_up_on_a_board_with_nvswitches_fails(machine, gpus, how):
    gpus({"model": "NVIDIA A100-SXM4-80GB", "fabric_state": 0} | how)
    machine.nvswitches(6)
    assert machine.check().problems == [("fail", "nvlink.links", f"gpu{i}") for i in range(8)]


def test_fabric_manager_and_nvlsm_are_looked_for_behind_a_bridge(machine, gpus):
    gpus({"model": "NVIDIA B200"})
    machine.nvswitch_bridge()
    machine.write("proc/2", {"comm": "kthreadd"})
    assert machine.check().problems == [("fail", "nvlink.fabric", "")]
    machine.write("proc/900", {"comm": "nv-fabricmanage"})
    assert machine.check().problems == [("warn", "nvlink.fabric", "")]
    machine.write("proc/901", {"comm": "nvlsm"})
    assert machine.check().problems == []


def test_nouveau_may_have_a_display_card_but_no_compute_gpu(machine, gpus):
    gpus({"count": 2})
    machine.pci("0005:01:00.0", 0x10DE, 0x0300, link(), "nouveau", device=0x128B)
    machine.pci("0005:02:00.0", 0x10DE, 0x0300, link(), device=0x128B)
    assert machine.check().problems == []
    machine.nvidia(2, driver="nouveau")
    assert machine.check().finding("gpu.count", gpu_address(2), "fail")["action"] == "configure"
