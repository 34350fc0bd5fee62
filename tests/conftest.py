import os
import socket

import pytest
from harness import FakeLibraries
from machine import Machine
from ranks import Job

OF_THE_USER = ("SLURM_", "CLUSTER_", "MUSTER_MCP_", "KUBERNETES_", "CUDA_VISIBLE", "NVIDIA_VISIBLE")
OF_THE_USER += ("ROCR_", "HIP_", "HSA_", "ROCM_")


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """Keeps each test from the user's state, scheduler and GPUs, and from any real metadata service."""
    for name in list(os.environ):
        if name.startswith(OF_THE_USER) or name == "container":
            monkeypatch.delenv(name)
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MUSTER_IMDS_ENDPOINT", "127.0.0.1:1")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "root")


@pytest.fixture
def gpus(tmp_path, machine):
    """Gives `machine` fake GPUs: eight, unless the settings hold a count."""
    fakes = FakeLibraries(tmp_path / "fakes")

    def install(settings=None, on_bus=None):
        settings = settings or {}
        fakes.set(settings)
        machine.env |= fakes.env
        for index in range(settings.get("count", 8) if on_bus is None else on_bus):
            machine.nvidia(index)
        return fakes

    return install


@pytest.fixture
def ranks(tmp_path):
    job = Job(tmp_path)
    yield job
    job.end()


@pytest.fixture
def ras_address():
    """The setting for a port that is kept free for ranks, which share it as NCCL's do."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        yield {"NCCL_RAS_ADDR": f"localhost:{holder.getsockname()[1]}"}
