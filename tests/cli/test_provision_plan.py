"""muster cluster init and plan, which need no Azure."""

import ipaddress
import itertools
import json
import random
import re

import jsonschema
import pytest
import yaml
from cloud import CPU, GB300, H100, MI300X, PLATFORMS, STORAGE, Cloud
from harness import REPOSITORY, muster

SUBNET = "/subscriptions/1/resourceGroups/it/providers/Microsoft.Network/virtualNetworks/hub/subnets/gpu"
SCHEMA = json.loads((REPOSITORY / "docs/muster.schema.json").read_text())


@pytest.fixture
def cloud(tmp_path):
    return Cloud(tmp_path)


def parameters(folder, name):
    given = json.loads((folder / f"parameters/{name}.json").read_text())["parameters"]
    return {key: value.get("value", value) for key, value in given.items()}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_starting_file_is_valid_as_it_stands_and_with_its_suggestions(tmp_path, platform):
    assert muster("cluster", "init", "--on", platform).code == 0
    text = (tmp_path / "muster.yaml").read_text()
    assert len(text.splitlines()) < 25
    for own in (text, re.sub(r"# (\w+: )", r"\1", text).replace(" default: ", " # ")):
        (tmp_path / "muster.yaml").write_text(own)
        jsonschema.validate(yaml.safe_load(own), SCHEMA)
        result = muster("cluster", "plan", "-o", "plan", env={"PATH": ""})
        assert (result.code, result.err) == (0, "")
        assert re.search(r"192 cores +2 x Standard_ND96isr_H100_v5", result.out)
    named = set(re.findall(r"(?<=[ @])plan/[\w./-]+", result.out))
    made_by_up = ("kubeconfig", "reports", "workspace", "muster.tar")
    assert {path for path in named if not (tmp_path / path).exists() and not path[5:].startswith(made_by_up)} <= {
        "plan/bundle"
    }
    assert muster("runs", "prune").code == 0


def test_nothing_is_replaced(tmp_path):
    assert "did you mean 'aks'?" in muster("cluster", "init", "--on", "eks").err
    assert "there is no muster.yaml here; `muster cluster init" in muster("cluster", "plan").err
    (tmp_path / "muster.yaml").write_text("version: 1\n")
    assert "has no section 'cluster'" in muster("cluster", "plan").err
    assert muster("cluster", "init", "--on", "aks").code == 2
    assert (tmp_path / "muster.yaml").read_text() == "version: 1\n"
    muster("cluster", "init", "--on", "aks", "-o", "other.yaml")
    assert "holds other files" in muster("cluster", "plan", "--config", "other.yaml", "-o", ".").err


def test_every_mistake_is_listed_with_its_line_and_fix(tmp_path):
    lines = {
        "version: 1": "",
        "drian: {}": "did you mean 'drain'?",
        "cluster:": "",
        "  platform: aks": "",
        "  name: My_Cluster": "lowercase letters",
        "  region: eastus2": "",
        "  pools:": "",
        "    - name: gpu-pool": "up to 12 lowercase letters and digits",
        "      size: Standard_ND96isr_H100_v6": "did you mean 'Standard_ND96isr_H100_v5'?",
        "      count: 600": "",
        "    - {name: b, size: ND96asr_v4, count: 1.5}": "whole number from 1 to 1000",
        "  network:": "",
        "    range: 10.0.0.0/22": "has 507 addresses for nodes, and 612 are needed; widen 'range' to /21",
        "    pods: 10.244.0.0/16": "serves 256 nodes, and there may be 612; under 'network', set 'pods' to a /14",
        "    services: 10.0.1.0/24": "overlaps 'range'",
        "    allow_from: 203.0.113.7/24": "write 203.0.113.0/24",
        "  storage:": "",
        "    lustre: {tier: 125, tib: 20}": "steps of 16 TiB; make 'tib' 16 or 32",
        "    netapp: {tier: Gold, tib: 2}": "choose from Standard, Premium, Ultra",
        "  monitorng: true": "did you mean 'monitoring'?",
    }
    (tmp_path / "muster.yaml").write_text("\n".join(lines))
    result = muster("cluster", "plan", "-o", "plan")
    assert result.code == 2, result.err
    assert result.out == ""
    assert not (tmp_path / "plan").exists()
    expected = [(number, fix) for number, fix in enumerate(lines.values(), 1) if fix]
    for error, (number, fix) in zip(result.err.splitlines(), expected, strict=True):
        assert f"muster.yaml:{number}: " in error and fix in error


@pytest.mark.parametrize(
    ("platform", "changes", "words"),
    [
        ("aks", {"platform": "aks2", "other": 1}, "did you mean 'aks'?"),
        ("aks", {"pools": []}, "needs 1 to 99 'pools'"),
        ("aks", {"pools": [H100, H100]}, "two pools are named 'gpu'"),
        ("aks", {"pools": [{"count": 1}]}, "needs a 'size'"),
        ("aks", {"pools": [MI300X, GB300]}, "a cluster of their own"),
        ("aks", {"pools": [H100 | {"count": 300}], "network": None}, "such as 100.64.0.0/15"),
        ("aks", {"network": {"range": "8.8.0.0/16"}}, "a private range"),
        ("aks", {"network": {"range": "10.0.0.0/24"}}, "/22 or wider"),
        ("aks", {"network": {"range": "10.244.0.0/16"}}, "overlaps"),
        ("aks", {"network": {"pods": "172.30.0.0/16"}}, "AKS keeps"),
        ("aks", {"network": {"allow_from": "192.168.1.4"}}, "public IPv4"),
        ("aks", {"network": {"range": "10.0.0.0/22"}, "storage": {"lustre": {"tib": 528}}}, "to /21"),
        ("aks", {"storage": {"lustre": {"tier": 40, "tib": 4}}}, "make 'tib' 48"),
        ("aks", {"storage": {"netapp": {"tib": 101}}}, "up to 100 TiB"),
        ("aks", {"resource_group": "a;reboot"}, "'resource_group' must"),
        ("aks", {"subscription": "--help"}, "must be its id"),
        ("aks", {"system_size": "Standard_B2s"}, "4 to 128 cores"),
        ("aks", {"versions": [{"name": "keue"}]}, "did you mean 'kueue'?"),
        ("aks", {"versions": [{"name": "kueue", "version": "--post-renderer=x"}]}, "cannot start with -"),
        ("aks", {"accounting": True}, "unknown key 'accounting'"),
        ("cyclecloud", {"pools": [MI300X]}, "make 'name' gpu or hpc"),
        ("aks", {"pools": [CPU]}, "one of them with GPUs"),
        ("aks", {"pools": [H100 | {"min_count": 3}]}, "whole number from 1 to 2"),
        ("aks", {"pools": [MI300X | {"spot": True}]}, "remove 'spot'"),
        ("aks", {"network": {"subnet": "gpu"}}, "full id"),
        ("aks", {"network": {"subnet": SUBNET, "range": "10.0.0.0/16"}}, "remove 'range'"),
        ("aks", {"network": {"lustre_subnet": "fast"}}, "in the same network as 'subnet'"),
        ("aks", {"network": {"subnet": SUBNET}, "storage": STORAGE}, "as 'netapp_subnet'"),
        ("cyclecloud", {"network": {"subnet": SUBNET, "netapp_subnet": "files"}}, "as 'database_subnet'"),
        ("cyclecloud", {"pools": [H100 | {"spot": True}]}, "no Spot partition with InfiniBand"),
        ("cyclecloud", {"pools": [H100, CPU | {"name": "hpc", "spot": True}]}, "make 'name' htc"),
        ("cyclecloud", {"storage": None}, "home folders would be lost"),
        ("cyclecloud", {"password": "hunter2"}, "unknown key 'password'"),
        ("azureml", {"storage": {"lustre": {"tib": 16}}}, "cannot mount 'lustre'"),
        ("azureml", {"zone": 1}, "remove 'zone'"),
        ("azureml", {"pools": [GB300]}, "only on aks or cyclecloud"),
    ],
)
def test_one_mistake_gives_one_error(cloud, platform, changes, words):
    cloud.describe(platform, **changes)
    result = cloud.cluster("plan")
    (error,) = result.err.splitlines()
    assert result.code == 2, error
    assert words in error, error


def test_a_file_as_people_write_it(tmp_path):
    muster("cluster", "init", "--on", "aks")
    file = tmp_path / "muster.yaml"
    clean = muster("cluster", "plan").out
    text = file.read_text().replace("eastus2", "East US 2").replace("Standard_ND96isr", "nd96ISR").replace("aks", "AKS")
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert muster("cluster", "plan").out == clean


def test_subnets_fit_whenever_a_range_is_accepted(cloud, tmp_path):
    chance = random.Random(6)
    outcomes = set()
    for _ in range(25):
        whole = ipaddress.ip_network((0x0A000000 + chance.getrandbits(24), chance.randint(19, 22)), strict=False)
        counts = [chance.randint(1, 1000) for _ in range(chance.randint(1, 2))]
        pools = [H100 | {"name": f"gpu{i}", "count": count} for i, count in enumerate(counts)]
        cloud.describe("azureml", pools=pools, network={"range": str(whole)})
        accepted = cloud.cluster("plan", "-o", "plan").code == 0
        assert accepted == (sum(counts) + 5 <= whole.num_addresses / 2)
        outcomes.add(accepted)
        if accepted:
            ranges = {
                k: ipaddress.ip_network(v) for k, v in parameters(tmp_path / "plan", "network")["addresses"].items()
            }
            assert ranges.pop("all") == whole
            assert all(own.subnet_of(whole) and own.prefixlen <= 26 for own in ranges.values())
            assert not any(a.overlaps(b) for a, b in itertools.combinations(ranges.values(), 2))
            assert ranges["nodes"].num_addresses - 5 >= sum(counts)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("pools", "operators", "feature"),
    [
        ([H100], ["network-operator", "gpu-operator"], True),
        ([H100 | {"size": "Standard_NC24ads_A100_v4"}], ["gpu-operator"], False),
        ([MI300X], ["network-operator", "cert-manager", "gpu-operator-charts"], True),
        ([GB300], ["network-operator", "gpu-operator", "nvidia-dra-driver-gpu"], False),
    ],
)
def test_the_operators_follow_the_hardware(cloud, tmp_path, pools, operators, feature):
    cloud.describe("aks", pools=pools, monitoring=False)
    subjects = [step["subject"] for step in cloud.steps("-o", "plan")]
    assert subjects[subjects.index("unfinished releases") + 1 : subjects.index("hardware")] == operators
    assert ("AKSInfinibandSupport" in subjects) == feature
    hardware = json.loads((tmp_path / "plan/values/hardware.json").read_text())
    assert ("computeDomains" in hardware, "amdgpu" in hardware) == (pools == [GB300], pools == [MI300X])


def test_the_image_gets_nccl_for_nvidia_gpus(cloud):
    for pools, wanted in [([H100, MI300X], True), ([GB300], True), ([MI300X], False)]:
        cloud.describe("aks", pools=pools)
        (build,) = (line for step in cloud.steps() for line in step["commands"] if line[1:3] == ["acr", "build"])
        assert any(word.startswith("NCCL=nvidia-nccl-cu12==") for word in build) == wanted
        declared = re.findall(r"^ARG (\w+)", (REPOSITORY / "deploy/provision/aks/Containerfile").read_text(), re.M)
        assert {word.split("=")[0] for word in build if "=" in word} <= set(declared)


def test_a_version_is_pinned_in_one_place(cloud):
    cloud.describe("aks", versions=[{"name": "kueue", "version": "9.9.9"}], storage=STORAGE, pools=[H100, MI300X])
    installs = [command for step in cloud.steps() for command in step["commands"] if command[1] == "upgrade"]
    pins = yaml.safe_load((REPOSITORY / "deploy/provision/versions.yaml").read_text())["versions"]
    pinned = {pin["name"]: pin["version"] for pin in pins} | {"kueue": "9.9.9"}
    foreign = [command for command in installs if "/helm/" not in command[4]]
    assert len(foreign) == 6
    assert all(command[command.index("--version") + 1] == pinned[command[3]] for command in foreign)


def test_the_manual_and_the_schema_name_the_same_keys():
    def keys(schema, above=""):
        for key, own in schema.get("items", schema).get("properties", {}).items():
            yield above + key
            if key in ("network", "storage", "pools"):
                yield from keys(own, f"{key}.")

    table = (REPOSITORY / "docs/how-to/provisioning.md").read_text().split("## The file")[1].split("\n## ")[0]
    described = {key for row in re.findall(r"^\| (`.*?) \|", table, re.M) for key in re.findall(r"`(.*?)`", row)}
    assert described == set(keys(SCHEMA["properties"]["cluster"]["else"])) - {"network", "storage", "pools"}
