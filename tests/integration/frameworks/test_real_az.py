"""`muster cluster` through the real az and bicep, which talk to a mock of Azure in a network with nothing else in it.

It shows that muster reads what az really prints. It needs root, and `scripts/install.sh azure`.
"""

import json
import os
import subprocess

import pytest
from azure_tools import quiet_environment, tool
from cloud import FAKES, ROOT, Cloud
from harness import wait_until

ADDRESS = "https://127.0.0.1:8443"


@pytest.fixture
def cloud(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    python = tool("az", "python")
    tool("bicep", "bicep")
    own = Cloud(tmp_path, {"az": f"sh {tmp_path}/az.sh"})
    # Only Resource Manager is mocked; the other services stay with the fake.
    routes = f'case $1 in ml | extension | storage) exec {own.fake} "$@" ;; esac\nexec {python} -m azure.cli "$@"\n'
    (tmp_path / "az.sh").write_text(routes)
    subject = ["-subj", "/CN=mock", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", own.folder / "key.pem", "-out", own.folder / "certificate.pem"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], check=True)

    settings = tmp_path / "az"
    settings.mkdir()
    names = ["resource_manager", "management", "active_directory", "active_directory_resource_id"]
    (settings / "clouds.config").write_text("[Mock]\n" + "".join(f"endpoint_{name} = {ADDRESS}/\n" for name in names))
    (settings / "config").write_text("[cloud]\nname = Mock\n")
    user = {"name": "systemAssignedIdentity", "type": "servicePrincipal", "assignedIdentityInfo": "MSI"}
    account = {"id": ROOT.split("/")[2], "name": "Research", "state": "Enabled", "user": user, "isDefault": True}
    account |= {"tenantId": "tenant", "environmentName": "Mock"}
    (settings / "azureProfile.json").write_text(json.dumps({"subscriptions": [account]}))
    quiet = quiet_environment()
    own.env = quiet | own.env | {"PATH": f"{own.folder}/bin:{quiet['PATH']}"}
    own.env |= {"IDENTITY_ENDPOINT": f"{ADDRESS}/token", "IDENTITY_HEADER": "x", "no_proxy": "127.0.0.1"}
    own.env["REQUESTS_CA_BUNDLE"] = str(own.folder / "certificate.pem")

    start = f"ip link set lo up && exec /usr/bin/python3 {FAKES}/resource_manager.py"
    with subprocess.Popen(["unshare", "--net", "sh", "-c", start], env=os.environ | {"CLOUD": str(own.folder)}) as mock:
        try:
            wait_until((own.folder / "listening").exists)
            own.prefix = ["nsenter", f"--net=/proc/{mock.pid}/ns/net"]
            yield own
        finally:
            mock.kill()


def test_up_status_and_down(cloud, machine):
    cloud.describe("azureml")
    cloud.report(machine, "n1", "n2")
    names = "Compute Network Storage ManagedIdentity MachineLearningServices KeyVault Insights OperationalInsights"
    cloud.set(providers={f"Microsoft.{name}": "Registered" for name in names.split()})
    cloud.set(errors={"muster-azureml": {"code": "QuotaExceeded", "message": "Too many cores."}})
    result = cloud.up()
    assert "muster: QuotaExceeded: Too many cores.\nmuster: This is a lack of quota" in result.err, result.err
    cloud.set(errors={})
    result = cloud.up()
    assert result.code == 0, result.err
    assert cloud.state["parameters"]["muster-azureml"]["allowFrom"]["value"] == ["203.0.113.7/32"]
    assert cloud.cluster("status").code == 0
    assert cloud.cluster("down", "--yes").code == 0
    assert cloud.groups == ["training-storage"]
