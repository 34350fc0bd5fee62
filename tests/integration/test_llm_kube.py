"""Real llama.cpp in Deployments on a real kubelet."""

import json
import subprocess
from pathlib import Path

import kube_cluster
import pytest
from gguf_files import model
from llama import program

servers = kube_cluster.servers
IMAGE = "localhost/llama:1"


@pytest.fixture(scope="module")
def tiny(servers):
    servers.add_image(IMAGE, program("llama-server"))
    (servers.folder / "models").mkdir()
    return model().write(servers.folder / "models" / "tiny $(HOME)'s.gguf", weights=True)


@pytest.fixture
def cluster(servers):
    yield servers
    servers.kubectl("delete", "deployments", "--all", "--cascade=foreground")


def serve(cluster, *arguments):
    return cluster.muster("llm", "serve", "--kube", "--format=json", *arguments, user="admin")


def properties(cluster, url):
    key = Path("home/llm/muster-llm.key").read_text().strip()
    curl = [*cluster.prefix, "curl", "--silent", "--noproxy", "*", "-H", f"Authorization: Bearer {key}", f"{url}/props"]
    return json.loads(subprocess.run(curl, capture_output=True, check=True).stdout)


def test_a_deployment_is_planned_started_left_alone_replaced_and_removed(cluster, tiny):
    usual = [tiny, f"--image={IMAGE}", "--gpus=none", "--wait=90s"]
    assert (serve(cluster, *usual).node["state"], cluster.get("deployments")) == ("planned", [])
    for arguments, changed in [([], True), ([], False), (["--ctx=16384"], True)]:
        result = serve(cluster, *usual, "--yes", *arguments)
        assert (result.code, result.node["state"], result.run["changed"]) == (0, "healthy", changed), result.out
    seen = properties(cluster, result.node["url"])
    assert (seen["model_path"], seen["default_generation_settings"]["n_ctx"]) == (str(tiny), 16384)

    assert (serve(cluster, "--stop").node["action"], len(cluster.get("pods"))) == ("stop", 1)
    assert serve(cluster, "--stop", "--yes").node["state"] == "stopped"
    assert cluster.get("deployments,pods,secrets") == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([f"--image={IMAGE}", "--", "--no-such-flag"], "no-such-flag"), (["--image=localhost/absent:1"], "be pulled")],
)
def test_a_pod_that_cannot_serve_fails_with_the_cause(cluster, tiny, arguments, words):
    result = serve(cluster, tiny, "--gpus=none", "--wait=90s", "--yes", *arguments)
    assert result.code == 1, result.out
    assert result.node["state"] == "failed", result.out
    assert words in result.out, result.out
