"""Healthy machines pass, and making one worse never improves its verdict."""

import os
import random

import pytest
from gallery import boot, designs

SEED = os.environ.get("GALLERY_SEED", "1")


def remove_gpus(design, chosen):
    design.gpus -= len(chosen)


def take_nvlink_down(design, chosen):
    design.settings |= {f"{gpu}.nvlinks": 17 for gpu in chosen}


def take_all_nvlinks_down(design, chosen):
    design.settings |= {f"{gpu}.nvlinks": 0 for gpu in chosen}


def stop_reporting_nvlinks(design, chosen):
    design.settings |= {f"{gpu}.nvmlDeviceGetNvLinkState": 3 for gpu in chosen}


def leave_hive(design, chosen):
    design.outside_hive = set(chosen)


def remove_ports(design, chosen):
    for port in chosen:
        design.fabric[port].present = False


def take_ports_down(design, chosen):
    for port in chosen:
        design.fabric[port].up = False


def halve_port_rates(design, chosen):
    for port in chosen:
        design.fabric[port].rate //= 2


def halve(setting, whole):
    def harm(design, chosen):
        design.settings |= {f"{part}.{setting}": whole / 2 for part in chosen}

    harm.__name__ = f"halve_{setting}"
    return harm


def lost_parts(design):
    """Each harm that the design can suffer, with the number of parts that it can befall."""
    harms = [(remove_gpus, design.gpus)]
    if "nvlinks" in design.settings:
        harms += [(harm, design.gpus) for harm in (take_nvlink_down, take_all_nvlinks_down, stop_reporting_nvlinks)]
    if design.amd and design.amd["hive"]:
        harms.append((leave_hive, design.gpus))
    if design.fabric:
        harms += [(harm, len(design.fabric)) for harm in (remove_ports, take_ports_down, halve_port_rates)]
    return harms


def lost_speeds(design):
    """The same, with the check that measures the speed."""
    checks = {"tflops": "gpu.gemm", "library_tflops": "gpu.gemm", "memory_gbs": "gpu.bandwidth"}
    checks |= {"host_gbs": "gpu.bandwidth"}
    if "library_tflops" in design.settings:
        del checks["tflops"]  # The library does the timed work.
    if design.gpus > 1:
        checks |= {"peer_gbs": "nvlink.bandwidth", "nccl_gbs": "nvlink.allreduce"}
    harms = [(halve(key, design.settings[key]), design.gpus, checks[key]) for key in checks if key in design.settings]
    if design.fabric and "ibv_create_qp" not in design.settings:
        harms.append((halve("verbs_gbps", 390), len(design.fabric), "ib.loopback"))
    return harms


def growing_choices(generator, count):
    """One part, then some that include it, then all."""
    order = generator.sample(range(count), count)
    return [order[:size] for size in sorted({1, generator.randint(1, count), count})]


@pytest.mark.parametrize("name", designs())
def test_a_healthy_machine_passes_until_it_is_made_worse(name, tmp_path, metadata, machine):
    endpoint = machine.env

    def check(design, boot_id, *arguments, **options):
        return boot(design, tmp_path / "machine", boot_id).check(*arguments, env=endpoint, **options)

    healthy = check(designs()[name], "healthy", level="standard")
    assert healthy.problems == []
    assert healthy.node["verdict"] == "pass"

    generator = random.Random(f"{SEED} {name}")
    trials = [(harm, count, (), "quick") for harm, count in lost_parts(designs()[name])]
    # Tests under load take longer, so a seed picks one. GALLERY_SEED=all takes them all.
    speeds = lost_speeds(designs()[name])
    speeds = speeds if SEED == "all" else [generator.choice(speeds)]
    trials += [(harm, count, ("--only", only), "standard") for harm, count, only in speeds]
    for harm, count, arguments, level in trials:
        for chosen in growing_choices(generator, count):
            design = designs()[name]
            harm(design, chosen)
            story = f"{harm.__name__} of {chosen}"
            # No verdict is worse than this one, so none improves as the harm grows.
            assert check(design, story, *arguments, level=level).node["verdict"] == "fail", story

    assert check(designs()[name], "mended").problems == []
