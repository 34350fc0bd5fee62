"""What `muster train plan` takes from the cluster file and from the node, with no scheduler to ask."""

import os
import subprocess
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest
import yaml
from cloud import CPU, GB300, H100, MI300X, STORAGE, Cloud
from harness import REPOSITORY, muster, shell_script
from training import ROOMY, settings


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    return Cloud(tmp_path)


def plan(*arguments, recipe="gpt3-13b"):
    return muster("train", "plan", recipe, "--format=json", *arguments)


def chart_values(*arguments):
    result = plan("-o", "job", *arguments)
    assert result.code == 0, result.err
    return yaml.safe_load(Path("job/values.yaml").read_text())


def test_the_pool_gives_the_devices_and_the_best_storage_the_claim(cloud):
    cloud.describe("aks", pools=[H100, MI300X | {"count": 4}, CPU], storage=STORAGE, namespace="team")
    values = chart_values("--nodes=2")
    assert (values["storage"]["claim"], values["nodeSelector"]) == ("lustre", {"agentpool": "gpu"})
    assert (values["rdma"]["count"], values["kueue"]) == (8, {"queueName": "gpu", "topology": "ib/torset"})
    values = chart_values("--nodes=4", *settings({"image.name": "localhost/rocm", "kube.claim": "netapp"}))
    assert (values["gpuResource"], values["nodeSelector"]) == ("amd.com/gpu", {"agentpool": "amd"})
    assert values["storage"]["claim"] == "netapp"
    assert "the pool gpu has 2" in plan("--nodes=4", "--set=pool=gpu").run["warnings"][0]
    assert "not a GPU pool" in plan("--set=pool=htc").err
    assert "makes no claim 'shared'" in plan("--nodes=2", "--set=kube.claim=shared").err
    assert plan("--nodes=2", "--on=slurm").run["warnings"] == []


def test_grace_machines_get_the_pools_compute_domain(cloud):
    cloud.describe("aks", pools=[GB300])
    values = chart_values("--nodes=16")
    assert values["nvlink"] == {"enabled": True, "oneClique": True, "claimTemplate": "gpu-channel"}
    assert values["kueue"] == {"queueName": "gpu", "topology": "nvidia.com/gpu.clique", "topologyRequired": True}


@pytest.mark.parametrize("platform", ["aks", "cyclecloud"])
def test_checkpoints_must_fit_the_clusters_storage(cloud, platform):
    cloud.describe(platform, storage={"netapp": {"tib": 2}})
    result = plan("--nodes=64", recipe="gpt3-175b")
    assert result.code == 2
    assert "'storage.netapp' of muster.yaml holds 2" in result.err
    cloud.describe(platform, storage=STORAGE)
    assert plan("--nodes=64", recipe="gpt3-175b").run["checkpoints_kept"] == 3


@pytest.mark.parametrize(
    ("arguments", "warned"),
    [
        (["--on=kube", "--nodes=2"], True),
        (["--on=kube", "--nodes=1"], False),
        (["--on=kube", "--nodes=2", "--profile=nd-h100-v5"], False),
        (["--on=azureml", "--nodes=2", "--profile=nc24-a100-v4", "--set=architecture=" + os.uname().machine], True),
    ],
)
def test_several_nodes_without_rdma_get_a_warning(arguments, warned):
    warnings = plan(*arguments, recipe="gpt3-125m").run["warnings"]
    assert ["NCCL will use TCP" in warning for warning in warnings] == [True] * warned


def run_rank(tmp_path, script, *arguments, **env):
    given = ["--on=kube", "--profile=nd-h100-v5", "--set=image.name=localhost/mine", ROOMY, *arguments]
    assert muster("train", "plan", "command", *given, "-o", "job", "--", "sh", "-c", script).code == 0
    env |= {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "MUSTER_FOLDER": str(tmp_path), "LOCAL_RANK": "0", "RANK": "0"}
    return subprocess.check_output(["sh", tmp_path / "job/rank.sh"], env=env, text=True)


def test_a_node_without_its_vendors_topology_file_gets_musters(tmp_path):
    missing = "--set=nccl.NCCL_TOPO_FILE=/absent/ndv5-topo.xml"
    text = run_rank(tmp_path, 'cat "$NCCL_TOPO_FILE"', missing)
    system = xml.fromstring(text[text.index("<system") :])
    assert [len(cpu) for cpu in system] == [4, 4]
    switches = system.findall("cpu/pci")
    assert {tuple(device.get("class") for device in switch) for switch in switches} == {("0x030200", "0x020700")}
    assert len({device.get("busid") for device in system.iter("pci")}) == 24


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


def two_gpus(tmp_path, near, allowed):
    """One on each socket, as NVIDIA's tool lists them and, in the other order, as AMD's kernel driver does."""
    addresses = (
        "case $1 in --id=0) echo 0000000A:00:00.0 ;; --id=1 | --id=GPU-b) echo 00000000:C1:00.0 ;; *) exit 6 ;; esac"
    )
    shell_script(tmp_path / "bin/nvidia-smi", addresses)
    files = {"proc/self/status": f"Cpus_allowed:\tff\nCpus_allowed_list:\t{allowed}"}
    for address, minor, cpus in zip(["000a:00:00.0", "0000:c1:00.0"], [129, 128], near, strict=True):
        files[f"sys/bus/pci/devices/{address}/local_cpulist"] = cpus
        files |= {f"sys/class/drm/renderD{minor}/device/local_cpulist": cpus, f"dev/dri/renderD{minor}": ""}
    for number, minor in enumerate([0, 128, 129]):
        files[f"sys/class/kfd/kfd/topology/nodes/{number}/properties"] = f"simd_count 1\ndrm_render_minor {minor}"
    write_tree(tmp_path / "root", files)


@pytest.mark.parametrize(
    ("vendor", "rank", "env", "allowed", "cpus"),
    [
        ("nvidia", 0, {}, "0-15", "0-3,8-11"),
        ("nvidia", 1, {}, "0-15", "4-7,12-15"),
        ("nvidia", 0, {"CUDA_VISIBLE_DEVICES": "GPU-b"}, "0-15", "4-7,12-15"),
        ("nvidia", 1, {"CUDA_VISIBLE_DEVICES": "1"}, "0-15", ""),
        ("nvidia", 0, {}, "1-15", "1,2,3,8,9,10,11"),
        ("nvidia", 0, {}, "3-7", ""),
        ("nvidia", 2, {}, "0-15", ""),
        ("amd", 0, {}, "0-15", "4-7,12-15"),
        ("amd", 0, {"ROCR_VISIBLE_DEVICES": "1,0"}, "0-15", "0-3,8-11"),
    ],
)
def test_the_cpus_near_a_ranks_gpu(tmp_path, vendor, rank, env, allowed, cpus):
    two_gpus(tmp_path, ["0-3,8-11", "4-7,12-15"], allowed)
    if vendor == "amd":
        shell_script(tmp_path / "bin/nvidia-smi", "exit 9")
    command = ["sh", REPOSITORY / "src/workflows/train/files/gpu_cpus.sh", str(rank), tmp_path / "root"]
    env = env | {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
    assert subprocess.check_output(command, env=env, text=True).strip() == cpus


def test_a_rank_runs_on_those_cpus_unless_it_starts_the_others(tmp_path):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("this needs two CPUs")
    two_gpus(tmp_path, [str(others[0]), str(first)], f"{first},{others[0]}")
    script, env = "grep Cpus_allowed_list /proc/self/status", {"MUSTER_SYSTEM_ROOT": str(tmp_path / "root")}
    assert run_rank(tmp_path, script, **env).split()[-1] == str(others[0])
    for setting in ("launch=node", "gpu.bind_cpus=false"):
        assert run_rank(tmp_path, script, "--set", setting, **env).split()[-1] != str(others[0])
