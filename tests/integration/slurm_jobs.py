"""Training jobs on the Slurm test cluster, whose nodes have fake GPUs."""

import pytest
from harness import muster, require, wait_until
from servers import running
from training import ROOMY, events, settings

FAULT = {"remap_pending": 1}


@pytest.fixture(scope="module")
def server():
    require("slurmctld")
    with running("slurm.sh") as servers:
        yield servers


class Jobs:
    def __init__(self, servers, machine, fakes, folder):
        self.servers, self.machine, self.fakes, self.folder = servers, machine, fakes, folder
        self.env = fakes.env | {
            "SLURM_CONF": str(servers.folder / "slurm.conf"),
            "TMPDIR": str(servers.folder / "cache"),
        }
        folder.mkdir()

    def sh(self, script, **options):
        return self.servers.sh(
            "".join(f"export {name}={value}\n" for name, value in self.env.items()) + script, **options
        )

    def muster(self, *arguments):
        return muster(*arguments, env=self.env, prefix=self.servers.enter_network)

    def train(self, verb, command, *arguments, values=None, recipe="command", level="quick"):
        check = {"recovery.check_options": ["--root", str(self.machine.root), f"--level={level}", "--timeout=30s"]}
        given = settings(check | {"gpu.per_node": 1, "slurm.options": ["--exclude=n[4-8]"]} | (values or {}))
        tail = ["--", *command] if command else []
        result = self.muster("train", verb, recipe, "--on=slurm", ROOMY, *given, *arguments, "-o", self.folder, *tail)
        assert result.code == 0, result.err
        return result

    def submit(self, command, *arguments, **options):
        self.train("submit", command, "--nodes=2", "--yes", *arguments, **options)
        return (self.folder / "slurm-job").read_text()

    def status(self):
        return self.muster("train", "status", self.folder, "--format=json").run

    def await_end(self, seconds=120):
        wait_until(lambda: events(self.folder, "(?:finished|failed|stopped)"), seconds)
        wait_until(lambda: self.sh("squeue -h") == "", 60)
        return self.status()


@pytest.fixture
def jobs(server, machine, gpus, tmp_path):
    cluster = Jobs(server, machine, gpus({"count": 2}), tmp_path / "job")
    yield cluster
    cluster.sh("scancel -u root")
    settle = "for n in n{1..8}; do scontrol update NodeName=$n State=RESUME; done; sinfo -h -p gpu -o '%D %T'"
    wait_until(lambda: cluster.sh(settle, check=False) == "8 idle", 90)
