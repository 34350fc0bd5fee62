"""The counters of NVLink, C2C, PCIe and EFA, the time spent in slowdowns, and the NVSwitches' own links."""

import pytest
from harness import BUILD


@pytest.mark.parametrize("driver", [{}, {"link_by_link": 1, "driver": "575.57.08"}], ids=["totals", "link by link"])
@pytest.mark.parametrize(
    ("design", "rises", "expected"),
    [
        (
            {},
            {"0.link_crc": 5, "1.link_replays": 9, "2.pcie_corrected": 900, "3.brake_seconds": 30},
            {
                "gpu0": "NVLink CRC errors rose by 5",
                "gpu1": "NVLink replays rose by 9",
                "gpu2": "900 corrected PCIe errors",
                "gpu3": "power brake for 30",
            },
        ),
        (
            {"major": 10, "c2c": 1},
            {
                "0.link_symbol_errors": 4,
                "1.effective_ber_exponent": 11,
                "2.c2c_replays": 50000,
                "3.hardware_thermal_seconds": 30,
            },
            {
                "gpu0": "NVLink symbol errors rose by 4",
                "gpu1": "effective bit error rate is 3e-11",
                "gpu2": "C2C replays rose by 50000",
                "gpu3": "hardware thermal slowdown for 30",
            },
        ),
    ],
    ids=["Hopper", "Blackwell"],
)
def test_each_field_reaches_its_rule(machine, gpus, driver, design, rises, expected):
    fakes = gpus({"count": 4} | design | driver)
    sound = machine.check()
    assert sound.problems == []
    assert sound.finding("nvlink.errors")["status"] == "pass"
    fakes.set({"count": 4} | design | driver | rises)
    messages = {f["component"]: f["message"] for f in machine.check().findings if f["status"] in ("warn", "fail")}
    assert messages.keys() == expected.keys()
    for gpu, words in expected.items():
        assert words in messages[gpu]


def test_an_old_driver_with_unbridged_cards_has_none_of_these(machine, gpus):
    gpus({"count": 2, "model": "NVIDIA L40S", "nvlinks": 0, "driver": "535.183.01", "1.persistence_at_boot": 0})
    result = machine.check()
    assert result.problems == [("warn", "gpu.persistence", "gpu1")]
    assert result.finding("nvlink.errors")["status"] == "skip"
    assert result.readings("gpu.clock.slowed") == []


def test_efa_and_corrected_pcie_errors_are_judged_by_their_rise(machine):
    counters = {"hw_counters/rx_drops": 70000, "hw_counters/unresponsive_remote_events": 3}
    machine.port("rdmap1", layer="Unknown", files=counters, pci={"aer_dev_correctable": "RxErr 2\nTOTAL_ERR_COR 9000"})
    assert machine.check().problems == []
    machine.write("sys/class/infiniband/rdmap1/ports/1", {"hw_counters/rx_drops": 90000})
    machine.write("sys/class/infiniband/rdmap1/device", {"aer_dev_correctable": "RxErr 2\nTOTAL_ERR_COR 19000"})
    assert machine.check().problems == [("warn", "host.pcie", "rdmap1"), ("warn", "ib.errors", "rdmap1")]


def test_the_nvswitches_own_links(machine, gpus):
    if not (BUILD / "fakes/libnvidia-nscq.so.2").exists():
        pytest.skip("the fake for NSCQ was not built")
    fakes = gpus()
    machine.make_live()
    machine.write("proc/driver/nvidia-nvswitch/devices", {f"0003:0{index}:00.0/information": "" for index in range(4)})

    def check(settings, level="standard"):
        fakes.set(settings)
        return machine.check("--only", "nvlink.switches", level=level)

    assert [reading["value"] for reading in check({}).readings("nvlink.switch.up")] == [36] * 4
    assert check({}, "quick").readings("nvlink.switch.up") == []
    failed = check({"2.switch_port_in_error": 17}).finding("nvlink.switches", status="fail")
    assert failed["message"] == "NVSwitch SWX-2 has links in an error state (ports 17)"
    assert check({"nscq_session_create": -6}).finding("nvlink.switches")["cause"] == "unsupported"
