"""Fans, power supplies and the inlet temperature: from hwmon, and from a simulated BMC through the real ipmitool."""

import os

import pytest
from bmc import fan, redundancy, simulated_bmc, supply, temperature
from harness import muster, shell_script

CHECKS = ("host.fans", "host.power", "host.inlet")
ONLY = ("--only", ",".join(CHECKS))
SUPPLY = {"name": "pmbus", "in1_label": "vin", "in1_lcrit_alarm": 0, "fan1_input": 7000, "fan1_fault": 0}
SUPPLY |= {"curr2_crit_alarm": 0}


def statuses(result):
    return [result.finding(check)["status"] for check in CHECKS]


def test_hwmon_sound_faulty_and_absent(machine):
    assert statuses(machine.check()) == ["skip"] * 3
    board = {"name": "nct6798", "fan1_input": 1200, "fan1_min": 600, "fan1_alarm": 0}
    board |= {"temp1_label": "Inlet", "temp1_input": 24000, "temp1_max": 38000, "temp1_crit": 45000}
    # Empty headers as chips show them, a hot sensor that is no inlet, and a card whose fan is resting.
    board |= {"fan2_input": 0, "fan2_min": 0, "fan3_input": 0, "fan3_min": 10, "fan3_alarm": 1}
    board |= {"fan4_input": 0, "fan4_min": 10546, "fan4_div": 128, "fan4_alarm": 1}
    board |= {"temp2_label": "AUXTIN0", "temp2_input": 110000, "temp2_max": 80000}
    machine.write("sys/class/hwmon/hwmon0", board)
    machine.write("sys/class/hwmon/hwmon1", SUPPLY)
    machine.write("sys/class/hwmon/hwmon2", SUPPLY)
    machine.write("sys/class/hwmon/hwmon3", {"name": "amdgpu", "fan1_input": 0, "fan1_min": 800})
    assert statuses(machine.check()) == ["pass"] * 3

    machine.write("sys/class/hwmon/hwmon0", {"fan1_input": 0, "fan1_alarm": 1, "temp1_input": 46000})
    machine.write("sys/class/hwmon/hwmon1", {"in1_lcrit_alarm": 1})
    machine.write("sys/class/hwmon/hwmon2", {"curr2_crit_alarm": 1})
    assert machine.check().problems == [
        ("fail", "host.inlet", "nct6798-hwmon0/Inlet"),
        ("warn", "host.fans", "nct6798-hwmon0/fan1"),
        ("warn", "host.power", "pmbus-hwmon1"),
        ("warn", "host.power", "pmbus-hwmon2"),
    ]


@pytest.fixture
def server(machine):
    """A live machine whose kernel offers a device for its BMC."""
    machine.make_live()
    machine.write("", {"dev/ipmi0": "", "run/empty": ""})
    return machine


def sensors(**changed):
    sound = {f"fan{number}": fan(f"FAN{number}", 5400) for number in range(1, 5)}
    sound |= {"inlet": temperature("Temp", 24, entity=55), "cpu": temperature("CPU Temp", 70)}
    sound |= {"first": supply("Status", 0), "second": supply("Status", 0), "empty": supply("PS3")}
    return (sound | {"redundancy": redundancy("PS Redundancy", 0)} | changed).values()


def test_the_bmc_is_asked_from_standard_on_and_its_list_of_sensors_is_kept(server, tmp_path):
    calls = tmp_path / "bmc/calls"
    with simulated_bmc(tmp_path / "bmc", sensors()) as env:
        assert statuses(server.check(*ONLY, env=env)) == ["skip"] * 3
        assert not calls.exists()
        for _ in range(2):
            result = server.check(*ONLY, level="standard", env=env)
            assert statuses(result) == ["pass"] * 3
    assert [reading["value"] for reading in result.readings("host.inlet.temperature")] == [24]
    assert calls.read_text().count("sdr dump") == 1

    # A supply that is pulled out reads like the empty bay, which raises nothing.
    with simulated_bmc(tmp_path / "later", sensors(second=supply("Status"))) as env:
        assert server.check(*ONLY, level="standard", env=env).problems == [("warn", "host.power", "Status (08h)")]
        server.check()
        assert muster("nodes", "changed", "node7", "--note", "one supply is enough").code == 0
        assert server.check(*ONLY, level="standard", env=env).problems == []


def test_the_loss_of_a_spare_warns_and_more_than_that_fails(server, tmp_path):
    spares = sensors(fan2=fan("FAN2", 0), second=supply("Status", 0, 3), inlet=temperature("Inlet Temp", 39))
    with simulated_bmc(tmp_path / "spares", spares) as env:
        result = server.check(*ONLY, level="standard", env=env)
    assert result.code == 0
    assert statuses(result) == ["warn"] * 3
    assert "power supply ac lost" in result.finding("host.power", "Status (08h)")["message"]

    stopped = {f"fan{number}": fan(f"FAN{number}", 0) for number in (1, 2, 3)}
    worse = sensors(**stopped, redundancy=redundancy("PS Redundancy", 1, 5), inlet=temperature("Inlet Temp", 43))
    with simulated_bmc(tmp_path / "worse", worse) as env:
        result = server.check(*ONLY, level="standard", env=env)
    assert {(status, check) for status, check, _ in result.problems} == {("fail", check) for check in CHECKS}


def test_a_bmc_that_cannot_be_asked_is_a_listed_skip(server, tmp_path):
    shell_script(tmp_path / "bin/ipmitool", "echo 'Get Device ID command failed' >&2; exit 1")
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    result = server.check("--only", "host.fans,host.cpu", level="standard", env=env)
    assert result.code == 0
    assert result.finding("host.fans", "BMC")["cause"] == "unavailable"
    assert "Get Device ID command failed" in result.finding("host.fans")["message"]
    server.make_virtual()
    assert server.check(*ONLY, level="standard", env=env).finding("host.fans")["cause"] == "unsupported"
