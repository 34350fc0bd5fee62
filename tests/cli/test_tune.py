"""muster tune, on a fake for amdgpu's write protocol, on fake NVML, and on captured trees."""

import errno
import fcntl
import random
import shlex
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from amdgpu import AUTOMATIC, PROFILES, Driver
from harness import MUSTER, capture, muster
from machine import gpu_address

CURVE = "45:35,55:45,65:60,75:80,85:100"
SAVED = "var/lib/muster/tune.saved"


@pytest.fixture
def driver(machine):
    return Driver(machine)


def rows(result, setting):
    return [row for row in result.run["settings"] if row["setting"] == setting]


def states(result, setting):
    return [row["state"] for row in rows(result, setting)]


def files_of(machine):
    return {path: path.read_bytes() for path in machine.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("words", [["plan"], ["apply", "--persist"], ["fan", "--target-temp", "75"], ["revert"]])
def test_nothing_is_written_without_consent(machine, driver, words):
    driver.add(0)
    before = files_of(machine)
    assert driver.tune(*words).code == 0
    assert (driver.writes, files_of(machine)) == ([], before)


def test_the_compute_profile_is_found_by_name_on_every_card(driver):
    cards = [driver.add(0), driver.add(1, profiles=["BOOTUP_DEFAULT", "VIDEO", "COMPUTE"], columns=True)]
    result = driver.tune("apply", "--yes")
    assert (result.code, [(card.level, card.profile) for card in cards]) == (0, [("manual", 5), ("manual", 2)])
    assert f"Setting profile of {gpu_address(1)} from BOOTUP_DEFAULT to COMPUTE" in result.err
    driver.writes.clear()
    assert (states(driver.tune("apply", "--yes"), "profile"), driver.writes) == (["unchanged"] * 2, [])


def test_clocks_are_committed_and_only_the_named_card_changes(machine, driver):
    first, second = driver.add(0), driver.add(1)
    balancing = machine.write("proc/sys/kernel", {"numa_balancing": 1}) / "numa_balancing"
    before = first.state()
    asked = ["--core-clock", "2500MHz", "--memory-clock", "1200", "--memory-level", "max", "--power-cap", "300"]
    assert driver.tune("apply", "--gpu", "2A:00.0", *asked, "--yes").code == 0
    assert (second.firmware["s"], second.firmware["m"], second.memory_levels, second.watts) == (2500, 1200, {3}, 300)
    assert (first.state(), balancing.read_text()) == (before, "1\n")


def test_manual_does_not_inherit_forced_low_clocks(driver):
    card = driver.add(0)
    card.take("power_dpm_force_performance_level", "low")
    card.show()
    assert (driver.tune("apply", "--yes").code, card.memory_levels) == (0, {0, 1, 2, 3})


@pytest.mark.parametrize("seed", range(4))
def test_revert_undoes_any_series_of_changes(machine, driver, seed):
    card = driver.add(0)
    chance = random.Random(seed)
    if seed % 2:
        for index, point in enumerate(["30 20", "40 30", "50 40", "60 50", "70 60"]):
            card.take("fan_curve", f"{index} {point}")
        card.take("fan_curve", "c")
        card.show()
    before = card.state()
    steps = [["apply", "--preset", name] for name in ("compute", "efficient", "peak")]
    steps += [["apply", "--level", "high"], ["apply", "--preset", "none", "--core-clock", "2000"]]
    steps += [["fan", "--target-temp", "70"], ["fan", "--curve", CURVE]]
    for words in chance.sample(steps, 5):
        assert driver.tune(*words, "--yes").code == 0
    assert card.state() != before
    assert (driver.tune("revert", "--yes").code, card.state()) == (0, before)
    assert not (machine.root / SAVED).exists()


@pytest.mark.parametrize(
    ("file", "fault", "words"),
    [
        ("power1_cap", errno.EIO, "Input/output error"),
        ("pp_power_profile_mode", 0, "accepted, but it reads back as BOOTUP_DEFAULT"),
        ("pp_dpm_mclk", 0, "accepted, but had no effect"),
        ("pp_dpm_mclk", errno.EINVAL, "Invalid argument"),
    ],
)
def test_a_failure_on_the_last_card_puts_everything_back(machine, driver, file, fault, words):
    cards = [driver.add(0), driver.add(1)]
    cards[1].faults[file] = fault
    before = [card.state() for card in cards]
    result = driver.tune("apply", "--preset", "peak", "--persist", "--yes")
    assert (result.code, [card.state() for card in cards]) == (1, before)
    (failed,) = [row for row in result.run["settings"] if row["state"] == "failed"]
    assert failed["target"] == gpu_address(1)
    assert words in failed["detail"]
    assert not (machine.root / SAVED).exists()
    assert not (machine.root / "etc/systemd").exists()


@pytest.mark.parametrize("kind", ["read-only", "MI300X"])
def test_peak_skips_the_memory_level_of_an_instinct(machine, driver, kind):
    card = driver.add(0)
    before = card.state()
    assert driver.tune("apply", "--preset", "peak", "--yes").code == 0
    # What an earlier run saved must not keep a revert from finishing.
    assert "memory-level" in (machine.root / SAVED).read_text()
    card.faults["pp_dpm_mclk"] = errno.EINVAL
    if kind == "read-only":
        card.without = ["pp_dpm_mclk"]
        (card.folder / "pp_dpm_mclk").chmod(0o444)
    else:
        for file in (card.folder / "uevent", machine.root / SAVED):
            file.write_text(file.read_text().replace("744C", "74A1").replace("744c", "74a1"))
    assert (driver.tune("revert", "--yes").code, card.state()) == (0, before)
    result = driver.tune("apply", "--preset", "peak", "--yes")
    assert (result.code, states(result, "memory-level"), card.watts) == (0, ["skipped"], 333)


def test_what_cannot_be_put_back_stays_saved(driver):
    first, second = driver.add(0), driver.add(1)
    before = first.state()
    second.faults["power1_cap"] = lambda: first.faults.setdefault("power1_cap", errno.EIO)
    assert states(driver.tune("apply", "--power-cap", "270", "--yes"), "power-cap") == ["not-restored", "failed"]
    assert driver.tune("revert", "--yes").code == 1
    first.faults.clear()
    assert (driver.tune("revert", "--yes").code, first.state()) == (0, before)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_halfway_loses_nothing(driver, number):
    cards = [driver.add(0), driver.add(1)]
    before = [card.state() for card in cards]
    cards[1].faults["power_dpm_force_performance_level"] = lambda: (
        cards[1].faults.clear(),
        driver.process.send_signal(number),
    )[0]
    assert driver.tune("apply", "--yes").code != 0
    if number == signal.SIGKILL:
        assert cards[0].level == "manual"
        assert driver.tune("revert", "--yes").code == 0
    assert [card.state() for card in cards] == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["apply", "--power-cap", "400"], f"power-cap of {gpu_address(0)}: it takes 261 to 333 W, not '400'"),
        (["apply", "--power-cap", "0"], "261 to 333 W"),
        (["apply", "--memory-clock", "2500"], "97 to 1500 MHz"),
        (["apply", "--memory-level", "1250"], "choose from 0, 1, 2, 3"),
        (["apply", "--profile", "1000"], "choose from BOOTUP_DEFAULT"),
        (["apply", "--preset", "comptue"], "did you mean 'compute'?"),
        (["apply", "--gpu", "0"], f"this machine has {gpu_address(0)}"),
        (["apply", "-o", "/absent/report"], "cannot write"),
        (["apply", "--persisted"], "no settings are kept"),
        (["fan"], "either --target-temp or --curve"),
        (["fan", "--target-temp", "110"], "25 to 105 C"),
        (["fan", "--curve", "40:20,90:100"], "it takes 5 points"),
        (["fan", "--curve", "45:35,55:30,65:60,75:80,85:100"], "may fall"),
        (["fan", "--curve", "45:20,55:20,65:20,75:20,85:30"], "last point must be at 100%"),
    ],
)
def test_what_the_card_does_not_declare_is_refused(driver, words, message):
    driver.add(0)
    result = driver.tune(*words, "--yes")
    assert (result.code, driver.writes) == (2, [])
    assert message in result.err


def test_a_share_of_the_default_stays_in_range_and_a_preset_may_be_a_file(driver, tmp_path):
    driver.add(0)
    assert rows(driver.tune("plan", "--preset", "efficient"), "power-cap")[0]["to"] == "261"
    (tmp_path / "own.yaml").write_bytes("amd:\r\n  profile: video\r\n".encode("utf-8-sig"))
    assert rows(driver.tune("plan", "--preset", "own.yaml"), "profile")[0]["to"] == "VIDEO"
    (tmp_path / "own.yaml").write_text("amd:\n  powercap: 270\n")
    assert "own.yaml:2" in driver.tune("plan", "--preset", "own.yaml").err


def test_a_card_without_profiles_gets_the_rest_of_a_preset(driver):
    card = driver.add(0, without=["profile_mode", "pp_od"])
    result = driver.tune("apply", "--preset", "efficient", "--yes")
    assert (result.code, states(result, "profile"), card.watts) == (0, ["skipped"], 261)


def test_a_custom_profile_is_left_alone(driver):
    card = driver.add(0)
    card.profile = PROFILES.index("CUSTOM")
    card.show()
    assert (states(driver.tune("apply", "--yes"), "profile"), card.state()[1]) == (["skipped"], "CUSTOM")


def test_the_fan_goes_by_a_target_or_a_curve_never_both(driver):
    card, plain = driver.add(0), driver.add(1, without=["fan_target"])
    assert driver.tune("fan", "--curve", CURVE, "--yes").code == 0
    assert card.firmware["by_curve"] is True
    assert card.firmware["curve"][4] == (85, 100)
    assert driver.tune("fan", "--target-temp", "75", "--yes").code == 0
    assert [card.firmware[key] for key in ("target", "curve", "by_curve")] == [75, AUTOMATIC, False]
    assert plain.firmware["curve"] == [(45, 15), (55, 36), (65, 57), (75, 78), (85, 100)]


@pytest.mark.parametrize(
    ("mask", "without", "words"),
    [
        ("0xfff7bfff", ["gpu_od"], "boot with amdgpu.ppfeaturemask=0xfff7ffff"),
        ("4294426623", ["gpu_od"], "boot with amdgpu.ppfeaturemask=0xfff7ffff"),
        ("0xfff7ffff", ["gpu_od"], "offers no fan target or curve"),
        ("0xfff7bfff", ["fan"], "has no fan"),
    ],
)
def test_a_card_without_fan_control_is_told_why(machine, driver, mask, without, words):
    driver.add(0, without=without)
    machine.write("sys/module/amdgpu/parameters", {"ppfeaturemask": mask})
    result = driver.tune("fan", "--target-temp", "75", "--yes", form="text")
    assert result.code == 1, result.err
    assert driver.writes == []
    assert words in result.out


def test_the_host_gets_each_cpus_own_governor_back(machine, driver):
    for index, name in enumerate(["powersave", "schedutil"]):
        offered = {"scaling_governor": name, "scaling_available_governors": "performance powersave schedutil"}
        machine.write(f"sys/devices/system/cpu/cpufreq/policy{index}", offered)
    machine.write("proc/sys/kernel", {"numa_balancing": 1})
    watched = [*sorted(machine.root.rglob("scaling_governor")), machine.root / "proc/sys/kernel/numa_balancing"]
    assert driver.tune("apply", "--yes").code == 0
    assert [file.read_text() for file in watched] == ["performance\n", "performance\n", "0\n"]
    assert driver.tune("revert", "--yes").code == 0
    assert [file.read_text() for file in watched] == ["powersave\n", "schedutil\n", "1\n"]


def test_the_unit_brings_the_settings_back_after_a_reboot(machine, driver):
    cards = [driver.add(0), driver.add(1)]
    assert driver.tune("apply", "--power-cap", "270", "--persist", "--yes").code == 0
    assert driver.tune("fan", "--target-temp", "75", "--persist", "--yes").code == 0
    tuned = cards[0].state()
    unit = machine.root / "etc/systemd/system/multi-user.target.wants/muster-tune.service"
    (command,) = [shlex.split(line[10:]) for line in unit.read_text().splitlines() if line.startswith("ExecStart=")]
    assert command[:2] == [str(MUSTER.resolve()), "tune"]

    for card in cards:
        card.__init__(card.folder)
    assert (driver.tune(*command[2:]).code, [card.state() for card in cards]) == (0, [tuned, tuned])

    # Another kind of card in the slot gets nothing that was meant for the old one.
    for card in cards:
        card.__init__(card.folder)
    uevent = cards[1].folder / "uevent"
    uevent.write_text(uevent.read_text().replace("744C", "747E"))
    assert driver.tune("apply", "--persisted", "--yes").code == 1
    assert (cards[0].state(), cards[1].watts) == (tuned, 290)
    assert driver.tune("revert", "--yes").code == 0
    assert [path for path in (machine.root / "etc").rglob("*") if not path.is_dir()] == []


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(machine, driver):
    driver.add(0)
    driver.tune("apply", "--persist", "--yes")
    unit = machine.root / "etc/systemd/system/muster-tune.service"
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert verdict.returncode == 0
    assert "muster-tune" not in verdict.stderr


def test_one_run_at_a_time(machine, driver):
    driver.add(0)
    with (machine.write("var/lib/muster", {"tune.lock": ""}) / "tune.lock").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another muster tune" in driver.tune("apply", "--yes").err
    assert driver.writes == []


def test_nvidia(machine, driver, gpus):
    fakes = gpus({"count": 2, "persistence_at_boot": 0})
    assert "--root names another machine" in driver.tune("apply", "--yes").out
    machine.write("proc/sys/kernel/random", {"boot_id": Path("/proc/sys/kernel/random/boot_id").read_bytes()})
    now = lambda name: [row["from"] for row in rows(driver.tune("plan"), name)]  # noqa: E731
    assert "200 to 700 W" in driver.tune("apply", "--power-cap", "750", "--yes").err
    assert driver.tune("apply", "--power-cap", "500", "--yes").code == 0
    assert (now("persistence"), now("power-cap")) == (["on", "on"], ["500", "500"])
    assert driver.tune("revert", "--yes").code == 0
    fakes.set({"count": 2, "persistence_at_boot": 0, "1.nvmlDeviceSetPowerManagementLimit": 4})
    assert "Insufficient Permissions; run as root" in driver.tune("apply", "--power-cap", "500", "--yes").out
    assert (now("persistence"), now("power-cap")) == (["off", "off"], ["700", "700"])
    assert states(driver.tune("fan", "--target-temp", "75"), "fan-target") == ["impossible"] * 2


@pytest.mark.parametrize(
    ("name", "clock", "fan"),
    [
        ("rx7900xtx", "2735", "planned"),
        ("rx7800xt.tar.gz", "2660", "planned"),
        ("rx6900xt.tar.gz", "2499", "impossible"),
    ],
)
def test_captured_trees(tmp_path, name, clock, fan):
    source, drm = capture(f"amdgpu-sysfs/{name}"), tmp_path / "root/sys/class/drm"
    if source.is_file():
        with tarfile.open(source) as archive:
            archive.extractall(tmp_path)
        source = tmp_path / name.split(".")[0]
    shutil.copytree(source, drm, copy_function=shutil.copyfile)
    tune = lambda *words: muster("tune", *words, "--root", tmp_path / "root", "--format", "json")  # noqa: E731
    plan = tune("plan", "--core-clock", "2400")
    assert (plan.code, rows(plan, "profile")[0]["detail"]) == (0, "pp_power_profile_mode < 5")
    assert rows(plan, "core-clock")[0]["from"] == clock
    assert states(tune("fan", "--target-temp", "75"), "fan-target") == [fan]
    # Plain files take any write, and no driver acts on it.
    assert states(tune("apply", "--core-clock", "2400", "--yes"), "level")[0] in ("rolled-back", "unchanged")
    assert tune("plan", "--core-clock", "2400").run == plan.run
