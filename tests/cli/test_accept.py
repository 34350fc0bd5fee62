"""muster accept, on hosts that are processes here. tests/unit/health/accept has the rules of its verdicts."""

import json
import signal

import pytest
from delivery import Delivery, outcome, runs_of, shield_fio
from harness import finish, muster, processes_with, wait_until

ONLY_INVENTORY = ["--skip", "deep,burn,cabling,fabric,collectives,storage"]


@pytest.fixture
def delivery(tmp_path):
    yield lambda count: Delivery(tmp_path, count)
    wait_until(lambda: not processes_with(tmp_path / "fakes"))


def test_a_delivery_is_rejected_mended_and_accepted(delivery, tmp_path):
    nodes = delivery(4)
    nodes.fakes.set({"1.tflops": 600}, "n2")
    nodes.set_rate("n3", "ib1", 200)
    first = nodes.accept("--yes", "--skip", "storage")
    assert (first.code, first.run["decision"]) == (1, "rejected")
    assert outcome(first) == {
        "n2": {"deep": "fail", "collectives": "unknown"},
        "n3": {"inventory": "fail", "deep": "fail", "cabling": "fail", "collectives": "unknown"},
    }
    gpu, cable = first.run["bad_parts"]
    assert (gpu["node"], gpu["component"], gpu["serial"], gpu["id"]) == ("n2", "gpu1", "1651", "GPU-n2-1")
    assert [end.split(" (")[0] for end in cable["ends"]] == ["n3 ib1", "leaf01 port 3"]
    assert {finding["status"] for finding in first.run["nodes"][2]["findings"]} == {"fail"}
    assert json.loads((tmp_path / "muster-acceptance/report.json").read_text()) == first.run

    nodes.fakes.set({"1.uuid": "GPU-new"}, "n2")
    nodes.set_rate("n3", "ib1", 400)
    second = nodes.accept("--yes", "--skip", "storage", "--retest")
    assert (second.code, second.run["decision"], second.run["bad_parts"]) == (0, "accepted-in-part", [])
    assert {stage: runs[1:] for stage, runs in runs_of(second).items()} == {
        "inventory": ["n[2-3]"],
        "deep": ["n[2-3]"],
        "burn": ["n2"],
        "cabling": ["n[1-4]"],
        "fabric": ["n2"],
        "collectives": ["n[2-3]"],
        "storage": [],
    }
    assert "GPU-new) has taken the place of serial 1651, GPU-n2-1" in second.run["nodes"][1]["changes"][0]["change"]
    earlier = {(one["nodes"], one["stage"]): one for one in second.run["retests"]}["n2", "deep"]
    assert (earlier["earlier"], earlier["now"]) == ("fail", "pass")


def test_nodes_that_are_retested_alone_are_held_to_the_rest(delivery):
    nodes = delivery(3)
    nodes.fakes.set({"tflops": 670}, "n1")
    (nodes.folder / "ssh/n1").write_text("echo 'No route to host' >&2; exit 255\n")
    only_deep = ["--yes", "--skip", "burn,cabling,fabric,collectives,storage"]
    (nodes.folder / "order.yaml").write_text("gpu: {count: 2}\n")
    away = nodes.accept(*only_deep)
    assert (away.code, outcome(away)) == (3, {"n1": {"inventory": "unknown", "deep": "unknown"}})
    assert "No route to host" in away.run["not_tested"][0]["why"]
    (nodes.folder / "ssh/n1").write_text(f"cd {nodes.folder}/n1\n")
    back = nodes.accept(*only_deep)
    assert (back.code, runs_of(back)["deep"]) == (1, ["n[1-3]", "n1"])
    assert "below the median of 6 comparable GPUs" in back.run["bad_parts"][0]["findings"][0]["message"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_it_goes_on_from_where_it_was_stopped(delivery, how):
    nodes = delivery(1)
    given = ["--yes", "--skip", "deep,cabling,fabric,collectives,storage"]
    process = nodes.start(*given, "--duration", "1h")
    wait_until(lambda: nodes.fakes.contexts("n1"))
    assert "another `muster accept` is running" in nodes.accept(*given).err
    process.send_signal(how)
    assert finish(process).code in (3, -signal.SIGKILL)
    wait_until(lambda: not processes_with(nodes.fakes.folder))
    assert json.loads((nodes.folder / "muster-acceptance/report.json").read_text())["decision"] == "incomplete"
    resumed = nodes.accept(*given)
    assert (resumed.code, runs_of(resumed)["inventory"], runs_of(resumed)["burn"]) == (0, ["n1"], ["n1"])


def test_nothing_is_done_without_yes(delivery):
    nodes = delivery(2)
    plan = nodes.accept("--duration", "2h", form="text")
    assert plan.code == 3
    assert "The acceptance of 2 nodes takes about 2" in plan.out
    assert "Without --storage PATH, or --skip storage, the acceptance will be incomplete." in plan.out
    assert plan.out.endswith("Nothing was changed. Add --yes to do this.\n")
    assert not (nodes.folder / "muster-acceptance").exists()


def test_results_are_not_mixed_with_other_nodes_or_criteria(delivery):
    nodes = delivery(2)
    unordered = nodes.accept("--yes", *ONLY_INVENTORY, profile="")
    assert unordered.code == 3
    assert "says how many there should be; give --profile" in unordered.run["not_tested"][0]["why"]
    refused = nodes.accept("--yes", *ONLY_INVENTORY)
    assert refused.code == 2
    assert "'GPUs' was not set, and is now at least 2" in refused.err
    assert nodes.accept("--yes", "--repeat", "inventory", *ONLY_INVENTORY).code == 0
    assert nodes.accept("--strict", *ONLY_INVENTORY).code == 3
    assert "this command leaves out n2" in nodes.accept(*ONLY_INVENTORY, hosts="n1").err
    assert "--mended names n9" in nodes.accept("--mended", "n9", *ONLY_INVENTORY).err

    state, run = (nodes.folder / "muster-acceptance" / name for name in ("state.json", "runs/002-inventory"))
    run.write_bytes(run.read_bytes()[:-100])
    assert "002-inventory has been cut short" in nodes.accept(*ONLY_INVENTORY).err
    state.write_text(state.read_text().replace('"format":1', '"format":2'))
    assert "it is of format 2" in nodes.accept(*ONLY_INVENTORY).err


def test_a_stage_that_cannot_run_leaves_it_incomplete(delivery, tmp_path):
    nodes = delivery(1)
    shield_fio(tmp_path / "ssh")
    given = ["--yes", "--skip", "deep,burn,cabling,collectives", "--storage", tmp_path / "absent"]
    result = nodes.accept(*given, form="text")
    assert result.code == 3
    assert "Incomplete: n1 has not been fully tested" in result.out
    assert "a fabric takes two nodes" in result.out
    assert "there is no folder" in result.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--skip", "inventory"], "cannot leave out the inventory"),
        (["--skip", "brun"], "did you mean 'burn'?"),
        (["--retest"], "holds no results to go on from"),
        (["--into", "/etc"], "but no acceptance"),
        (["--hosts", "n1", "--storage", "scratch"], "must start with /"),
    ],
)
def test_bad_usage(arguments, words):
    result = muster("accept", *arguments)
    assert result.code == 2
    assert words in result.err
