"""muster data tokenize on real Slurm, on a real kubelet, and on a disk that fills."""

import functools
import gzip
import os
import subprocess
from pathlib import Path

import kube_cluster
import pytest
import test_slurm
from corpora import lines, mds_samples, peer, prose, save, tokenize, written
from harness import muster, wait_until

server = test_slurm.server
servers = kube_cluster.servers
TEXT = lines(prose(100))
AWKWARD = "in $(PART) $$ %j 'q'"


def assert_parts_make_the_whole(*inputs):
    tokenize(*inputs, out="whole")
    assert (muster("data", "merge", "out.blend", "-o", "merged").code, written("merged")) == (0, written("whole"))


class TestSlurm:
    @pytest.fixture
    def submit(self, server):
        env = {"SLURM_CONF": str(server.folder / "slurm.conf")}
        enter = [*server.enter_network[:-1], f"--wd={os.getcwd()}"]
        options = ["--slurm", "--partition=gpu", "--threads=2", "--yes"]
        return lambda *arguments, **more: tokenize(*arguments, *options, env=env, prefix=enter, **more)

    def test_a_rerun_does_only_the_part_that_failed(self, submit):
        for name, content in [("a", TEXT), ("b", TEXT[:-2] + b"?\n"), ("c", TEXT)]:
            save(f"{AWKWARD}/{name}.jsonl", content)
        failed = submit(AWKWARD, "--parts=3")
        assert failed.code == 1 and "1 of 3 parts unfinished" in failed.err and "b.jsonl:100: " in failed.err
        assert not Path("out.blend").exists()
        first = Path("out.part-00000.idx").stat().st_mtime_ns
        save(f"{AWKWARD}/b.jsonl", TEXT)
        result = submit(AWKWARD, "--parts=3")
        assert result.code == 0 and "--array=1 " in result.out and "300 documents in 3 parts" in result.out
        assert Path("out.part-00000.idx").stat().st_mtime_ns == first
        assert_parts_make_the_whole(AWKWARD)

    def test_parts_share_a_parquet_file(self, submit):
        peer("parquet", files=[("in.parquet", {"text": prose(100)}, {"row_group_size": 10})])
        result = submit("in.parquet", "--parts=2")
        assert result.code == 0, result.err
        assert_parts_make_the_whole(save("in.jsonl", TEXT))

    def test_the_job_ends_the_work_by_itself_and_is_not_submitted_twice(self, server, submit):
        options = [save("in.jsonl", TEXT), "--parts=2", "--concat-tokens=99", "--no-wait", "--sbatch=--hold"]
        assert submit(*options, to="mds").code == 0
        assert "nothing more is submitted" in submit(*options, to="mds").out
        (job,) = server.sh(f"SLURM_CONF={server.folder}/slurm.conf squeue -h -o %F").split()
        server.sh(f"SLURM_CONF={server.folder}/slurm.conf scontrol release {job}")
        wait_until(Path("out/index.json").exists, 90)
        assert mds_samples() == mds_samples("out/part-00000") + mds_samples("out/part-00001") != []


class TestKube:
    @pytest.fixture(scope="class")
    def cluster(self, servers):
        servers.add_muster_image()
        return servers

    @pytest.fixture
    def submit(self, cluster):
        options = ["--kube", "--image=localhost/muster:1", "--threads=1", "--yes"]
        yield lambda *arguments: tokenize(*arguments, *options, run=functools.partial(cluster.muster, user="admin"))
        cluster.kubectl("delete", "jobs,pods", "--all", "--force", "--wait=false")

    def test_a_rerun_does_only_the_part_that_failed(self, submit):
        for name, content in [("a", TEXT), ("b", TEXT[:-2] + b"?\n")]:
            save(f"{AWKWARD}/{name}.jsonl.gz", gzip.compress(content))
        options = [AWKWARD, "--parts=2", f"--volume={os.getcwd()}"]
        failed = submit(*options)
        assert failed.code == 1 and "1 of 2 parts unfinished" in failed.err and "kubectl logs" in failed.err
        first = Path("out.part-00000.idx").stat().st_mtime_ns
        save(f"{AWKWARD}/b.jsonl.gz", gzip.compress(TEXT))
        assert submit(*options).code == 0 and Path("out.part-00000.idx").stat().st_mtime_ns == first
        assert_parts_make_the_whole(AWKWARD)

    def test_a_queued_job_waits_to_be_admitted_and_uses_a_claim(self, cluster, submit):
        spec = {"storageClassName": "", "accessModes": ["ReadWriteMany"]}
        volume = spec | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": os.getcwd()}}
        claim = spec | {"resources": {"requests": {"storage": "1Gi"}}}
        for kind, content in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)]:
            cluster.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": "corpus"}, "spec": content})
        options = [save("in.jsonl", TEXT), "--parts=2", f"--volume=corpus:{os.getcwd()}", "--queue=cpu", "--no-wait"]
        assert submit(*options).code == 0 and "nothing more is submitted" in submit(*options).out
        (job,) = cluster.get("jobs")
        assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "cpu" and job["spec"]["suspend"]
        cluster.patch(f"job/{job['metadata']['name']}", {"spec": {"suspend": False}})
        wait_until(Path("out.blend").exists, 90)
        assert_parts_make_the_whole("in.jsonl")


@pytest.mark.parametrize(("to", "options"), [("megatron", []), ("mds", ["--shard-bytes=500000"])])
def test_a_full_disk_loses_nothing(to, options):
    save("in.jsonl", TEXT * 40)
    tokenize("in.jsonl", *options, to=to, out="whole")
    Path("disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "small", "disk"], check=True)
    try:
        result = tokenize("in.jsonl", *options, to=to, out="disk/out")
        assert result.code == 1 and "No space left on device" in result.err
        assert all(".partial" in str(path) for path in Path("disk").rglob("*") if path.is_file())
        subprocess.run(["mount", "-o", "remount,size=64m", "disk"], check=True)
        assert (tokenize("in.jsonl", *options, to=to, out="disk/out").code, written("disk/out")) == (
            0,
            written("whole"),
        )
    finally:
        subprocess.run(["umount", "disk"], check=True)
