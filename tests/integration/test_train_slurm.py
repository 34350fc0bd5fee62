"""Training jobs through real Slurm, with a fake for the framework. tests/integration/frameworks has real PyTorch."""

import re
import shlex

import pytest
from harness import shell_script, wait_until
from slurm_jobs import FAULT, jobs, server  # noqa: F401
from training import AWKWARD, LOCKSTEP_TRAINER, TRAINER, events, lockstep, log_of

# ruff: noqa: F811

SIX_STEPS = [*TRAINER, 6]


def hold_at_step_3(jobs):
    """Once the file `crash` is there, rank 1 dies and rank 0 hangs."""
    (jobs.folder / "at-3").write_text(
        'touch "$MUSTER_FOLDER/held-$RANK"; while [ ! -e "$MUSTER_FOLDER/crash" ]; do sleep 0.05; done\n'
        '[ "$RANK" = 0 ] || { echo "ValueError: bad shape"; exit 1; }; hold'
    )


def await_step_3(jobs):
    wait_until(lambda: len(list(jobs.folder.glob("held-*"))) == 2, 120)
    (jobs.folder / "at-3").unlink()


def test_sbatch_accepts_the_scripts_of_a_full_size_recipe(jobs):
    values = {"gpu.per_node": 2, "slurm.time": "2:00:00", "slurm.options": ["--comment=a b"], "slurm.partition": "gpu"}
    jobs.train("plan", [], "--nodes=4", "--spares=1", "--profile=nd-h100-v5", values=values, recipe="gpt3-6.7b")
    assert " on nodes n[" in jobs.sh(f"sbatch --test-only {jobs.folder}/train.sbatch 2>&1")
    assert " on nodes n" in jobs.sh(f"sbatch --test-only {jobs.folder}/prepare.sbatch 2>&1")


def test_preflight_starts_on_a_spare_and_values_arrive_unchanged(jobs, tmp_path):
    jobs.folder = tmp_path / AWKWARD
    jobs.fakes.set(FAULT, "n1")
    script = 'printf "%s %s/%s %s <%s>\\n" $SLURMD_NODENAME $RANK $WORLD_SIZE $LOCAL_RANK "$1$2$MINE"'
    jobs.submit(["sh", "-c", script, "sh", AWKWARD, ":"], "--spares=1", values={"gpu.per_node": 2, "env.MINE": AWKWARD})
    assert jobs.await_end()["state"] == "finished"
    wanted = [f"n{2 + rank // 2} {rank}/4 {rank % 2} <{AWKWARD}:{AWKWARD}>" for rank in range(4)]
    assert sorted(re.findall(r"Z \d: (n\d .*)", log_of(jobs.folder))) == wanted
    assert events(jobs.folder, "unfit")[0].startswith("n1: gpu.remap")


def test_a_job_that_asks_for_no_gpu_trains_on_gpu_nodes(jobs):
    jobs.submit(["true"], values={"gpu.per_node": 0}, level="standard")
    assert jobs.await_end()["state"] == "finished", log_of(jobs.folder)


@pytest.mark.parametrize("failure", ["crash", "hang", "death"])
def test_a_spare_takes_over_from_a_node_that_breaks(jobs, failure):
    hold_at_step_3(jobs)
    jobs.train(
        "plan", SIX_STEPS, "--nodes=2", "--spares=1", values={"recovery.stall": "5s" if failure == "hang" else 0}
    )
    if failure == "hang":
        (jobs.folder / "at-1").write_text(f"echo remap_pending=1 >{jobs.fakes.folder}/n2")
    jobs.sh(f"sbatch {shlex.quote(str(jobs.folder))}/train.sbatch")
    await_step_3(jobs)
    if failure == "crash":
        jobs.fakes.set(FAULT, "n2")
        (jobs.folder / "crash").touch()
    if failure == "death":
        jobs.sh("scontrol update NodeName=n2 State=DOWN Reason=dead")
    ended = jobs.await_end()
    assert (ended["state"], ended["restarts"]) == ("finished", 1)
    assert events(jobs.folder, "start")[1] == "training on n[1,3], from checkpoint step-2"
    assert "hardware is at fault: n2" in events(jobs.folder, "restart")[0]


def test_without_a_spare_the_job_is_requeued_without_the_node(jobs):
    hold_at_step_3(jobs)
    job = jobs.submit(SIX_STEPS)
    await_step_3(jobs)
    bad = jobs.sh(f"squeue -h -j {job} -o %B")
    jobs.fakes.set(FAULT, bad)
    (jobs.folder / "crash").touch()
    excluded = rf"(?s)JobState=PENDING.*ExcNodeList=n\[{bad[1]}(,4)?-8\]"
    wait_until(lambda: re.search(excluded, jobs.sh(f"scontrol show job {job}")), 90)
    assert jobs.status()["state"] == "queued"
    # Slurm would hold it back for two minutes.
    jobs.sh(f"scontrol update JobId={job} StartTime=now+2")
    assert jobs.await_end()["state"] == "finished"
    others = {"n1": "n[2-3]", "n2": "n[1,3]"}[bad]
    assert events(jobs.folder, "start")[1] == f"training on {others}, from checkpoint step-2"
    assert "Restarts=1" in jobs.sh(f"scontrol show job {job}")


def test_a_bug_neither_drains_nor_loops(jobs):
    hold_at_step_3(jobs)
    job = jobs.submit(SIX_STEPS, "--spares=1")
    await_step_3(jobs)
    # A broken spare explains nothing.
    jobs.fakes.set(FAULT, "n3")
    (jobs.folder / "crash").touch()
    ended = jobs.await_end()
    assert (ended["state"], ended["restarts"]) == ("failed", 0)
    assert "rank 1 on n2: ValueError: bad shape" in ended["detail"]
    assert re.search(r"(?s)JobState=FAILED.*Restarts=0", jobs.sh(f"scontrol show job {job}"))
    assert jobs.sh("sinfo -h -t drain,down -p gpu -o %N") == ""


def test_a_cancelled_job_stops_and_a_live_one_is_not_submitted_twice(jobs):
    hold_at_step_3(jobs)
    job = jobs.submit(SIX_STEPS)
    await_step_3(jobs)
    assert (
        f"in use by Slurm job {job}"
        in jobs.muster("train", "submit", jobs.folder / "job.yaml", "-o", jobs.folder, "--yes").err
    )
    jobs.sh(f"scancel {job}")
    assert jobs.await_end()["state"] == "stopped"


def test_stages_run_in_a_job_of_their_own_and_the_step_in_a_container(jobs, tmp_path):
    """This Slurm has no pyxis, so a fake for srun takes off its options."""
    jobs.sh(
        f"git init -q {tmp_path}/a; git -C {tmp_path}/a -c user.name=a -c user.email=a@b commit -qm a --allow-empty"
    )
    (tmp_path / "image.sqsh").touch()
    shell_script(
        tmp_path / "srun",
        f"for word; do shift; case $word in --*container-*) echo $word >>{tmp_path}/options;; "
        '*) set -- "$@" "$word";; esac; done\nexec /usr/bin/srun "$@"',
    )
    jobs.env["PATH"] = f"{tmp_path}:/usr/bin:/bin"
    values = {"code.repository": tmp_path / "a", "image.name": tmp_path / "image.sqsh", "workdir": tmp_path / "a"}
    job = jobs.submit(SIX_STEPS, values=values)
    assert jobs.await_end()["state"] == "finished"
    assert re.search(r"(?s)JobName=command-prepare.*NumNodes=1 ", jobs.sh(f"scontrol show job {int(job) - 1}"))
    assert events(jobs.folder, "stage")[-1] == "code: finished earlier"
    image, mounts, _ = (tmp_path / "options").read_text().split()
    assert image == f"--container-image={tmp_path}/image.sqsh"
    assert f"{jobs.folder}:{jobs.folder}" in mounts


def test_a_job_trains_although_slurm_hides_its_nodes(jobs, tmp_path, monkeypatch):
    """PrivateData=nodes does not bind root, so sinfo is replaced by its refusal."""
    refusal = "echo 'slurm_load_node: Access/permission denied' >&2; exit 1"
    shell_script(tmp_path / "private/sinfo", refusal)
    with monkeypatch.context() as patch:
        patch.setitem(jobs.env, "PATH", f"{tmp_path}/private:/usr/bin:/bin")
        jobs.submit(SIX_STEPS)
    assert jobs.await_end()["state"] == "finished", log_of(jobs.folder)


def test_a_slow_checkpoint_survives_its_diagnosis_and_a_dead_rank_does_not(jobs):
    fault = "if RANK == 0: save_checkpoint()\nall_reduce(group)\nif RANK == 1: os._exit(0)"
    jobs.submit(LOCKSTEP_TRAINER, "--spares=1", values=lockstep(jobs.folder, fault))
    wait_until(lambda: events(jobs.folder, "diagnosis"), 120)
    assert "could be made" not in events(jobs.folder, "diagnosis")[0]
    assert not events(jobs.folder, "ended")
    assert not list(jobs.folder.glob("asked-*"))
    (jobs.folder / "saved").touch()
    ended = jobs.await_end()
    assert (ended["state"], ended["restarts"]) == ("failed", 0)
    assert "cannot recover; rank 1 on n2" in ended["detail"]


def test_the_diagnosis_of_a_job_that_a_gpu_ended_drains_that_node_alone(jobs):
    script = '[ "$RANK" = 0 ] || { echo "RuntimeError: CUDA error: uncorrectable ECC error encountered"; exit 1; }'
    job = jobs.submit(["sh", "-c", script], values={"recovery.max_restarts": 0, "slurm.options": ["--exclude=n[3-8]"]})
    assert "hardware is at fault: n2" in jobs.await_end()["detail"]
    diagnosed = jobs.muster("diagnose", "--job", job, "--no-nodes", jobs.folder / "train.log")
    assert diagnosed.code == 1, diagnosed.err
    drain = diagnosed.out.split("Next: muster ")[1].split()
    drained = jobs.muster(*drain, "--yes")
    assert drained.code == 0, drained.err
    assert jobs.sh("sinfo -h -t drain -p gpu -o '%N %E'").startswith("n2 muster: job.culprit [standard]")
    assert "proves no node fit" in jobs.muster("nodes", "resume", *drain[2:], "--yes").err
