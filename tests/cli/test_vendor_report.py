"""muster nodes report: the evidence for a vendor, and Azure's Guest Health Report."""

import json
import os

import pytest
from harness import muster, shell_script

SUBSCRIPTION = "/subscriptions/12345678-aaaa-bbbb-cccc-1234567890ab"

# Answers with the file that is named after what was asked for, and fails if there is none. A file NAME.next takes the
# place of NAME once that has been read.
AZ = """cd "$(dirname "$0")"
echo "$*" >>calls
path=${5%%\\?*}
[ "$3" = put ] && name=put || name=${path##*/}
[ -e "$name" ] || { echo 'ERROR: Forbidden({"error":{"code":"AuthorizationFailed"}})' >&2; exit 1; }
cat "$name"
[ ! -e "$name.next" ] || mv "$name.next" "$name"
"""


class Azure:
    """A subscription that is registered, and that has not answered yet."""

    def __init__(self, folder):
        self.folder = folder
        shell_script(folder / "az", AZ)
        self.answer("Microsoft.Impact", {"registrationState": "Registered"})
        for feature in ("AllowImpactReporting", "AllowHPCImpactReporting"):
            self.answer(feature, {"properties": {"state": "Registered"}})
        self.answer("put", {})
        self.answer("insights", {"value": []})

    def answer(self, name, body):
        (self.folder / name).write_text(json.dumps(body))

    def insight(self, code, final, name="insights"):
        details = {"statusCode": code, "terminalInsight": final}
        self.answer(name, {"value": [{"properties": {"additionalDetails": details, "content": {"title": "A title"}}}]})

    def addresses(self, method):
        calls = [line.split() for line in (self.folder / "calls").read_text().splitlines()]
        return [call[4] for call in calls if call[2] == method]

    def report(self, *arguments):
        return muster("nodes", "report", *arguments, env={"PATH": f"{self.folder}:{os.defpath}"})


@pytest.fixture
def azure(machine, gpus, metadata, tmp_path):
    """The last run found a failed remap in a VM of this subscription."""
    metadata.body = json.dumps({"compute": {"vmSize": "Standard_X", "resourceId": f"{SUBSCRIPTION}/vm/7"}}).encode()
    gpus({"count": 2, "1.remap_failed": 1})
    pairs = [(b"Empty", b""), (b"PhysicalHostName", b"GGBB909")]
    pool = b"".join(key.ljust(512, b"\0") + value.ljust(2048, b"\0") for key, value in pairs)
    tag = "7783-7084-3265-9085-8269-3286-77"
    machine.write("", {"var/lib/hyperv/.kvp_pool_3": pool, "sys/class/dmi/id/chassis_asset_tag": tag})
    machine.check()
    return Azure(tmp_path / "azure")


def test_the_evidence_and_azures_report(azure, tmp_path):
    assert "Add --yes" in azure.report().out
    assert azure.addresses("put") == []
    (bundle,) = (tmp_path / "muster-evidence").iterdir()
    assert "serial 1651" in (bundle / "summary.txt").read_text()
    assert muster("judge", bundle / "run.json", env={"MUSTER_HOME": "elsewhere"}).code == 1
    report = json.loads((bundle / "guest-health-report.json").read_text())["properties"]
    assert report["impactCategory"] == "Resource.Hpc.Unhealthy.HpcRowRemapFailure"
    assert report["additionalProperties"]["PhysicalHostName"] == "GGBB909"
    assert report["additionalProperties"]["SerialNumber"] == "1651"
    sent = azure.report("--yes")
    assert sent.code == 0, sent.err
    assert "muster nodes report --status" in sent.out
    (address,) = azure.addresses("put")
    assert address.startswith(f"{SUBSCRIPTION}/providers/Microsoft.Impact/workloadImpacts/")


def test_a_subscription_that_is_not_registered_gets_the_commands_and_no_report(azure):
    azure.answer("Microsoft.Impact", {"registrationState": "NotRegistered"})
    azure.answer("AllowImpactReporting", {"properties": {"state": "NotRegistered"}})
    azure.answer("AllowHPCImpactReporting", {"properties": {"state": "Pending"}})
    result = azure.report("--yes")
    assert result.code == 1
    assert azure.addresses("put") == []
    assert "az provider register --namespace Microsoft.Impact --subscription 12345678-" in result.out
    assert "az feature register --namespace Microsoft.Impact --name AllowImpactReporting" in result.out
    assert "AllowHPCImpactReporting is Pending" in result.out
    assert "--name AllowHPCImpactReporting" not in result.out


def test_one_who_may_not_read_the_registration_still_tries_and_is_told_of_the_role(azure):
    (azure.folder / "AllowImpactReporting").unlink()
    (azure.folder / "put").unlink()
    result = azure.report("--yes")
    assert result.code == 1
    assert "Could not tell whether" in result.out
    assert f'--role "Impact Reporter" --scope {SUBSCRIPTION}' in result.err
    assert azure.report("--status", "--format=json").run["reports"] == []


def test_the_answer_is_polled_for_and_can_be_asked_for_later(azure):
    azure.insight("AcknowledgedUnhealthy", final=False)
    azure.insight("NodeRemovedFromService", final=True, name="insights.next")
    sent = azure.report("--yes", "--wait=1m")
    assert sent.code == 0, sent.err
    assert "accepted: the host is out of service" in sent.out
    report = azure.addresses("put")[0].split("?")[0]
    assert azure.addresses("get")[-2:] == [f"{report}/insights?api-version=2025-01-01-preview"] * 2

    for code, final, state, exit_code in [
        ("NodeRemovedFromService", True, "accepted", 0),
        ("TooManyRequests", True, "rejected", 1),
        ("UpdatingNodeHealthState", False, "pending", 3),
    ]:
        azure.insight(code, final)
        result = azure.report("--status", "--format=json")
        assert result.code == exit_code, result.err
        assert [(row["state"], row["code"]) for row in result.run["reports"]] == [(state, code)]
    never = azure.report("--status", "--hosts=other", "--format=json")
    assert (never.code, never.run["reports"][0]["state"]) == (3, "unknown")
    (azure.folder / "insights").unlink()
    assert azure.report("--status").code == 3
    assert azure.report("--status", "--yes").code == 2
    assert len(azure.addresses("put")) == 1
