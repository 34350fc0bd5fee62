"""JUnit, Prometheus and HTML, as text. test_report_page.py gives them to a browser and to promtool."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from harness import muster
from simulated_run import COPY, HOSTILE, Node, finding, report

SAMPLE = re.compile(r"(muster_[a-z0-9_]+)(?:\{(.+)\})? (\S+)")
LABEL = re.compile(r'([a-z_]+)="((?:[^"\\]|\\[\\"n])+)"(?:,|$)')


def small_fleet():
    nodes = [Node(name, gpus=4) for name in ("fit", "slow", "warned", "silent")]
    nodes[1].slow("gpu3", "gpu.gemm.bf16", 0.8)
    nodes[2].findings.append(finding("site.clock", "warn", "the clock drifts", action="configure"))
    nodes[2].gaps.append({"check": "host.edac", "reason": "unsupported", "detail": "no EDAC"})
    nodes[3].unreachable("no answer")
    return nodes


def hostile_node():
    node = Node(HOSTILE, gpus=1)
    node.findings.append(finding(HOSTILE, "fail", HOSTILE, component=HOSTILE, cause=HOSTILE))
    node.add("gpu0", HOSTILE, 1, HOSTILE, method=HOSTILE, peer=HOSTILE)
    return node


def outcomes(suite):
    """Each case that had something to check and did not pass, by name."""
    cases = [case for case in suite if case[0].get("message") not in (None, "nothing here to check")]
    return {case.get("name"): case[0].tag for case in cases}


def test_junit_has_a_suite_for_each_node_and_a_case_for_each_finding():
    shared = [finding("fabric.switch", "fail", "leaf 3 is slow")]
    result = report("junit", small_fleet(), findings=shared)
    root = ElementTree.fromstring(result.out)
    assert result.code == 1
    assert [outcomes(suite) for suite in root] == [
        {"fabric.switch": "failure"},
        {},
        {"gpu.gemm gpu3": "failure"},
        {"host.edac": "skipped"},
        {"host.reach": "error"},
    ]
    assert [suite.get("name") for suite in root[1:]] == ["fit", "slow", "warned", "silent"]
    assert root.find("*/*[@name='site.clock']/system-out").text == "warn: the clock drifts\nAction: fix the set-up"
    assert len(root.findall("*/testcase")) == len(report("json", small_fleet(), findings=shared).findings)
    for element in [root, *root]:
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            assert int(element.get(count)) == len(element.findall(f".//{tag}"))
    for suite in root:
        assert len({case.get("name") for case in suite}) == len(suite)


def test_junit_fails_a_warning_when_strict():
    root = ElementTree.fromstring(report("junit", small_fleet(), "--strict").out)
    assert outcomes(root.find("*[@name='warned']"))["site.clock"] == "failure"


def test_junit_does_not_pass_a_node_of_which_nothing_is_known():
    result = report("junit", [Node("bare", gpus=0)], "--only", "nvlink")
    assert result.code == 3
    assert outcomes(ElementTree.fromstring(result.out)[0]) == {"verdict": "error"}


def test_junit_does_not_pass_files_of_which_nothing_is_known():
    result = muster("judge", "-", "--only", "gpu", "--format", "junit", stdin="[    0.0] Linux version 6\n")
    assert (result.code, ElementTree.fromstring(result.out).get("errors")) == (3, "1")


def test_junit_keeps_any_text():
    (suite,) = ElementTree.fromstring(report("junit", [hostile_node()]).out)
    assert suite.get("name") == suite.find("*/failure").get("message") == HOSTILE


def samples(text):
    """Checks the structure, and gives each family's samples as (labels, value)."""
    families, seen = {}, set()
    assert text.endswith("\n")
    for block in text.split("# HELP ")[1:]:
        help_line, type_line, *lines = block[:-1].split("\n")
        family = help_line.split()[0]
        assert family not in families
        assert type_line == f"# TYPE {family} {'counter' if family.endswith('_total') else 'gauge'}"
        families[family] = []
        for line in lines:
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert name == family
            assert LABEL.sub("", labels) == ""
            assert (name, labels) not in seen
            seen.add((name, labels))
            families[name].append(({k: json.loads(f'"{v}"') for k, v in LABEL.findall(labels)}, float(value)))
    return families


def by(label, family, **wanted):
    return {labels.get(label): value for labels, value in family if wanted.items() <= labels.items()}


def test_prometheus_gives_verdicts_and_statuses():
    nodes = small_fleet()
    found = samples(report("prometheus", nodes, findings=[finding("fabric.switch", "warn", "slow")]).out)
    assert found["muster_run_verdict"] == [({}, 3)]
    assert by("node", found["muster_node_verdict"]) == {"fit": 0, "warned": 1, "silent": 2, "slow": 3}
    assert by("node", found["muster_check_status"], check="gpu.gemm") == {"fit": 0, "warned": 0, "slow": 3}
    assert by("node", found["muster_check_status"], check="host.edac")["warned"] == -1
    assert by("node", found["muster_check_status"], check="fabric.switch") == {None: 1}
    gpu = {"node": "slow", "component": "gpu3", "id": nodes[1].ids["gpu3"]}
    slow = {"check": "gpu.gemm", "status": "fail", "cause": "slow", "action": "drain"}
    assert (gpu | slow, 1) in found["muster_findings"]
    assert (gpu | {"model": "NVIDIA H100 80GB HBM3"}, 1) in found["muster_gpu_info"]


@pytest.mark.parametrize(
    ("reading", "name", "value"),
    [
        (("gpu.gemm.bf16", 750, "TFLOP/s"), "gpu_gemm_bf16_flops", 750e12),
        (("gpu.memory.total", 81559, "MiB"), "gpu_memory_total_bytes", 81559 * 2**20),
        (("gpu.memory.tested", 2, "GiB"), "gpu_memory_tested_bytes", 2**31),
        (("gpu.memory.peak", 3352, "GB/s"), "gpu_memory_peak_bytes_per_second", 3352e9),
        (("ib.rate", 400, "Gb/s"), "ib_rate_bytes_per_second", 50e9),
        (("pcie.speed", 32, "GT/s"), "pcie_speed_transfers_per_second", 32e9),
        (("gpu.clock.sm", 1980, "MHz"), "gpu_clock_sm_hertz", 1.98e9),
        (("gpu.utilisation", 57, "%"), "gpu_utilisation_ratio", 0.57),
        (("gpu.power", 70.5, "W"), "gpu_power_watts", 70.5),
        (("gpu.test.temperature", 61, "C"), "gpu_test_temperature_celsius", 61),
        (("pcie.replays", 4, "replays", "counter"), "pcie_replays_total", 4),
        (("host.memlock", -1, "bytes"), "host_memlock_bytes", float("inf")),
    ],
)
def test_prometheus_uses_base_units(reading, name, value):
    node = Node("a", gpus=1, speeds={})
    node.add("gpu0", *reading)
    found = samples(report("prometheus", [node]).out)
    assert found[f"muster_{name}"] == [({"node": "a", "component": "gpu0", "id": node.ids["gpu0"]}, value)]


def test_prometheus_has_each_series_once():
    first, second = Node("twice", gpus=2), Node("twice", gpus=2)
    first.findings.append(finding("gpu.ecc", "fail", "errors"))
    second.add("gpu0", "gpu.ecc.uncorrected", 0, "errors", "counter")
    second.add("gpu1", "gpu.bandwidth.memory", 2900, "GB/s", method=COPY)
    second.add("gpu1", "node.verdict", 7)
    found = samples(report("prometheus", [first, second]).out)
    assert by("component", found["muster_gpu_bandwidth_memory_bytes_per_second"])["gpu1"] == 2900e9
    assert found["muster_node_verdict"] == [({"node": "twice"}, 3)]


def test_prometheus_counts_kernel_events(machine):
    machine.log(*["NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus."] * 2)
    found = samples(muster("check", "--root", machine.root, "--format", "prometheus").out)
    assert by("code", found["muster_kernel_events"], event="kernel.xid") == {"79": 2}


def test_prometheus_keeps_any_text():
    found = samples(report("prometheus", [hostile_node()]).out)
    assert by("node", found["muster_node_verdict"]) == {HOSTILE: 3}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.last = dict(attributes).get("id", tag)

    def handle_data(self, data):
        if self.tags:
            self.texts.setdefault(self.last, data)


def test_text_adds_nothing_to_the_markup_of_the_page():
    plain, hostile = (Page(report("html", [node]).out) for node in (Node("plain"), hostile_node()))
    assert hostile.tags == plain.tags
    assert json.loads(hostile.texts["data"])["nodes"][0]["name"] == HOSTILE


def test_the_page_is_the_only_file(tmp_path):
    assert report("html", small_fleet(), "-o", "report.html").out == ""
    text = (tmp_path / "report.html").read_text()
    assert "default-src 'none'" in text
    assert set(re.findall(r'(?:src|href)="([^"]*)"', text)) == {"data:,"}
    assert "{{" not in text


@pytest.mark.parametrize("kind", ["junit", "prometheus", "html"])
def test_a_host_name_that_is_no_utf_8_and_holds_markup(machine, kind):
    machine.write("proc/sys/kernel", dict.fromkeys(["hostname", "osrelease"], b'<b>"a\xff\xc0\x01\n\\&'))
    out = muster("check", "--root", machine.root, "--format", kind).out
    if kind == "junit":
        assert ElementTree.fromstring(out)[0].get("name").startswith('<b>"a')
    elif kind == "prometheus":
        ((labels, _),) = samples(out)["muster_node_info"]
        assert labels["node"].startswith('<b>"a')
        assert labels["kernel"] == '<b>"a\ufffd\ufffd\ufffd\n\\&'
    else:
        assert Page(out).texts["h1"].startswith('<b>"a')


def test_actions_leave_their_column_when_a_message_is_too_long_for_it():
    def lines(why):
        nodes = [Node("n1", gpus=1), Node("n2", gpus=1)]
        nodes[0].find("gpu0", "gpu.ecc.uncorrected")[0]["value"] = 2
        nodes[1].unreachable(why)
        return [line for line in report("text", nodes).out.splitlines() if line.startswith(("FAIL", "UNKNOWN"))]

    failed, unknown = lines("no answer")
    assert failed.index("drain") == unknown.index("check again")
    failed, unknown = lines("no answer" + ", and none again" * 6)
    assert failed.endswith("reset  [drain, reset the GPU]")
    assert unknown.endswith("none again  [check again]")


def test_two_nodes_are_both():
    assert report("text", [Node("n1"), Node("n2")]).out.startswith("Both nodes are fit to train on")
