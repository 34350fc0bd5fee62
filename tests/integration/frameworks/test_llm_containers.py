"""Serving from containers: on the Kubernetes test cluster, and through the Containerfiles. Needs root.

llama.cpp's own images are replaced by conda-forge's CPU build."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from gguf_files import model
from harness import REPOSITORY, require, shell_script
from kube_cluster import servers  # noqa: F401
from llama import LLAMA, program


def install_server(folder, seen_as):
    """Puts llama-server, with every library that it loads, where a container will see it as `seen_as`."""
    libraries = re.findall(r"=> (\S+)", subprocess.check_output(["ldd", program("llama-server")], text=True))
    for file in [*libraries, *(LLAMA / "lib").glob("libmkl_[acdgi]*.so.?"), *(LLAMA / "lib").glob("lib*omp*.so*")]:
        target = folder / Path(file).name
        try:
            os.link(Path(file).resolve(), target)
        except FileExistsError:
            continue
        except OSError:
            shutil.copy(file, target)
    shutil.copy(program("llama-server"), folder / "real-server")
    script = f'LD_LIBRARY_PATH={seen_as} LLAMA_ARG_THREADS=1 exec {seen_as}/real-server "$@"'
    shell_script(folder / "llama-server", script)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def test_on_kubernetes(servers, folder):  # noqa: F811
    def muster(*arguments):
        return servers.muster(*arguments[:2], "--kube", "--format", "json", *arguments[2:], user="admin")

    install_server(folder, folder)
    path = model().write(folder / "$(HOME).gguf", weights=True)
    serve = ["llm", "serve", path, "--image", "localhost/base:1", "--server", folder / "llama-server", "--wait", "2m"]
    assert "offers no" in muster(*serve, "--gpus", "2x24GiB").out
    servers.add_nodes("gpu1")
    definition = muster(*serve, "--gpus", "2x24GiB", "--hosts", "gpu1").node["definition"]
    assert json.loads(definition)["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu": 2
    }
    servers.kubectl("create", "--dry-run=server", "--filename=-", stdin=definition)
    servers.kubectl("delete", "node/gpu1")

    for arguments, changed in [([], True), ([], False), (["--ctx", "4096"], True)]:
        result = muster(*serve, "--gpus", "none", "--yes", *arguments)
        assert (result.code, result.node["state"], result.run["changed"]) == (0, "healthy", changed), result.out
    assert (
        muster("bench", "llm", "--prompt-tokens", "64", "--requests", "4").finding("llm.requests")["status"] == "pass"
    )
    assert "server 10.99.0.1:8080" in muster("llm", "balance").run["configuration"]
    broken = muster(*serve, "--gpus", "none", "--yes", "--", "--no-such-flag")
    assert broken.code == 1, broken.out
    assert "--no-such-flag" in broken.node["detail"], broken.out
    assert muster("llm", "serve", "--stop", "--yes").node["state"] == "stopped"
    assert not servers.get("deployments")


def test_the_containerfiles_give_a_server(folder):
    require("podman", "busybox")
    for name in "app", "bin", "lib64", "lib/x86_64-linux-gnu":
        (folder / "base" / name).mkdir(parents=True)
    install_server(folder / "base/app", "/app")
    shutil.copy(shutil.which("busybox"), folder / "base/bin/sh")
    shutil.copy("/lib64/ld-linux-x86-64.so.2", folder / "base/lib64")
    for large in (folder / "base/app").glob("libmkl_[!r]*"):
        large.unlink()
    subprocess.run(["tar", "-C", folder / "base", "-cf", folder / "base.tar", "."], check=True)
    script = f"""podman="podman --cgroup-manager=cgroupfs --events-backend=none --root {folder}/r --runroot {folder}/s"
        $podman import --change 'ENV PATH=/bin' {folder}/base.tar localhost/base:1
        for kind in rocm cuda; do
          $podman build --format docker --pull=never --build-arg BASE=localhost/base:1 \
            -f Containerfile.llm-$kind -t $kind .
          $podman run --rm --network=none --cgroups=disabled --ulimit=host --runtime=crun $kind --help
        done"""
    command = ["unshare", "--net", "--mount", "bash", "-ec", script]
    done = subprocess.run(command, cwd=REPOSITORY / "deploy/container", capture_output=True, text=True)
    assert done.stdout.count("--ctx-size N") == 2, done.stderr
