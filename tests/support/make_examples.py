"""Writes examples/fleet.json.gz and examples/hung-job, which the getting-started guide reads. Both are simulated."""

import gzip
import json

from harness import REPOSITORY
from simulated_job import SimulatedJob
from simulated_run import SPEEDS, Node, saved_run

EXAMPLES = REPOSITORY / "examples"
STUCK_RANK = 5
FINISHED_STEPS = 6


def write_fleet():
    speeds = {name: speed for name, speed in SPEEDS.items() if "library" not in name and "peer" not in name}
    nodes = {f"gpu{number:02}": Node(f"gpu{number:02}", speeds=speeds) for number in range(1, 33)}
    nodes["gpu07"].slow("gpu3", "gpu.gemm.bf16", 0.82)
    nodes["gpu21"].find("gpu5", "gpu.ecc.uncorrected")[0]["value"] = 2
    nodes["gpu12"].slow("gpu6", "gpu.bandwidth.memory", 0.935)
    nodes["gpu30"].unreachable("its probe did not start within 30 s")
    run = json.loads(saved_run(nodes.values())) | {"started": "2026-03-03T03:00:00Z"}
    (EXAMPLES / "fleet.json.gz").write_bytes(gzip.compress(json.dumps(run).encode(), mtime=0))


def job_log(job):
    """What srun --label collects from a job whose other ranks time out while they wait for the stuck one."""
    lines = [
        f"{rank}: gpu0{1 + rank // 4}:{40210 + rank}:{40210 + rank} [{rank % 4}] NCCL INFO ncclCommInitRankConfig "
        f"comm 0x55d0c0a0{rank}000 rank {rank} nranks {job.size} cudaDev {rank % 4} nvmlDev {rank % 4} - Init COMPLETE"
        for rank in range(job.size)
    ]
    lines += [f"0: step {step}/1000 loss {11.2 - 0.3 * step:.2f}" for step in range(1, FINISHED_STEPS + 1)]
    for rank in sorted(set(range(job.size)) - {STUCK_RANK}):
        lines.append(
            f"{rank}: [rank{rank}]:[E1114 22:23:21.{700 + rank}000000 ProcessGroupNCCL.cpp:689] [Rank {rank}] Watchdog "
            f"caught collective operation timeout: WorkNCCL(SeqNum={2 * FINISHED_STEPS + 1}, OpType=ALLREDUCE, "
            f"NumelIn=4096, NumelOut=4096, Timeout(ms)=600000) ran for 60000{rank} milliseconds before timing out."
        )
    lines += [
        "srun: error: gpu01: tasks 0-3: Aborted",
        "srun: Terminating StepId=4711.0",
        "srun: error: gpu02: tasks 4,6-7: Aborted",
        "srun: error: gpu02: task 5: Terminated",
    ]
    return "".join(f"{line}\n" for line in lines)


def write_hung_job():
    job = SimulatedJob((8, 1, 1))
    job.cpu_stops[STUCK_RANK] = job.operations_before(STUCK_RANK, FINISHED_STEPS)
    job.run()
    folder = EXAMPLES / "hung-job"
    folder.mkdir(exist_ok=True)
    for rank in range(job.size):
        (folder / f"trace_rank_{rank}").write_text(json.dumps(job.dump(rank)) + "\n")
    (folder / "slurm-4711.out").write_text(job_log(job))


if __name__ == "__main__":
    write_fleet()
    write_hung_job()
