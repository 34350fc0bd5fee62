"""InfiniBand, RoCE and Ethernet."""

import json
import tarfile

import pytest
from harness import capture, judge, muster

EIGHT = "network: {rdma_ports: 8, rdma_rate_gbps: 400}"


def fabric(machine, count=7, **options):
    for i in range(count):
        machine.port(f"mlx5_{i}", **options)


@pytest.mark.parametrize("profiled", [False, True])
@pytest.mark.parametrize("layer", ["InfiniBand", "Ethernet"])
@pytest.mark.parametrize(
    ("odd", "cause"),
    [({"up": False}, "down"), ({"rate": 100}, "slow"), ({"files": {"state": "2: INIT"}}, "no-subnet-manager")],
)
def test_the_odd_port_is_named(machine, profiled, layer, odd, cause):
    fabric(machine, layer=layer)
    machine.port("other_name", layer=layer, **odd)
    result = machine.check(*(machine.profile(EIGHT) if profiled else []))
    assert result.problems == [("fail", "ib.ports", "other_name")]
    assert result.finding("ib.ports")["cause"] == cause


def test_a_missing_adapter_is_not_made_up_for_by_a_management_port(machine):
    fabric(machine)
    machine.port("mlx5_an0", layer="Ethernet", rate=100, model="MT4122")
    assert (
        machine.check(*machine.profile(EIGHT)).finding("ib.ports")["message"]
        == "7 fabric ports found; profile own has 8"
    )


@pytest.mark.parametrize("profiled", [False, True])
def test_ports_outside_the_fabric(machine, profiled):
    fabric(machine, 8)
    machine.port("storage0", rate=200, address="0002:01:00.0")
    machine.port("storage1", up=False, address="0002:01:00.1")
    machine.port("management", up=False, layer="Ethernet", model="MT4125")
    machine.port("virtual", up=False, pci={"physfn/vendor": ""})
    machine.port("efa", layer="Unknown", rate=100, model="")
    machine.port("switch_bridge", rate=100, pci={"vpd": b"\x82\0\0VA\x10MLX:SMDL=SW_MNG"})
    result = machine.check(*(machine.profile(EIGHT) if profiled else []))
    assert result.problems == []
    assert "switch_bridge" not in [r["component"] for r in result.readings("ib.link_downed")]


def test_ports_that_were_never_cabled_only_warn(machine):
    machine.port("mlx5_0", up=False)
    machine.port("mlx5_1", up=False, files={"counters/link_downed": 1})
    assert machine.check().problems == [("fail", "ib.ports", "mlx5_1"), ("warn", "ib.ports", "mlx5_0")]


def test_old_counts_congestion_and_missing_counters_are_no_faults(machine):
    counters = {"link_downed": 12, "symbol_error": "N/A (no PMA)", "port_rcv_errors": 4000, "port_xmit_wait": 10**12}
    machine.port("mlx5_0", files={f"counters/{name}": value for name, value in counters.items()})
    result = machine.check()
    assert (result.problems, result.readings("ib.symbol_error")) == ([], [])


@pytest.mark.parametrize(
    ("first", "second", "status"), [(3, 3, None), (3, 4, "warn"), (3, 6, "fail"), (9, 0, None), (255, 255, "warn")]
)
def test_counters_are_judged_by_their_rise(machine, first, second, status):
    machine.port("mlx5_0", files={"counters/link_downed": first})
    result = machine.check()
    result.node["readings"].append(result.readings("ib.link_downed")[0] | {"value": second})
    assert judge(json.dumps(result.run)).problems == ([(status, "ib.errors", "mlx5_0")] if status else [])


def test_ethernet(machine):
    for name, state, gained in [("eth0", "up", 1), ("eth1", "down", 0), ("eth2", "down", 1), ("eth3", "down", 0)]:
        machine.write(
            f"sys/class/net/{name}",
            {"device/vendor": "", "operstate": state, "flags": "0x1003", "carrier_up_count": gained},
        )
    machine.write("sys/class/net/veth1", {"operstate": "down", "flags": "0x1003", "carrier_up_count": 1})
    assert machine.check(*machine.profile("network: {interfaces: [eth0, eth3, eth9]}")).problems == [
        ("fail", "net.links", "eth3"),
        ("fail", "net.links", "eth9"),
        ("warn", "net.links", "eth2"),
    ]


@pytest.mark.parametrize(
    ("name", "ports", "problems"), [("sysfs-h100", 9, [("warn", "ib.errors", "mlx5_1")]), ("sysfs-mixed", 4, [])]
)
def test_captured_sysfs(tmp_path, name, ports, problems):
    with tarfile.open(capture(f"infiniband/{name}.tar.gz")) as archive:
        archive.extractall(tmp_path / "sys/class")
    (tmp_path / "sys/class" / name).rename(tmp_path / "sys/class/infiniband")
    result = muster("check", "--root", tmp_path, "--only", "ib", "--format", "json")
    assert (result.readings("ib.ports")[0]["value"], result.problems) == (ports, problems)
