"""A fake Azure behind the az command. Its state is in $CLOUD/state.json; tests/support/cloud.py sets it up.

It refuses what Azure would, such as a second pool of one name, so a step that cannot be repeated shows.
"""

import json
import os
import sys

CLOUD = os.environ.get("CLOUD", "")
SUBSCRIPTION = "11111111-2222-3333-4444-555555555555"
ROOT = f"/subscriptions/{SUBSCRIPTION}"
FAMILIES = {
    "Standard_D4s_v5": "standardDSv5Family",
    "Standard_D16s_v5": "standardDSv5Family",
    "Standard_ND96isr_H100_v5": "standardNDSH100v5Family",
    "Standard_ND96isr_MI300X_v5": "standardNDISv5MI300XFamily",
    "Standard_ND128isr_GB300_v6": "standardNDISRGB300V6Family",
}
OUTPUTS = {
    "muster-passwords": {"vaultId": f"{ROOT}/resourceGroups/g/providers/Microsoft.KeyVault/vaults/safe"},
    "muster-foundation": {
        "storageAccount": "blobs",
        "blobEndpoint": "http://127.0.0.1:8080/",
        "lustreAddress": "10.0.128.4",
        "netappAddress": "10.0.192.68",
        "netappPath": "/home",
        "databaseHost": "database.example",
    },
    "muster-aks": {"registry": "images", "registryHost": "images.example", "kubeletClientId": SUBSCRIPTION},
    "muster-cyclecloud": {
        "monitorWorkspaceId": "m",
        "grafanaId": "g",
        "collectionRuleId": "r",
        "ingestionEndpoint": "e",
    },
    "muster-cyclecloud-access": {"nodeClientId": "node"},
}
DONE = {"provisioningState": "Succeeded"}
NETWORKS = "Microsoft.Network/virtualNetworks"
LISTS = "virtualMachines virtualMachineScaleSets workspaces computes roleAssignments storageAccounts registries vaults"


class Refusal(Exception):
    pass


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(text)


class Azure:
    def __init__(self, folder=CLOUD):
        self.folder = folder
        self.state = json.loads(read(f"{folder}/state.json"))
        # By path.
        self.things = self.state["things"]

    def save(self):
        write(f"{self.folder}/state.json", json.dumps(self.state))

    def put(self, group, kind, name, **fields):
        if f"{ROOT}/resourceGroups/{group}" not in self.things:
            raise Refusal(f"(ResourceGroupNotFound) Resource group '{group}' could not be found.")
        path = f"{ROOT}/resourceGroups/{group}/providers/{kind}/{name}"
        self.things[path] = {"id": path, "name": name, "type": kind, "properties": dict(DONE)} | DONE | fields
        return self.things[path]

    def below(self, path, depth):
        return [it for own, it in self.things.items() if own.startswith(path) and own[len(path) :].count("/") == depth]

    def usages(self, provider):
        used = {}
        for machines in self.things.values():
            if "sku" in machines:
                family = "lowPriorityCores" if machines["spot"] else FAMILIES[machines["sku"]["name"]]
                used[family] = used.get(family, 0) + 96 * machines["sku"]["capacity"]
        limits = dict.fromkeys([*FAMILIES.values(), "cores", "lowPriorityCores"], 10000) | self.state["limits"]
        if self.state["providers"].get(provider) != "Registered":
            return []
        return [
            {"name": {"value": name}, "limit": limit, "currentValue": used.get(name, 0)}
            for name, limit in limits.items()
            if limit is not None
        ]

    def listed(self, path):
        last = path.rsplit("/", 1)[1]
        if last == "locations":
            return [{"name": name} for name in ("eastus", "eastus2", "westeurope")]
        if last == "providers":
            kinds = [
                {"resourceType": kind, "locations": ["East US 2"]} for kind in ("amlFilesystems", "netAppAccounts")
            ]
            states = (
                dict.fromkeys(["Microsoft.StorageCache", "Microsoft.NetApp"], "NotRegistered") | self.state["providers"]
            )
            return [{"namespace": k, "registrationState": v, "resourceTypes": kinds} for k, v in states.items()]
        if last == "usages":
            return self.usages(path.split("/")[4])
        if last == "skus":
            common = {"resourceType": "virtualMachines", "locationInfo": [{"zones": ["1", "2"]}], "restrictions": []}
            common["capabilities"] = [{"name": "MemoryGB", "value": "64"}]
            skus = [common | {"name": size, "family": family} for size, family in FAMILIES.items()]
            return [sku | self.state["skus"].get(sku["name"], {}) for sku in skus]
        if "/resourceGroups/" in path and not any(path.startswith(f"{own}/") for own in self.things):
            return None
        if last == "resources":
            found = self.below(path.removesuffix("resources") + "providers/", 2)
            return [it for it in found if it["type"] != "Microsoft.Resources/deployments"]
        if last in LISTS.split():
            return self.below(f"{path}/", 0)
        return None

    def get(self, url):
        """None for 404."""
        path, _, query = url.partition("?")
        assert "api-version=" in query, url
        if path in self.things:
            return self.things[path]
        above, kind, name = path.rsplit("/", 2)
        if kind == "subnets":
            subnets = self.things.get(above, {}).get("properties", {}).get("subnets", [])
            return next((subnet for subnet in subnets if subnet["name"] == name), None)
        if kind == "features":
            # It takes a while.
            state = self.state["features"].get(name, "NotRegistered")
            self.state["features"][name] = "Registered" if state == "Registering" else state
            return {"properties": {"state": state}}
        if name == "kubernetesVersions":
            plans = [(version, ["AKSLongTermSupport"]) for version in ("1.33", "1.34")]
            plans += [(version, ["KubernetesOfficial"]) for version in self.state["kubernetes"]]
            return {"values": [{"version": version, "capabilities": {"supportPlan": own}} for version, own in plans]}
        items = self.listed(path)
        if items is None:
            return None
        paged = path.endswith(("/skus", "/resources")) and len(items) > 1
        if paged and not query.endswith("&page=2"):
            return {"value": items[:1], "nextLink": f"{url}&page=2"}
        return {"value": items[1:] if paged else items}

    def deploy(self, group, name, parameters):
        if "<" in json.dumps(parameters):
            raise Refusal(f"a value is still to be learned: {parameters}")
        values = {key: given.get("value") for key, given in parameters.items()}
        self.state["deployed"].append(name)
        self.state["parameters"][name if group else "workspace"] = parameters
        told = {"workspace": f"studio{values['suffix']}"} if name == "muster-azureml" else OUTPUTS.get(name, {})
        outputs = {key: {"type": "String", "value": value} for key, value in told.items()}
        record = {"properties": DONE | {"outputs": outputs}}
        if not group:
            self.things[f"{ROOT}/providers/Microsoft.Resources/deployments/{name}"] = record
            self.start_cyclecloud(values["resourceGroup"], values["tags"])
            return record
        if make := getattr(self, name.replace("muster-", "make_"), None):
            make(group, values)
        if values.get("dynamicLustre"):
            self.grant("kubelet")
        return self.put(group, "Microsoft.Resources/deployments", name, **record)

    def replace(self, group, kind, name, values, **properties):
        """A deployment leaves nothing of what a resource had."""
        fields = {"tags": values["tags"], "location": values["location"], "properties": DONE | properties}
        return self.put(group, kind, name, **fields)["id"]

    def make_network(self, group, values):
        name, ranges = values["name"], dict(values["addresses"])
        address = self.replace(group, "Microsoft.Network/publicIPAddresses", name, values, ipAddress="198.51.100.1")
        gateway = self.replace(
            group, "Microsoft.Network/natGateways", name, values, publicIpAddresses=[{"id": address}]
        )
        space = {"addressPrefixes": [ranges.pop("all")]}
        subnets = [
            {"name": use, "properties": {"addressPrefix": own, "natGateway": {"id": gateway}}}
            for use, own in ranges.items()
        ]
        self.replace(group, NETWORKS, name, values, addressSpace=space, subnets=subnets)

    def make_foundation(self, group, values):
        firewall = values["blobFirewall"]
        for rule in firewall["virtualNetworkRules"]:
            if not self.get(f"{rule['id']}?api-version=2023-11-01"):
                raise Refusal(f"(NetworkAclsValidationFailure) {rule['id']}")
        self.replace(
            group, "Microsoft.Storage/storageAccounts", f"blobs{values['suffix']}", values, networkAcls=firewall
        )

    def make_aks(self, group, values):
        kind, version = "Microsoft.ContainerService/managedClusters", values["kubernetesVersion"]
        old = self.things.get(f"{ROOT}/resourceGroups/{group}/providers/{kind}/{values['name']}", {})
        if version not in [*self.state["kubernetes"], old.get("properties", {}).get("currentKubernetesVersion")]:
            raise Refusal(f"(K8sVersionNotSupported) {version}")
        properties = {
            "currentKubernetesVersion": version,
            "apiServerAccessProfile": {"authorizedIPRanges": values["apiRanges"]},
            "networkProfile": {"outboundType": values["outboundType"]},
            "identityProfile": {"kubeletidentity": {"objectId": "kubelet"}},
        }
        self.replace(group, kind, values["name"], values, **properties)
        rules = {"ipRules": [{"value": own} for own in values["registryRanges"]]}
        kind = "Microsoft.ContainerRegistry/registries"
        self.replace(group, kind, f"images{values['suffix']}", values, networkRuleSet=rules)
        self.things[f"{ROOT}/resourceGroups/{group}-nodes"] = {}

    def make_azureml(self, group, values):
        kind, name = "Microsoft.MachineLearningServices/workspaces", f"studio{values['suffix']}"
        self.replace(group, kind, name, values, publicNetworkAccess="Enabled" if values["publicAccess"] else "Disabled")
        for pool in values["pools"]:
            self.put(group, f"{kind}/{name}/computes", pool["name"])

    def patch(self, path, body):
        if not self.state.get("ignores_patches"):
            self.things[path]["properties"] |= body["properties"]
        return self.things[path]

    def grant(self, holder):
        path = f"{ROOT}/providers/Microsoft.Authorization/roleAssignments/{holder}"
        self.things[path] = {"id": path, "properties": {"principalId": holder, "scope": ROOT}}

    def start_cyclecloud(self, group, tags):
        kind = "Microsoft.Compute/virtualMachines"
        self.things[f"{ROOT}/resourceGroups/{group}"]["tags"] = tags["Resource group"]
        self.put(group, kind, "cyclecloud", tags=tags[kind], identity={"principalId": "robot"})
        self.put(group, kind, "scheduler-abc", tags=tags["Node Array"])
        self.put(group, "Microsoft.Compute/disks", "system", managedBy="cyclecloud")
        for holder in ("robot", "someone"):
            self.grant(holder)

    def delete(self, path):
        gone = [own for own in self.things if own == path or own.startswith((f"{path}/", f"{path}-nodes"))]
        if not gone:
            raise Refusal(f"(ResourceNotFound) {path}")
        for own in gone:
            del self.things[own]

    def change_pool(self, verb, group, given):
        kind = f"Microsoft.ContainerService/managedClusters/{given['cluster-name']}/agentPools"
        old = self.things.get(f"{ROOT}/resourceGroups/{group}/providers/{kind}/{given['name']}", {}).get("properties")
        count = int(given.get("node-count") or old["count"])
        if (verb == "add") == bool(old) or (verb == "scale" and count == old["count"]):
            raise Refusal(f"cannot {verb} the pool {old}")
        size = given.get("node-vm-size") or old["vmSize"]
        priority = old["scaleSetPriority"] if old else given.get("priority", "Regular")
        free = self.state.get("free_machines", count)
        properties = {"count": count, "vmSize": size, "scaleSetPriority": priority}
        properties["provisioningState"] = "Succeeded" if count <= free else "Failed"
        self.put(group, kind, given["name"], properties=properties)
        machines = {"sku": {"name": size, "capacity": min(count, free)}, "spot": priority == "Spot"}
        machines["properties"] = {"virtualMachineProfile": {"priority": priority}}
        self.put(f"{group}-nodes", "Microsoft.Compute/virtualMachineScaleSets", given["name"], **machines)
        if count > free:
            raise Refusal("(OverconstrainedAllocationRequest) Allocation failed.")

    def create_job(self, group, given):
        workspace = f"Microsoft.MachineLearningServices/workspaces/{given['workspace-name']}"
        if f"{ROOT}/resourceGroups/{group}/providers/{workspace}" not in self.things:
            raise Refusal(f"(ResourceNotFound) {workspace}")
        job = {"status": self.state["job"], "file": given["file"]}
        self.put(group, f"{workspace}/jobs", given.get("name", "unnamed"), properties=job)

    def run(self, words):
        words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
        first = next((i for i, word in enumerate(words) if word.startswith("--")), len(words))
        given = {word[2:]: (words + [""])[i + 1] for i, word in enumerate(words) if word.startswith("--")}
        group = given.get("resource-group")
        if any("<" in word for word in words):
            raise Refusal(f"a value is still to be learned: {words}")
        match words[:first]:
            case ["account", "show"]:
                return {"id": SUBSCRIPTION, "name": "Research", "state": "Enabled"}
            case ["account", "get-access-token"]:
                return {"accessToken": self.state["token"]}
            case ["rest"] if given["method"] == "delete":
                self.delete(given["url"].partition("?")[0])
            case ["rest"] if given["method"] == "patch":
                return self.patch(given["url"].partition("?")[0], json.loads(given["body"]))
            case ["rest"]:
                if (found := self.get(given["url"])) is None:
                    raise Refusal('Not Found({"error":{"code":"ResourceNotFound","message":"There is none."}})')
                return found
            case ["provider", "register"]:
                self.state["providers"][given["namespace"]] = "Registered"
            case ["feature", "register"]:
                if self.state["features"].get(given["name"]) != "Pending":
                    self.state["features"][given["name"]] = "Registering"
            case ["group", "create"]:
                tags = dict(word.split("=") for word in words if "=" in word)
                made = {"location": given["location"], "tags": tags, "properties": DONE}
                self.things[f"{ROOT}/resourceGroups/{given['name']}"] = made
            case ["group", "delete"]:
                self.delete(f"{ROOT}/resourceGroups/{given['name']}")
            case ["deployment", _, "create"]:
                read(given["template-file"])
                return self.deploy(group, given["name"], json.loads(read(given["parameters"][1:]))["parameters"])
            case ["acr", "update"]:
                self.state["registry"] = given["default-action"]
            case ["acr", "build"] if self.state["registry"] == "Allow":
                read(given["file"])
            case ["aks", "get-credentials"]:
                write(given["file"], read(os.environ["TEST_KUBECONFIG"]))
            case ["aks", "nodepool", verb]:
                self.change_pool(verb, group, given)
            case ["ml", "job", "create"]:
                self.create_job(group, given)
            case ["storage", "blob", "download-batch"]:
                for name in os.listdir(f"{self.folder}/reports"):
                    path = given["pattern"].replace("*.json", name)
                    write(f"{given['destination']}/{path}", read(f"{self.folder}/reports/{name}"))
            case ["storage", "blob", "download"]:
                runs = [json.loads(read(entry.path)) for entry in os.scandir(f"{self.folder}/reports")]
                write(given["file"], json.dumps(runs[0] | {"nodes": [run["nodes"][0] for run in runs]}))
            case ["storage", "blob", "upload"]:
                os.stat(given["file"])
            case ["vm", "run-command", "invoke"]:
                said = self.state["scheduler"].pop(0) if self.state["scheduler"] else "muster-exit=0"
                return {"value": [{"message": f"Enable succeeded: \n[stdout]\n{said}\n\n[stderr]\n"}]}
            case ["extension", "add"] | ["vm", "image", "terms", "accept"] | ["vm", "image", "show"]:
                pass
            case _:
                raise Refusal(f"not expected: {words}")
        return {}


def main():
    azure = Azure()
    azure.state["calls"].append(sys.argv[1:])
    try:
        for start, error in azure.state["errors"].items():
            if " ".join(sys.argv[1:]).startswith(start):
                raise Refusal(error)
        print(json.dumps(azure.run(sys.argv[1:])))
    except Refusal as refusal:
        sys.exit(f"ERROR: {refusal}")
    finally:
        azure.save()
