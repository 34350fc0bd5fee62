"""From `muster cluster init` to a training job and `down` on Azure ML. Azure is a fake; its SDK is real."""

import json
import re
import subprocess
from pathlib import Path

import yaml
from azure_tools import offline, tool
from cloud import H100, Cloud
from harness import REPOSITORY
from journey import Journey

LOAD_JOB = """
import azure.ai.ml, json, sys
job = azure.ai.ml.load_job(sys.argv[1])
assert job._validate().passed, job._validate()
run = job.outputs["run"]
print(json.dumps([job.compute, job.resources.instance_count, job.distribution.type, run.mode, run.path]))
"""


def test_from_an_empty_subscription_to_a_training_job_and_back(tmp_path, machine):
    python = tool("azureml", "python")
    cloud = Cloud(tmp_path)
    cloud.report(machine, *(f"n{number}" for number in range(64)))
    with Journey(cloud, "azureml", pools=[H100 | {"name": "h100", "count": 64}]) as user:
        job = ["train", "submit", "gpt3-175b", "--nodes=64", "--yes"]
        assert "once `muster cluster up` has finished" in user.run(*job, code=2).err
        user.run("cluster", "up", "--yes")
        user.prepare_data()

        before = cloud.changes()
        tokenizer = user.hub.repositories.pop("openai-community/gpt2")
        assert "the job would fail at `muster data fetch --tokenizer" in user.run(*job, code=2).err
        assert cloud.changes() == before
        user.hub.repositories["openai-community/gpt2"] = tokenizer
        user.run(*job)

        (path,) = (path for path in cloud.state["things"] if path.endswith("/jobs/unnamed"))
        file = Path(cloud.state["things"][path]["properties"]["file"])
        loaded = offline(python, "-c", LOAD_JOB, file)
        assert loaded.returncode == 0, loaded.stderr
        compute, nodes, distribution, mode, storage = json.loads(loaded.stdout)
        assert (nodes, distribution, mode) == (64, "pytorch", "rw_mount")
        assert path.replace("jobs/unnamed", f"computes/{compute}") in cloud.state["things"]
        datastore = re.fullmatch("azureml://datastores/(.*)/paths/muster/gpt3-175b", storage)[1]
        template = (REPOSITORY / "deploy/bicep/azureml.bicep").read_text()
        assert re.search(r"/datastores@.*\n  parent: workspace\n  name: '(.*)'", template)[1] == datastore
        assert yaml.safe_load(file.with_name("job.yaml").read_text())["profile"] == "nd-h100-v5"
        assert file.with_name("ndv5-topo.xml").exists()
        assert subprocess.check_output([file.parent / "muster/muster", "--version"]).startswith(b"muster ")
        user.take_down()
