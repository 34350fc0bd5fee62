"""gpu.units, and the load that a burn puts on a GPU, against fake CUDA. tests/gpu has the real kernels."""

import pytest
from harness import muster


def units(machine, *arguments):
    return machine.check("--only", "gpu.units", *arguments, level="standard")


def burn(machine, *arguments):
    return muster("burn", "--root", machine.root, "--duration", "4", "--format", "json", *arguments, env=machine.env)


def test_a_sound_gpu_passes_in_every_unit_with_a_new_seed_each_time(machine, gpus):
    gpus({"count": 1})
    first, second = units(machine), units(machine)
    assert first.code == 0
    assert "in 22 units of each of 132 SMs" in first.finding("gpu.units", "gpu0")["message"]
    assert first.readings("gpu.test.seed")[0]["value"] != second.readings("gpu.test.seed")[0]["value"]


def test_a_finding_names_the_sm_and_the_unit_and_its_seed_replays_it(machine, gpus):
    gpus({"count": 2, "1.bad_kernel": "unit_fp64", "bad_unit_sm": 41})
    result = units(machine)
    assert result.problems == [("fail", "gpu.units", "gpu1")]
    finding = result.finding("gpu.units", "gpu1")
    assert finding["action"] == "replace"
    assert "SM 41 computed 1 wrong result in fp64, in partition 2; it recurred on a retry; " in finding["message"]
    assert "with the operands 0x" in finding["message"]
    seed = str(int(result.readings("gpu.test.seed")[0]["value"]))
    assert units(machine, "--seed", seed).finding("gpu.units", "gpu1")["message"] == finding["message"]


def test_an_error_that_does_not_recur_still_fails(machine, gpus):
    gpus({"count": 1, "bad_kernel": "unit_l1", "bad_unit_sm": 0, "bad_runs": 1})
    message = units(machine).finding("gpu.units", "gpu0", "fail")["message"]
    assert "it did not recur on a retry; the bits 0x00000040 of a word came back changed" in message


@pytest.mark.parametrize(("run", "check"), [(units, "gpu.units"), (burn, "gpu.burn")])
def test_what_every_sm_gets_wrong_blames_no_gpu(machine, gpus, run, check):
    gpus({"count": 1, "bad_kernel": "unit_conversion", "bad_unit_sm": "every"})
    result = run(machine)
    assert result.code == 3
    assert result.problems == [("unknown", check, "gpu0")]
    assert "132 SMs computed" in result.finding(check, "gpu0")["message"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"idle_partition": 1}, "only 527 of the 528 partitions"), ({"idle_kernel": "unit_warp"}, "did not compute all")],
)
def test_work_that_was_not_done_is_no_pass(machine, gpus, settings, words):
    gpus({"count": 1} | settings)
    result = units(machine)
    assert result.code == 3
    assert words in result.finding("gpu.units", "gpu0", "unknown")["message"]


def test_a_unit_that_the_gpu_lacks_is_skipped(machine, gpus):
    gpus({"count": 1, "major": 8})
    result = units(machine)
    assert result.code == 0
    assert result.finding("gpu.units", "gpu0", "skip")["message"].endswith(": tensor-fp8 bulk-copy")
    injected = units(machine, "--inject", "sm:1,unit:bulk-copy")
    assert injected.code == 3
    assert "not tested on this GPU" in injected.finding("gpu.units", "gpu0")["message"]


def test_an_injected_error_reaches_its_unit_alone(machine, gpus):
    gpus({"count": 1})
    result = machine.check("--inject", "sm:17,unit:special", level="standard")
    assert result.run["injected"]
    assert result.problems == [("fail", "gpu.units", "gpu0")]
    assert "SM 17 computed 1 wrong result in special" in result.finding("gpu.units", "gpu0")["message"]
    assert units(machine, "--inject", "sm:500,unit:special").code == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--inject", "unit:fp32"], "unit: needs sm:"),
        (["--inject", "sm:1,one-in:10"], "one-in: needs both"),
        (["--inject", "sm:1,unit:fp33"], "one of fp64, fp32"),
        (["--inject", "sm:1,unit:fp32", "--skip", "gpu.units"], "leaves gpu.units out"),
        (["--seed", "0"], "--seed"),
    ],
)
def test_bad_options_are_explained(arguments, words):
    result = muster("check", *arguments)
    assert result.code == 2
    assert words in result.err


def test_even_a_short_burn_reaches_the_last_unit_unless_told_not_to(machine, gpus):
    gpus({"count": 1, "bad_kernel": "unit_tensor_copy", "bad_unit_sm": 5})
    assert "SM 5 computed 1 wrong result in bulk-copy" in burn(machine).finding("gpu.burn", "gpu0", "fail")["message"]
    assert burn(machine, "--skip", "gpu.units").code == 0


def test_a_tuned_burn_far_below_the_power_limit_is_no_pass(machine, gpus):
    gpus({"count": 1, "milliwatts": 300000})
    result = burn(machine)
    assert result.code == 3
    assert "drew only 43% of its power limit of 700 W" in result.finding("gpu.burn", "gpu0")["message"]


def test_a_burn_on_a_fallback_kernel_passes_and_says_what_to_install(machine, gpus):
    gpus({"count": 1, "milliwatts": 300000, "major": 10, "tflops": 300})
    result = burn(machine, "--skip", "gpu.gemm.library")
    assert result.code == 0
    assert "loaded it to 43% of its power limit; install cuBLASLt" in result.finding("gpu.burn", "gpu0")["message"]
