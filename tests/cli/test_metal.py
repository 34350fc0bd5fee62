"""muster cluster on one's own machines, as far as it goes without any: the file, the plan, and failures."""

import json
import os
import re

import jsonschema
import pytest
import yaml
from harness import REPOSITORY, muster, shell_script

SCHEMA = json.loads((REPOSITORY / "docs/muster.schema.json").read_text())


def describe(folder, nodes=None, **cluster):
    cluster = {"platform": "metal", "name": "lab", "gpus": "amd"} | cluster
    document = {"version": 1, "nodes": nodes or {"hosts": "gpu[1-2]"}, "cluster": cluster}
    (folder / "muster.yaml").write_text(yaml.dump(document))


def fake(folder, **scripts):
    """An environment in which these programs are these scripts."""
    for name, script in scripts.items():
        shell_script(folder / name.replace("_", "-"), script)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_the_starting_file_is_valid_as_it_stands_and_with_its_suggestions(tmp_path):
    assert muster("cluster", "init", "--on", "metal").code == 0
    text = (tmp_path / "muster.yaml").read_text()
    for own, last in [(text, "check"), (re.sub(r"# (\w+: )", r"\1", text), "serve")]:
        (tmp_path / "muster.yaml").write_text(own)
        jsonschema.validate(yaml.safe_load(own), SCHEMA)
        result = muster("cluster", "plan", "-o", "plan", "--format", "json", env={"PATH": ""})
        assert (result.code, result.err, result.run["steps"][-1]["action"]) == (0, "", last)
    assert "Nothing was changed" in muster("cluster", "up", env={"PATH": ""}).err
    assert "needs ansible-playbook, ssh, tar" in muster("cluster", "up", "--yes", env={"PATH": "/none"}).err


def test_the_inventory_has_the_nodes_of_a_host_file_saved_on_windows(tmp_path):
    (tmp_path / "hosts").write_bytes(b"\xef\xbb\xbf[gpu]\r\na ansible_host=10.0.0.1 ansible_port=22\r\n\r\nb\r\n")
    describe(tmp_path, {"hostfile": "hosts", "jump": "gate"}, head="admin@store", gpus="AMD", nfs={"path": "/m/"})
    assert muster("cluster", "plan", "-o", "plan").code == 0
    inventory = json.loads((tmp_path / "plan/inventory.json").read_text())["all"]
    assert inventory["children"] == {
        "muster_nodes": {"hosts": {"a": {"ansible_host": "10.0.0.1", "ansible_port": 22}, "b": {}}},
        "muster_head": {"hosts": {"store": {"ansible_user": "admin"}}},
    }
    given = inventory["vars"]
    assert given["muster_gpus"] == "amd"
    assert given["nfs_server_path"] == "/m"
    assert given["muster_reboot"] is False
    assert "ProxyJump=gate" in given["ansible_ssh_common_args"]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"gpus": "nvida"}, "did you mean 'nvidia'?"),
        ({"gpus": None}, "'gpus' is empty"),
        ({"region": "eastus2"}, "unknown key 'region'"),
        ({"subnet": "10.0.0.1"}, "must be an IPv4 range"),
        ({"head": "-oX"}, "-oX"),
        ({"nfs": {"path": "/"}}, "must be an absolute path"),
        ({"nfs": {"path": "/a *(rw)"}}, "may hold only"),
        ({"nfs": {"path": "/a", "source": "filer"}}, "like filer:/export"),
        ({"cephfs": {"path": "/a"}}, "'cephfs' needs 'secret_file'"),
        ({"gpus": "nvidia", "tune": {"fan_target": 75}}, "needs 'gpus: amd'"),
        ({"llm": {"model": "/m/a.gguf", "port": 8080}}, "has port 8080"),
        ({"llm": {"model": "/m/a.gguf", "flags": ["--", "--api-key=k"]}}, "use 'api_key_file'"),
        ({"llm": {"model": "/m/a.gguf"}, "containers": False}, "needs 'server'"),
        ({"nodes": {"via": "slurm"}}, "needs a section 'nodes'"),
        ({"nodes": {"hosts": "n[1-1001]"}}, "takes 1 to 1000"),
    ],
)
def test_mistakes_are_explained(tmp_path, wrong, said):
    describe(tmp_path, **wrong)
    result = muster("cluster", "plan")
    assert result.code == 2, result.err
    assert said in result.err, result.err
    assert "muster.yaml" in result.err, result.err


def test_a_failure_names_the_task_and_folds_the_machines(tmp_path):
    describe(tmp_path)
    lines = ["PLAY [a] *", "TASK [rocm : Install ROCm] ***"]
    lines += [f'fatal: [gpu{n}]: FAILED! => {{"msg": "No space left"}}' for n in (1, 2)]
    env = fake(tmp_path, ansible_playbook="cat <<'END'\n" + "\n".join(lines) + "\nEND\nexit 2", ssh="exit 255")
    result = muster("cluster", "up", "--yes", env=env)
    assert result.code == 1, result.err
    assert "gpu[1-2], at 'rocm : Install ROCm': No space left" in result.err, result.err
    result = muster("cluster", "up", "--yes", env=fake(tmp_path, ansible_playbook="exit 0"))
    assert result.code == 1, result.err
    assert "reached no machine" in result.err


def test_machines_that_do_not_answer_are_unknown_and_stop_down(tmp_path):
    describe(tmp_path)
    env = fake(tmp_path, ssh="echo 'No route to host' >&2; exit 255")
    result = muster("cluster", "status", "--format", "json", env=env)
    assert (result.code, [part["state"] for part in result.run["parts"]]) == (3, ["unknown"] * 2)
    result = muster("cluster", "down", "--yes", env=env)
    assert result.code == 1, result.err
    assert "gpu1: not reached: No route to host" in result.err
    assert muster("cluster", "down", "--storage", "--yes", env=env).code == 2


def test_the_manual_and_the_schema_name_the_same_keys():
    keys = set()
    for key, own in SCHEMA["properties"]["cluster"]["then"]["properties"].items():
        keys |= {f"{key}.{inner}" for inner in own.get("properties", [])} or {key}
    table = (REPOSITORY / "docs/how-to/own-machines.md").read_text().split("## The file")[1].split("\n## ")[0]
    assert {key for row in re.findall(r"^\| (`.*?) \|", table, re.M) for key in re.findall(r"`(.*?)`", row)} == keys
