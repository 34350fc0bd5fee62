"""muster train plan and recipes."""

import json
import platform
import random
import re
import subprocess

import pytest
import yaml
from harness import REPOSITORY, muster
from training import AWKWARD, ROOMY, settings

# Brown et al. 2020, table D.1; OPT-30B; and LLM Foundry's scripts/train/benchmarking/README.md. For Llama and Qwen,
# the weights that are published on the Hugging Face Hub.
PUBLISHED = {
    "gpt3-125m": 125e6,
    "gpt3-350m": 356e6,
    "gpt3-760m": 760e6,
    "gpt3-1.3b": 1320e6,
    "gpt3-2.7b": 2650e6,
    "gpt3-6.7b": 6660e6,
    "gpt3-13b": 12850e6,
    "gpt3-30b": 30e9,
    "gpt3-175b": 174600e6,
    "mpt-125m": 125311488,
    "mpt-350m": 355985408,
    "mpt-760m": 760470528,
    "mpt-1b": 1315950592,
    "mpt-3b": 2651837440,
    "mpt-7b": 6658859008,
    "mpt-13b": 12853954560,
    "mpt-30b": 29975214080,
    "mpt-70b": 64862437376,
    "llama3-8b": 8030261248,
    "llama3-70b": 70553706496,
    "qwen2.5-7b": 7615616512,
    "qwen3-8b": 8190735360,
    "qwen3-32b": 32762123264,
    "qwen3-30b-a3b": 30532122624,
}
OTHER = "aarch64" if platform.machine() == "x86_64" else "x86_64"
SLURM = ["--on=slurm", "--profile=nd-h100-v5"]
PRINTING = ["--", "printf", r"%s\n"]


@pytest.fixture(autouse=True)
def no_slurm(monkeypatch):
    monkeypatch.setenv("SLURM_CONF", "/dev/null")


def plan(recipe, *arguments, nodes=16):
    return muster("train", "plan", recipe, f"--nodes={nodes}", "--format=json", ROOMY, *arguments)


def run_rank(folder, env=None):
    """Runs the script of one process, as the supervisor would."""
    given = {"PATH": "/usr/bin:/bin", "MUSTER_FOLDER": str(folder), "LOCAL_RANK": "0"} | (env or {})
    return subprocess.run(["sh", folder / "rank.sh"], env=given, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_parameters_are_within_half_a_percent_of_the_published_count(recipe):
    planned = plan(recipe, *SLURM).run
    assert planned["parameters"] == pytest.approx(PUBLISHED[recipe], rel=0.005)
    assert planned["memory_gib"]["total"] <= planned["memory_gib"]["available"]


def test_every_recipe_is_listed_and_a_copy_plans_the_same(tmp_path):
    listed = {row["name"] for row in muster("train", "recipes", "--format=json").run["recipes"]}
    assert listed == {*PUBLISHED, "gpt3-tiny", "llama3-tiny", "moe-tiny", "mpt-tiny", "command"}
    muster("train", "recipes", "gpt3-13b", "-o", "gpt3-13b.yaml")
    assert plan("./gpt3-13b.yaml", *SLURM).run == plan("gpt3-13b", *SLURM).run


@pytest.mark.parametrize(("recipe", "gib"), [("mpt-30b", 336), ("mpt-70b", 725), ("gpt3-175b", 2.3 * 1024)])
def test_checkpoint_sizes_are_those_that_azure_reports(recipe, gib):
    assert plan(recipe, *SLURM).run["checkpoint_gib"] == pytest.approx(gib, rel=0.04)


def test_any_plan_is_valid_and_any_remedy_works():
    dice = random.Random(7)
    outcomes = set()
    for _ in range(25):
        layers, heads, nodes = dice.choice([12, 30, 96]), dice.choice([12, 20, 64]), dice.randint(1, 40)
        given = {"model.layers": layers, "model.heads": heads, "model.hidden": heads * 128}
        given["batch.global"] = dice.choice([96, 500, 1536])
        arguments = [*SLURM, *settings(given)]
        result = plan("gpt3-13b", *arguments, nodes=nodes)
        outcomes.add(result.code)
        if result.code == 2:
            for remedy in result.err.split("would work: ")[1].strip().split("; "):
                words = remedy.split()
                again = plan("gpt3-13b", *arguments, *words * (words[0] == "--set"), nodes=nodes)
                assert (again if words[0] == "--set" else plan("gpt3-13b", *arguments, nodes=words[1])).code == 0
            continue
        tensor, pipeline, data = (result.run["parallel"][name] for name in ("tensor", "pipeline", "data"))
        assert tensor * pipeline * data == nodes * 8
        assert heads % tensor == 8 % tensor == layers % pipeline == 0
        assert given["batch.global"] % (data * result.run["batch"]["micro"]) == 0
    assert outcomes == {0, 2}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gpt3-175b", "--nodes=2"], ["at least", "GiB on each GPU", "would work: --nodes"]),
        (["gpt3-175b", "--nodes=16", "--set=parallel.tensor=16"], ["NVLink domains of 8", "1, 2, 4, 8"]),
        (["gpt3-175b", "--nodes=16", "--set=parallel.tensor=5"], ["does not divide 96 heads"]),
        (["gpt3-175b", "--nodes=16", "--set=parallel.pipeline=5"], ["does not divide 96 layers"]),
        (["gpt3-175b", "--nodes=20", *settings({"parallel.tensor": 8, "parallel.pipeline": 16})], ["--nodes 16"]),
        (["gpt3-13b", "--nodes=16", "--set=megatron.num-experts=64"], ["megatron.disable-bias-linear=true"]),
        (["llama3-8b", "--nodes=2", "--set=megatron.mtp-num-layers=1"], ["does not know", "parallel.tensor=N"]),
        (["mpt-7b", "--nodes=2", "--set=foundry.model.no_bias=true"], ["does not know", "batch.micro=N"]),
        (["llama3-8b", "--nodes=2", "--set=megatron.context-parallel-size=2"], ["is derived from parallel.context"]),
        (["llama3-8b", "--nodes=2", "--set=training.from_checkpoint=absent"], ["is no Megatron checkpoint"]),
        (["mpt-7b", "--nodes=3"], ["global batch of 1024", "--set batch.global=1032"]),
        (["mpt-7b", "--nodes=2", "--set=parallel.tensor=2"], ["FSDP"]),
        (["gpt3-125m", "--nodes=2", "--on=local"], ["this machine is one node"]),
        (["gpt3-125m", "--nodes=2", "--profile=v100"], ["training.precision=fp16"]),
        (["gpt3-125m", "--nodes=2", "--profile=nd-mi300x-v5"], ["ROCm"]),
        (["gpt3-125m", "--nodes=2", "--set=gpu.per_node=0"], ["needs a GPU"]),
        (["gpt3-125m", "--nodes=2", "--set=gpu.model=z9"], ["gpu.memory_gib"]),
        (["gpt3-175b", "--nodes=64", "--set=training.disk_space=7TiB"], ["do not fit", "keep_checkpoints=2"]),
        (
            [
                "gpt3-175b",
                "--nodes=64",
                *settings(
                    {"training.save_every": 1, "training.keep_checkpoints": "all", "training.disk_space": "auto"}
                ),
            ],
            ["free space of"],
        ),
        (["gpt3-125m", "--set=training.keep_checkpoints=0"], ["must be 'all', or a whole number from 1"]),
        (["mpt-7b", "--nodes=2", "--profile=nd-gb200-v6", "--on=kube"], ["is for x86_64, and the nodes are aarch64"]),
        (["gpt3-125m", "--nodes=2", f"--set=architecture={OTHER}"], ["would have to run this muster", "slurm.program"]),
        (["gpt3-125m", "--nodes=0"], ["--nodes"]),
        (["gpt3-125m", "--nodes=1.5"], ["whole number"]),
        (["gpt3-125"], ["did you mean 'gpt3-125m'?"]),
        (["gpt3-125m", "--set=batch.globl=2"], ["did you mean 'batch.global'?"]),
        (["gpt3-125m", "--set=batch.global=many"], ["--set: batch.global must be a whole number"]),
        (["gpt3-125m", "--set=model.heads=7"], ["does not divide model.hidden"]),
        (["gpt3-125m", "--set=megatron.num-layers=2"], ["is derived from model.layers"]),
        (["mpt-125m", "--set=foundry.max_duration=2ba"], ["is derived from training.steps"]),
        (["gpt3-125m", "--set=env.A-B=1"], ["not a valid name for a variable"]),
        (["gpt3-125m", "--set=oops"], ["KEY=VALUE"]),
        (["command"], ["after --"]),
        (["command", "--on=kube", "--", "true"], ["image.name"]),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(tmp_path, arguments, words):
    result = muster("train", "plan", "-o", "job", ROOMY, *arguments)
    assert (result.code, result.out) == (2, "")
    assert all(part in result.err for part in words), result.err
    assert not (tmp_path / "job").exists()


def test_tensor_parallelism_may_span_nodes_within_an_nvlink_domain():
    assert plan("gpt3-175b", "--profile=nd-gb200-v6", "--on=kube", "--set=parallel.tensor=8").run["gpus"] == 64
    assert plan("gpt3-13b", "--profile=h100-pcie").run["parallel"]["tensor"] == 1


def test_the_cluster_file_gives_the_scheduler_the_profile_and_the_checks(tmp_path):
    (tmp_path / "muster.yaml").write_text("version: 1\nprofile: nd-h200-v5\nnodes: {via: slurm, partition: big}\n")
    assert plan("gpt3-125m", "-o", "job", nodes=1).run["gpu"] == "H200"
    assert "#SBATCH --partition=big\n" in (tmp_path / "job/train.sbatch").read_text()
    plan("gpt3-125m", "-o", "job", "--config", "muster.yaml", nodes=1)
    assert f"--config={tmp_path}/muster.yaml" in (tmp_path / "job/job.yaml").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipes_mistakes_are_listed_with_their_lines(tmp_path, encoding):
    text = "extends: gpt3-125m\r\n\r\nbatch:\r\n  globl: 8\r\nslurm: {priority: high}\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert [line.split(": ")[1] for line in plan("mine.yaml").err.splitlines()] == ["mine.yaml:4", "mine.yaml:5"]


@pytest.mark.parametrize("text", ["extends: mine.yaml", "foundry: &a {b: *a}", "[1]", "", "a: [", "name: a\nname: b"])
def test_a_senseless_recipe_is_refused(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    result = plan("mine.yaml")
    assert result.code == 2, result.err
    assert "mine.yaml" in result.err


def test_a_plan_is_itself_a_recipe_and_overwrites_only_a_plan(tmp_path):
    first = plan("mpt-7b", *SLURM, "-o", "job").run
    assert plan("job/job.yaml", "-o", "job").run == first
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/train.sbatch").write_text("mine")
    assert "was not written by muster" in plan("mpt-7b", *SLURM, "-o", "mine").err
    assert (tmp_path / "mine/train.sbatch").read_text() == "mine"


def test_values_reach_megatron_unchanged(tmp_path):
    given = {"megatron.wandb-exp-name": AWKWARD, "megatron.seed": "-1", "data.path": f"/{AWKWARD}"}
    given |= {"megatron.overlap-grad-reduce": "false", "megatron.clip-grad": "", "image.name": ""}
    assert plan("gpt3-125m", *SLURM, *settings(given), "-o", "job", *PRINTING, nodes=1).code == 0
    words = run_rank(tmp_path / "job").splitlines()
    assert words[words.index("--wandb-exp-name") + 1] == AWKWARD
    assert words[words.index("--data-path") + 1] == f"/{AWKWARD}"
    assert "--seed=-1" in words
    assert not {"--overlap-grad-reduce", "--clip-grad"} & set(words)


def flags_of(folder):
    """What a job that was planned with PRINTING gives to Megatron."""
    return dict(re.findall(r"^--(.*)\n((?!--).*)?", run_rank(folder), re.MULTILINE))


def test_every_kind_of_parallelism_reaches_megatron(tmp_path):
    sizes = {"tensor": 2, "pipeline": 2, "context": 2, "expert": 4, "virtual": 3}
    given = settings({f"parallel.{name}": size for name, size in sizes.items()})
    planned = plan("qwen3-30b-a3b", *SLURM, *given, "-o", "job", *PRINTING).run
    assert planned["parallel"] == sizes | {"data": 16}
    assert planned["active_parameters"] == pytest.approx(3353032704, rel=0.005)
    flags = flags_of(tmp_path / "job")
    assert flags["context-parallel-size"] == "2"
    assert flags["expert-model-parallel-size"] == "4"
    assert flags["num-virtual-stages-per-pipeline-rank"] == "3"
    assert flags["moe-token-dispatcher-type"] == "alltoall"
    assert plan("job/job.yaml", "-o", "job").run == planned


def test_a_model_that_is_not_known_gets_the_given_layout_and_no_estimate(tmp_path):
    given = {"megatron.multi-latent-attention": "true", "parallel.tensor": 2, "parallel.pipeline": 1, "batch.micro": 1}
    planned = plan("gpt3-13b", *SLURM, *settings(given), "-o", "job", *PRINTING).run
    assert planned["unknown_keys"] == ["megatron.multi-latent-attention"]
    assert planned["parallel"]["data"] == 64
    assert not {"parameters", "memory_gib", "checkpoint_gib", "seconds"} & planned.keys()
    assert "multi-latent-attention" in flags_of(tmp_path / "job")
    assert "Model        unknown, and so are memory and time" in muster("train", "plan", "job/job.yaml").out


def saved_checkpoint(folder, *names):
    for name in names:
        (folder / "iter_0000007" / name).mkdir(parents=True)
    (folder / "latest_checkpointed_iteration.txt").write_text("7\r\n")
    return f"--set=training.from_checkpoint={folder.name}"


def test_fine_tuning_keeps_the_layout_of_a_checkpoint_in_the_older_format(tmp_path):
    ranks = [f"mp_rank_0{tensor}_00{pipeline}" for tensor in range(4) for pipeline in range(2)]
    given = [*SLURM, saved_checkpoint(tmp_path / "base", *ranks)]
    sizes = plan("llama3-8b", *given, "-o", "job", *PRINTING).run["parallel"]
    assert (sizes["tensor"], sizes["pipeline"], sizes["virtual"]) == (4, 2, 1)
    flags = flags_of(tmp_path / "job")
    assert (flags["pretrained-checkpoint"], flags["load"]) == (str(tmp_path / "base"), "checkpoints")
    assert "finetune" not in flags
    assert "parallel.virtual must be 1" in plan("llama3-8b", *given, "--set=parallel.virtual=2").err
    assert "or --set parallel.expert=2" in plan("qwen3-30b-a3b", *given).err
    assert plan("qwen3-30b-a3b", *given, "--set=parallel.expert=2").run["parallel"]["pipeline"] == 1
    assert "must be the folder that holds" in plan("llama3-8b", f"{given[-1]}/iter_0000007").err
    (tmp_path / "base/iter_0000007/mp_rank_01_000").rmdir()
    assert "only 7 of its 8 ranks" in plan("llama3-8b", *given).err


def test_a_distributed_checkpoint_can_be_fine_tuned_under_any_layout(tmp_path):
    given = [*SLURM, saved_checkpoint(tmp_path / "base", "unfinished")]
    assert "holds no weights for '7'" in plan("llama3-8b", *given).err
    (tmp_path / "base/iter_0000007/metadata.json").write_text("{}")
    assert plan("llama3-8b", *given, "--set=parallel.tensor=8").run["from_checkpoint"] == str(tmp_path / "base")


def test_fine_tuning_resumes_in_its_own_folder_but_not_in_another_jobs(tmp_path):
    start = saved_checkpoint(tmp_path / "base", "mp_rank_00")
    for folder, given in [("tuned", [start]), ("other", [])]:
        assert plan("qwen3-8b", *SLURM, *given, "-o", folder).code == 0
        saved_checkpoint(tmp_path / folder / "checkpoints", "mp_rank_00")
    assert plan("qwen3-8b", *SLURM, start, "-o", "tuned").code == 0
    assert "holds the checkpoints of another job" in plan("qwen3-8b", *SLURM, start, "-o", "other").err


def test_foundrys_values_keep_their_types(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: mpt-7b\nfoundry: {metadata: {a: '12', b: 12}, x: [{y: 1}], z: null}")
    plan("mine.yaml", *SLURM, *settings({"foundry.optimizer.betas": [0.8, 0.9], "foundry.n": AWKWARD}), "-o", "job")
    config = yaml.safe_load((tmp_path / "job/foundry.yaml").read_text())
    assert (config["metadata"], config["x"], config["z"]) == ({"a": "12", "b": 12}, [{"y": 1}], None)
    assert (config["optimizer"]["betas"], config["n"], config["callbacks"]["lr_monitor"]) == ([0.8, 0.9], AWKWARD, {})


def test_the_profiles_environment_is_set_where_the_node_has_what_it_names(tmp_path):
    (tmp_path / "there.xml").touch()
    lines = ["NCCL_SOCKET_IFNAME=absent0,nor1", "GLOO_SOCKET_IFNAME=absent0,lo", "NCCL_IB_HCA==absent_0:1"]
    lines += ["NCCL_TOPO_FILE=/absent.xml", f"NCCL_GRAPH_FILE={tmp_path}/there.xml", "UCX_TLS=", "NCCL_PXN_DISABLE=1"]
    (tmp_path / "p.yaml").write_text(json.dumps({"extends": "nd-h100-v5", "nccl_environment": lines}))
    given = settings({"env.NCCL_MIN_NCHANNELS": 8, "nccl.NCCL_PXN_DISABLE": ""})
    assert plan("command", "--profile=p.yaml", *given, "-o", "job", "--", "env").code == 0
    output = run_rank(tmp_path / "job")
    found = dict(line.split("=", 1) for line in output.splitlines() if "=" in line and " " not in line)
    assert (found["NCCL_IB_QPS_PER_CONNECTION"], found["NCCL_MIN_NCHANNELS"]) == ("4", "8")
    assert {"GLOO_SOCKET_IFNAME", "NCCL_GRAPH_FILE"} <= found.keys()
    assert not {"NCCL_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_TOPO_FILE", "NCCL_PXN_DISABLE"} & found.keys()
    assert "NCCL_TOPO_FILE is left out, since this node has no /absent.xml" in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["--set=env.WANDB_API_KEY=0123456789abcdef"],
        ["--set=env.OTHER=Bearer hf_fromTheShell"],
        ["--set=code.repository=https://me:0123456789abcdef@example.com/a"],
        ["--", "train", "--hf-token", "0123456789abcdef"],
        ["--", "train", "--api-key=0123456789abcdef"],
    ],
)
def test_a_secret_is_never_written_or_shown(tmp_path, arguments):
    result = muster("train", "plan", "gpt3-125m", "-o", "job", *arguments, env={"HF_TOKEN": "hf_fromTheShell"})
    assert result.code == 2, result.err
    assert "token or password" in result.err
    assert "0123456789abcdef" not in result.err and "hf_from" not in result.err
    assert not (tmp_path / "job").exists()


def test_what_only_looks_like_a_secret_is_kept():
    given = {"env.TOKENIZERS_PARALLELISM": "false", "foundry.tokenizer.kwargs.eos_token": "<|endoftext|>"}
    assert plan("mpt-125m", *settings(given | {"kube.secret": "hugging-face"})).code == 0


def test_a_recipe_covers_the_whole_path():
    stages = {stage["name"]: stage["commands"][0] for stage in plan("gpt3-175b", *SLURM).run["stages"]}
    assert list(stages) == ["tokenizer", "fetch", "tokenize", "code", "image"]
    assert stages["fetch"][:4] == ["muster", "data", "fetch", "slimpajama"]
    assert stages["image"][:4] == ["muster", "image", "stage", "nvcr.io#nvidia/pytorch:25.03-py3"]
    names = [stage["name"] for stage in plan("mpt-7b", "--on=kube").run["stages"]]
    assert names == ["tokenizer", "fetch", "tokenize", "fetch-val", "tokenize-val"]


def test_the_manual_names_only_keys_that_exist():
    known = yaml.safe_load((REPOSITORY / "recipes/defaults.yaml").read_text())
    sections = "|".join(name for name, value in known.items() if isinstance(value, dict))
    pages = [(REPOSITORY / "docs" / page).read_text() for page in ("how-to/training.md", "reference/recipes.md")]
    named = re.findall(rf"[` ]({sections})\.([a-z_]+)[`=]", "".join(pages))
    assert named
    assert [pair for pair in named if pair[1] not in known[pair[0]]] == []


def test_any_text_survives_the_job_file_and_the_script(tmp_path):
    dice = random.Random(11)
    pieces = [*" \t\n\r'\"\\$`#:-[]{}&*!|>%@,~=?\x1b\x85\xa0\u2028é𝄞", "null", "true", "010", "1e3", "{{command}}", "a"]
    texts = {f"V{i}": "".join(dice.choices(pieces, k=dice.randint(1, 6))) for i in range(300)}
    given = settings({f"env.{name}": text for name, text in texts.items()})
    assert plan("command", *given, "-o", "first", "--", "env", "-0").code == 0
    assert plan("first/job.yaml", "-o", "second").code == 0
    printed = subprocess.check_output(["/bin/sh", "second/rank.sh"], env={"PATH": "/usr/bin:/bin"}).decode()
    assert texts.items() <= dict(entry.split("=", 1) for entry in printed.split("\0")[:-1]).items()
