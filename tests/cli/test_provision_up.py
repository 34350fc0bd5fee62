"""muster cluster up, status and down, against a fake for Azure. tests/integration has the rest of AKS."""

import json
import subprocess

import pytest
from cloud import CPU, GB300, H100, KEY, ROOT, STORAGE, Cloud, token
from harness import BUILD, REPOSITORY, muster, processes_with, wait_until
from training import ROOMY

FAMILY = "standardNDSH100v5Family"
GROUP = f"{ROOT}/resourceGroups/training"


@pytest.fixture
def cloud(tmp_path, machine):
    own = Cloud(tmp_path)
    own.report(machine, "n1", "n2")
    return own


def status(cloud):
    result = cloud.cluster("status", "--format", "json")
    return result.code, {part["name"] + " " + part["kind"]: part["state"] for part in result.run["parts"]}


@pytest.mark.parametrize("platform", ["azureml", "cyclecloud"])
def test_up_goes_on_after_a_failure_at_any_step(cloud, platform):
    cloud.describe(platform)
    assert cloud.fail_at_each_step(after=lambda number: number > 3) == []
    assert status(cloud)[1]["last run muster"] == "unfinished"
    result = cloud.up("--format", "json")
    assert (result.code, sorted(result.verdicts)) == (0, ["n1", "n2"])
    assert status(cloud)[0] == 0
    assert cloud.groups == ["training", "training-storage"]
    assert sum(change.startswith("group create") for change in cloud.changes()) == 2
    once = [name for name in cloud.state["deployed"] if name.startswith(("muster-passwords", "muster-training"))]
    assert len(once) == len(set(once)) == (2 if platform == "cyclecloud" else 0)


def test_nothing_happens_without_yes(cloud):
    cloud.describe("aks")
    result = cloud.cluster("up")
    assert (result.code, result.out, cloud.state["calls"]) == (0, cloud.cluster("plan").out, [])
    assert "Add --yes" in result.err


@pytest.mark.parametrize("platform", ["azureml", "cyclecloud"])
def test_an_unfit_node_fails_it_by_name_and_a_silent_one_is_not_fit(cloud, machine, platform):
    cloud.describe(platform)
    cloud.set(job="Failed")
    (cloud.folder / "reports/n2.json").unlink()
    result = cloud.up()
    assert result.code == 3, result.err
    assert "only 1 of the cluster's 2 nodes reported" in result.out
    machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    cloud.report(machine, "n2")
    result = cloud.up("--format", "json")
    assert result.code == 1, result.err
    assert result.verdicts["n2"] == "fail"
    assert result.verdicts["n1"] != "fail"
    assert muster("runs", "show", "last", "--format", "json").verdicts == result.verdicts
    assert status(cloud)[1]["last run muster"] == "not fit"


def test_a_job_without_a_report_is_not_excused_by_an_earlier_one(cloud):
    cloud.describe("azureml")
    assert cloud.up().code == 0
    for report in (cloud.folder / "reports").iterdir():
        report.unlink()
    result = cloud.up()
    assert result.code == 1, result.err
    assert "the job ended without a report" in result.err
    cloud.set(job="Queued")
    assert "is Queued" in cloud.up("--wait", "0").err


def test_a_bundled_muster_can_start_and_bundle_itself(cloud, tmp_path):
    cloud.describe("azureml")
    assert cloud.up().code == 0
    bundled = tmp_path / "home/clusters/training/bundle/muster"
    # It loads these only to download, and the nodes' own may need a newer C library.
    assert {"libcurl", "libcrypto"} <= {file.name.split(".")[0] for file in bundled.with_name("program").iterdir()}
    subprocess.run([bundled, "train", "plan", "gpt3-125m", "--on", "slurm", ROOMY, "-o", "job"], check=True)
    assert f"{bundled} train run" in (tmp_path / "job/train.sbatch").read_text()
    subprocess.run(["sh", REPOSITORY / "src/workflows/train/files/bundle.sh", bundled, "copy"], check=True)
    subprocess.run(["copy/muster", "check", "--only", "host.cpu"], check=True)
    if (BUILD / "bin/muster-parquet.so").exists():
        assert (tmp_path / "copy/program/muster-parquet.so").exists()
        assert list(tmp_path.glob("copy/program/libarrow.so.*"))


def test_the_job_names_each_unfit_node(cloud, tmp_path):
    """The job's own script and bundle, on two "nodes" that lack the profile's GPUs."""
    cloud.describe("azureml")
    assert cloud.up().code == 0
    folder = tmp_path / "home/clusters/training"
    job = json.loads((folder / "check-gpu.yaml").read_text())
    for file in (folder / job["code"]).rglob("*"):
        file.chmod(0o755 if file.is_dir() else 0o644)
    command = job["command"].replace("${{outputs.reports}}", str(tmp_path))
    for name, value in job["inputs"].items():
        command = command.replace("${{inputs." + name + "}}", str(value))
    options = {"shell": True, "cwd": folder / job["code"], "stderr": subprocess.PIPE, "text": True}
    nodes = [subprocess.Popen(f"NODE_RANK={rank} AZ_BATCH_NODE_ID=tvm{rank} {command}", **options) for rank in (0, 1)]
    for rank, node in enumerate(nodes):
        assert f"(tvm{rank}) is not fit to train on" in node.communicate(timeout=120)[1]
        assert node.returncode == 1
        assert json.loads((tmp_path / f"node-{rank}.json").read_text())["nodes"][0]["profile"] == "nd-h100-v5"


CLOSED = {"restrictions": [{"type": "Location", "reasonCode": "NotAvailableForSubscription"}]}
CLOSED_ZONE = {"restrictions": [{"type": "Zone", "restrictionInfo": {"zones": ["2"]}}]}
SIGN_IN = "Please run 'az login' to setup account."


@pytest.mark.parametrize(
    ("changes", "state", "code", "words"),
    [
        ({}, {"errors": {"account": SIGN_IN}}, 1, "You are not signed in"),
        ({}, {"token": token(oid="robot")}, 2, "'allow_from' under 'network'"),
        ({}, {"token": token(oid="ada", ipaddr="2001:db8::1")}, 2, "'allow_from' under 'network'"),
        ({"region": "eastus3"}, {}, 2, "did you mean 'eastus"),
        ({"region": "eastus", "storage": STORAGE}, {}, 1, "eastus does not offer Microsoft.StorageCache"),
        ({}, {"limits": {FAMILY: 191}}, 1, "is 191 cores with 0 in use, and 192 more are needed; ask for 192"),
        ({}, {"limits": {"cores": 199}}, 1, "all cores in eastus2 is 199 cores with 0 in use, and 200 more"),
        ({"pools": [H100 | {"size": "Standard_ND96asr_v4"}]}, {}, 1, "Standard_ND96asr_v4 is not offered in eastus2"),
        ({}, {"skus": {H100["size"]: CLOSED}}, 1, "closed to this subscription in eastus2 (NotAvailable"),
        ({"zone": 2}, {"skus": {H100["size"]: CLOSED_ZONE}}, 1, "in eastus2 zone 2"),
        ({"zone": 3}, {}, 1, "is not in zone 3 of eastus2; choose from 1, 2"),
        ({"pools": [H100 | {"spot": True}]}, {"limits": {"lowPriorityCores": 100}}, 1, "Spot cores in eastus2 is 100"),
        ({"pools": [H100, CPU]}, {"limits": {"standardDSv5Family": 55}}, 1, "and 56 more are needed"),
        ({"versions": [{"name": "kubernetes", "version": "1.34"}]}, {}, 1, "choose from 1.35, 1.36, 1.37"),
        ({}, {"things": {GROUP: {"tags": {"team": "web"}}}}, 1, "muster did not make the resource group training"),
    ],
)
def test_what_would_fail_is_found_before_anything_is_made(cloud, changes, state, code, words):
    cloud.describe("aks", **changes)
    cloud.set(**state)
    result = cloud.up()
    assert result.code == code, result.err
    assert words in result.err, result.err
    assert all(change.startswith("provider register") for change in cloud.changes())


def test_grace_machines_need_their_probe_and_the_feature_off(cloud):
    cloud.describe("aks", pools=[GB300])
    cloud.set(features={"AKSInfinibandSupport": "Registered"})
    has_probe = (BUILD / "bin/muster-probe-aarch64").exists()
    assert ("az feature unregister" if has_probe else "`make probes` builds it") in cloud.up().err
    assert cloud.changes() == []


def test_a_quota_that_is_not_listed_is_said_to_be_unchecked(cloud):
    cloud.describe("azureml")
    cloud.set(limits={FAMILY: None, "cores": -1}, skus={H100["size"]: CLOSED_ZONE})
    result = cloud.up()
    assert result.code == 0, result.err
    assert f"quota of {FAMILY} in eastus2 is not listed" in result.err


def deployment_error(code, message):
    inner = json.dumps({"error": {"code": code, "message": message}})
    details = [{"code": "BadRequest", "message": inner}]
    return json.dumps(
        {"status": "Failed", "error": {"code": "DeploymentFailed", "message": "See.", "details": details}}
    )


@pytest.mark.parametrize(
    ("code", "message", "words"),
    [
        ("QuotaExceeded", "Operation results in exceeding approved cores", "This is a lack of quota"),
        ("OverconstrainedAllocationRequest", "No VMs with these constraints", "This is a lack of capacity"),
        ("AuthorizationFailed", "The client may not", "you need Contributor"),
        ("InvalidTemplateDeployment", "no 'Microsoft.Authorization/roleAssignments/write'", "Contributor cannot grant"),
        ("RequestDisallowedByPolicy", "No public addresses", "A policy of your organisation"),
        ("Forbidden", "The request may be blocked by network rules", "list the id of its subnet"),
        ("DeploymentActive", "Another is active", "has not changed after"),
        ("Novel", "Something else", "Run the same command again"),
    ],
)
def test_azures_errors_are_explained(cloud, code, message, words):
    cloud.describe("azureml")
    cloud.set(errors={"deployment": deployment_error(code, message)})
    result = cloud.up("--wait", "0")
    assert result.code == 1, result.err
    assert words in result.err
    assert f"muster: {code}: {message}\n" in result.err
    assert "DeploymentFailed" not in result.err


def test_an_error_is_found_in_a_traceback_of_azs_own(cloud):
    cloud.describe("azureml")
    said = (
        "Traceback\nCode: Outer\nMessage: See.\n\tCode: AllocationFailed\n\tMessage: None free.\n" + "  File x\n" * 20
    )
    cloud.set(errors={"deployment": said})
    assert "network:\nmuster: AllocationFailed: None free.\nmuster: This is a lack of capacity" in cloud.up().err


def test_the_registry_is_closed_again_when_a_build_fails(cloud):
    cloud.describe("aks")
    cloud.set(errors={"acr build": "no space"})
    assert "no space" in cloud.up().err
    assert [change.split()[5] for change in cloud.changes() if change.startswith("acr update")] == ["Allow", "Deny"]


def test_the_registry_is_closed_again_when_muster_is_killed(cloud):
    cloud.describe("aks")
    az = cloud.folder / "bin/az"
    az.write_text(az.read_text().replace("exec ", '[ "$2" = build ] && kill -9 $PPID && exit\nexec ', 1))
    assert cloud.up().code == -9
    wait_until(lambda: not processes_with(cloud.folder))
    assert [change.split()[5] for change in cloud.changes() if change.startswith("acr update")] == ["Allow", "Deny"]


def test_cyclecloud_gets_no_password_and_waits_for_slurm(cloud, tmp_path):
    cloud.describe("cyclecloud", storage=STORAGE)
    cloud.set(scheduler=["Slurm is not ready yet\nmuster-exit=1", "muster-exit=0", "salloc: no nodes\nmuster-exit=1"])
    result = cloud.up()
    assert result.code == 1, result.err
    assert "waiting: Slurm has not" in result.err
    assert "salloc: no nodes" in result.err
    given = cloud.state["parameters"]
    passwords = [value for own in given.values() for key, value in own.items() if "Password" in key]
    assert [own["reference"]["secretName"] for own in passwords] == ["database", "admin", "database"]
    assert given["workspace"]["key"]["value"]["value"] == KEY
    assert given["muster-foundation"]["blobFirewall"]["value"]["ipRules"] == [{"value": "203.0.113.7"}]
    written = b"".join(file.read_bytes() for file in (tmp_path / "home").rglob("*") if file.is_file())
    assert b"signed-secret" not in written + (result.err + json.dumps(cloud.state["calls"])).encode()


def test_a_private_key_is_refused_unseen(cloud, tmp_path):
    (tmp_path / "key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nsecret\n")
    cloud.describe("cyclecloud", ssh_key="key")
    result = cloud.up()
    assert result.code == 2, result.err
    assert "is not a public key" in result.err
    assert "secret" not in result.err


def test_down_keeps_storage_and_what_is_not_musters(cloud):
    cloud.describe("cyclecloud")
    assert cloud.up().code == 0
    stranger = f"{GROUP}/providers/Microsoft.Sql/servers/payroll"
    with cloud.editing() as state:
        state["things"][stranger] = {"name": "payroll", "type": "Microsoft.Sql/servers"}
        state["calls"] = []
    result = cloud.cluster("down", "--yes")
    assert result.code == 1, result.err
    assert "payroll (Microsoft.Sql/servers)" in result.err
    with cloud.editing() as state:
        del state["things"][stranger]
    assert "training-storage is kept" in cloud.cluster("down").out
    assert cloud.changes() == []

    assert cloud.cluster("down", "--yes", FAIL_AT="2").code == 1
    assert cloud.cluster("down", "--yes").code == 0
    assert cloud.groups == ["training-storage"]
    assert [path.rsplit("/", 1)[1] for path in cloud.state["things"] if "roleAssignments" in path] == ["someone"]
    code, parts = status(cloud)
    assert (code, parts["training resource group"]) == (1, "absent")

    # The cluster comes back to the same storage and passwords.
    assert cloud.up().code == 0
    assert cloud.state["deployed"].count("muster-passwords") == 1
    assert f"{GROUP}/providers/Microsoft.Compute/virtualMachines/cyclecloud" in cloud.state["things"]
    for _ in range(2):
        assert cloud.cluster("down", "--storage", "--yes").code == 0
        assert cloud.groups == []


def test_down_leaves_another_clusters_group_and_status_says_when_it_cannot_tell(cloud):
    cloud.describe("aks")
    cloud.set(things={GROUP: {"tags": {"muster-cluster": "other"}}})
    assert (cloud.cluster("down", "--yes").code, cloud.groups) == (1, ["training"])
    cloud.set(errors={"rest": 'Forbidden({"error":{"code":"AuthorizationFailed","message":"No."}})'})
    assert status(cloud) == (3, {"training cluster": "unknown"})


def aks_with(cloud, kind, **fields):
    """A cluster whose node group holds one resource of this kind."""
    cloud.describe("aks")
    resource = {"name": "claimed", "type": kind} | fields
    things = {GROUP: {"tags": {"muster-cluster": "training"}}, f"{GROUP}-nodes": {}}
    cloud.set(things=things | {f"{GROUP}-nodes/providers/{kind}/claimed": resource})


@pytest.mark.parametrize(
    "kind", ["Microsoft.Storage/storageAccounts", "Microsoft.StorageCache/amlFilesystems", "Microsoft.Compute/disks"]
)
def test_down_refuses_while_the_node_group_holds_storage(cloud, kind):
    aks_with(cloud, kind, managedBy="a node", tags={"muster-cluster": "training"})
    result = cloud.cluster("down", "--yes")
    assert result.code == 1
    assert f"claimed ({kind})" in result.err
    assert cloud.changes() == []
    assert "ALL DATA in claimed" in cloud.cluster("down", "--storage").out
    assert cloud.cluster("down", "--storage", "--yes").code == 0
    assert cloud.groups == []


def test_the_disk_of_the_clusters_own_prometheus_does_not_stop_down(cloud):
    claim = "prometheus-kube-prometheus-stack-prometheus-db-prometheus-kube-prometheus-stack-prometheus-0"
    aks_with(cloud, "Microsoft.Compute/disks", tags={"kubernetes.io-created-for-pvc-name": claim})
    assert cloud.cluster("down", "--yes").code == 0
    assert cloud.groups == []
