"""muster judge, on several saved runs."""

import json
from pathlib import Path

from harness import muster
from simulated_run import Node, finding, saved_run

MONDAY, TUESDAY = "2026-03-02T10:00:00Z", "2026-03-03T10:00:00Z"


def save(name, nodes, started, **head):
    Path(name).write_text(json.dumps(json.loads(saved_run(nodes)) | {"started": started} | head))
    return name


def nodes(slow=(), count=4):
    made = [Node(f"n{number}", gpus=2) for number in range(1, count + 1)]
    for node in made:
        if node.name in slow:
            node.slow("gpu1", "gpu.gemm.bf16", 0.88)
    return made


def judged(*files):
    return muster("judge", *files, "--format", "json")


def test_each_node_counts_once_and_a_fault_keeps_its_date():
    passive = [Node(node.name, gpus=2, speeds={}) for node in nodes()]
    files = [save("deep.json", nodes(["n2"]), MONDAY), save("quick.json", passive, TUESDAY, level="quick")]
    for given in (files, files[::-1], [files[0], *files]):
        result = judged(*given)
        assert [node["verdict"] for node in result.run["nodes"]] == ["pass", "fail", "pass", "pass"]
        message = result.finding("gpu.gemm", status="fail")["message"]
        assert "the median of 8 comparable GPUs" in message
        assert message.endswith(f"(standard check of {MONDAY})")
        assert result.run["started"] == MONDAY
    assert muster("judge", *files).out.startswith(
        f"1 of 4 nodes is not fit to train on (3 fit) · standard · as of {MONDAY}"
    )
    assert muster("runs", "show", result.run["id"], "--format", "json").run["started"] == MONDAY


def test_runs_of_one_node_each_are_compared_with_each_other():
    files = [save(f"{node.name}.json", [node], MONDAY) for node in nodes(["n3"])]
    assert judged(*files).verdicts == {"n1": "pass", "n2": "pass", "n3": "fail", "n4": "pass"}


def test_the_same_test_made_later_turns_a_failure_into_a_warning():
    before = save("before.json", nodes(["n1"]), MONDAY)
    assert judged(before, save("still.json", nodes(["n1"], 1), TUESDAY)).run["started"] == TUESDAY
    mended = judged(before, save("after.json", nodes(count=1), TUESDAY))
    assert mended.finding("gpu.gemm", status="warn")["message"].startswith("it has passed since, but failed earlier")
    assert mended.code == 0


def test_a_part_to_replace_stays_failed_and_a_node_that_was_away_does_not_stay_unknown():
    first, second = nodes(count=2)
    corrupt = {"component": "gpu0", "component_id": first.ids["gpu0"], "action": "replace"}
    first.findings.append(finding("gpu.gemm", "fail", "silent corruption", **corrupt))
    second.unreachable("no answer")
    result = judged(save("a.json", [first, second], MONDAY), save("b.json", nodes(count=2), TUESDAY))
    assert result.verdicts == {"n1": "fail", "n2": "pass"}
