"""CycleCloud on real Slurm: the script that `up` runs on the scheduler, and the way from `init` to a job."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml
from cloud import FAKES, Cloud
from harness import require, shell_script, wait_until
from journey import Journey
from servers import running
from training import ROOMY, events


@contextlib.contextmanager
def scheduler(servers, folder):
    """Gives a function that does with a call of az what Azure's Run Command would. `folder` plays /sched."""
    exports = f"export SLURM_CONF={servers.folder}/slurm.conf MUSTER_SCHED={folder} no_proxy=127.0.0.1; "

    def run_command(call, *changes):
        *lines, script = call[call.index("--scripts") + 1 : call.index("--subscription")]
        (folder / "script").write_text("\n".join([*lines, *changes, Path(script[1:]).read_text()]))
        return servers.sh(f"{exports} MUSTER_IMDS_ENDPOINT=127.0.0.1:8080 sh {folder}/script", check=False)

    for container in ("tools", "reports"):
        (folder / container).mkdir()
    shutil.copy(folder / "home/clusters/training/muster.tar", folder / "tools")
    command = [*servers.enter_network, "/usr/bin/python3", FAKES / "blob_service.py", folder, "8080"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as service:
        try:
            wait_until(lambda: servers.sh(": </dev/tcp/127.0.0.1/8080 && echo up", check=False))
            yield run_command
        finally:
            service.kill()


def test_from_an_empty_subscription_to_a_training_job_and_back(tmp_path, machine):
    require("slurmctld", "curl")
    with running("slurm.sh") as servers:
        cloud = Cloud(tmp_path, prefix=servers.enter_network[:2])
        cloud.report(machine, "n1", "n2")
        with Journey(cloud, "cyclecloud", versions=[cloud.workspace_template()]) as user:
            user.run("cluster", "up", "--yes")
            install, _ = (call for call in cloud.state["calls"] if call[:2] == ["vm", "run-command"])
            (tmp_path / "training").mkdir()
            (tmp_path / "training/site_specific.conf").touch()
            with scheduler(servers, tmp_path) as run_command:
                assert run_command(install).endswith("muster-exit=0")
            user.prepare_data()

            # The user logs in, where there is no cluster file. This enroot keeps the job at its last stage.
            (home := tmp_path / "hpcadmin").mkdir()
            shell_script(cloud.folder / "bin/enroot", "exec sleep 600")
            env = os.environ | user.env | {"SLURM_CONF": str(servers.folder / "slurm.conf"), "MUSTER_HOME": str(home)}

            def login(*command):
                done = subprocess.run(
                    [*cloud.prefix, f"--wd={home}", *command], env=env, capture_output=True, text=True, check=False
                )
                assert done.returncode == 0, done.stderr
                return done.stdout

            login(tmp_path / "muster/current/muster", "train", "submit", "mpt-125m", "--nodes=2", ROOMY, "--yes")
            folder = home / "mpt-125m"
            job = dict(
                re.findall(r"(\S+?)=(\S*)", login("scontrol", "show", "job", (folder / "slurm-job").read_text()))
            )
            # Slurm's nodes have two GPUs, whatever the profile says.
            assert (job["Partition"], job["NumNodes"][0], job["TresPerNode"][-5:]) == ("gpu", "2", "gpu:2")
            assert job["WorkDir"] == str(folder)
            program = re.search(r"^exec (\S+) train run", Path(job["Command"]).read_text(), re.M)[1]
            assert login(program, "--version").startswith("muster ")
            assert yaml.safe_load((folder / "job.yaml").read_text())["profile"] == "nd-h100-v5"
            wait_until(
                lambda: events(folder, "failed") or any(stage.startswith("image") for stage in events(folder, "stage")),
                120,
            )
            config = yaml.safe_load((folder / "foundry.yaml").read_text())
            assert (folder / config["tokenizer"]["name"] / "tokenizer.json").exists(), events(folder)
            for loader in ("train_loader", "eval_loader"):
                dataset = config[loader]["dataset"]
                assert (folder / dataset["local"] / dataset["split"] / "index.json").exists(), events(folder)
            login("scancel", "--user=root")
            user.take_down()


def test_muster_becomes_the_health_check_and_checks_the_nodes(tmp_path, machine):
    require("slurmctld", "curl")
    cloud = Cloud(tmp_path)
    cloud.report(machine, "n1", "n2")
    cloud.describe("cyclecloud")
    assert cloud.up().code == 0
    install, check = (call for call in cloud.state["calls"] if call[:2] == ["vm", "run-command"])

    with running("slurm.sh") as servers, scheduler(servers, tmp_path) as run_command:
        exports = f"export SLURM_CONF={servers.folder}/slurm.conf; "
        assert run_command(install).endswith("Slurm is not ready yet\nmuster-exit=1")
        settings = tmp_path / "training/site_specific.conf"
        settings.parent.mkdir()
        settings.write_text("# with no end of line")
        (settings.parent / "prolog.d").mkdir()
        own = "SchedulerParameters=max_switch_wait=24:00:00\nPrologFlags=alloc"
        servers.sh(f"{exports} echo '{own}\nInclude {settings}' >>slurm.conf; scontrol reconfigure")
        said = run_command(install, "identity=other")
        assert "error: 403" in said and not said.endswith("muster-exit=0")
        assert run_command(check, "partition=none").endswith("muster-exit=1")

        # Without the hook first, which would drain these nodes in the middle of the check.
        assert run_command(install, "hook=no").endswith("muster-exit=0")
        assert run_command(check, "gpus=2").endswith("muster-exit=0")
        (report,) = (tmp_path / "reports").iterdir()
        nodes = json.loads(report.read_text())["nodes"]
        assert [(node["profile"], node["verdict"]) for node in nodes] == [("nd-h100-v5", "fail")] * 2

        machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
        machine.write("proc/77", {"comm": "slurmd"})
        program = f"MUSTER={tmp_path}/muster/current/muster\n"
        for _ in range(2):
            assert run_command(install).endswith("muster-exit=0")
        assert settings.read_text().count("\nHealthCheckProgram=") == 1
        assert settings.read_text().count("\nSchedulerParameters=") == 1
        shown = servers.sh(f"{exports} scontrol show config")
        assert f"= {tmp_path}/muster/health-check" in shown
        assert "= max_switch_wait=24:00:00,nohold_on_prolog_fail\n" in shown
        assert "= Alloc,DeferBatch\n" in shown
        assert (tmp_path / "muster/hook.env").read_text() == program
        flags = f"MUSTER_FLAGS='--root {machine.root}' MUSTER_HOME={tmp_path}/hook"
        (tmp_path / "muster/hook.env").write_text(program + flags)
        servers.sh(f"{exports} SLURMD_NODENAME=n8 {settings.parent}/prolog.d/20-muster.sh", check=False)
        assert "muster" in servers.sh(f"{exports} sinfo -h -R")

        # From 23.02, Slurm can keep drained nodes from power saving. An older one would refuse the setting.
        newer = f'[ "$1" = show ] && echo "SuspendExcStates = DOWN" || echo UP "$@" | tee -a {tmp_path}/calls'
        shell_script(tmp_path / "newer/scontrol", newer)
        for _ in range(2):
            assert run_command(install, "hook=no", f"PATH={tmp_path}/newer:$PATH").endswith("muster-exit=0")
        assert settings.read_text().count("\nSuspendExcStates=DOWN,DRAIN\n") == 1
        assert "update SuspendExcStates=DOWN,DRAIN" in (tmp_path / "calls").read_text()
