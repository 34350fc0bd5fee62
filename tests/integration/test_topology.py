"""Discovery on ibsim with OpenSM; what is written, read by slurmctld and Graphviz; labels on an API server."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cabling import Fabric, hyperv_pool
from harness import judge, muster, require, wait_until
from machine import Machine
from servers import running


@pytest.fixture(scope="module")
def simulated():
    require("ibsim", "opensm", "ibnetdiscover", "sshd")
    fabric = Fabric(hosts=4, rails=3)
    fabric.links["leaf11", 32] = "1x"
    fabric.plug("n3 mlx5_0", "leaf01", 3)
    fabric.plug("n3 mlx5_1", "leaf00", 3)
    with running("ibsim.sh") as servers:
        (servers.folder / "net").write_text(fabric.ibsim())
        servers.sh("timeout 100 ./simulate")
        servers.fabric = fabric
        servers.env = {"PATH": f"{servers.folder}/bin:{os.environ['PATH']}"}
        (servers.folder / "environment").write_text(f"export PATH={servers.env['PATH']}\n")
        yield servers


def live(machine, fabric, host):
    """A tree that counts as this machine's, so that programs are run for it."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    machine.write("proc/sys/kernel", {"hostname": host, "random/boot_id": boot})
    fabric.install(machine, host, rate=10)
    return machine


def found(result):
    return sorted(f"{f['cause']} {f['node']} {f['component']}".replace("  ", " ") for f in result.run["findings"])


BUILT_IN = ["degraded leaf11 port 32", "wrong-rail n3 mlx5_0", "wrong-rail n3 mlx5_1"]


def test_discovery_from_this_machine(simulated, machine):
    live(machine, simulated.fabric, "n1")
    result = muster(
        "topology", "--root", machine.root, "--emit=json", env=simulated.env, prefix=simulated.enter_network
    )
    assert (result.code, found(result), result.run["unseen"]) == (1, BUILT_IN, [])
    assert [host["torset"] for host in result.run["hosts"]] == ["torset-00"] * 4 + ["torset-01"] * 4
    assert "runs at 1xSDR, the others at 4xSDR" in result.run["findings"][0]["message"]


@pytest.mark.parametrize("options", ["-p", "-g", "-f"])
def test_every_form_of_ibnetdiscover_gives_the_same(simulated, options):
    usual, other = (
        muster("topology", "--from=-", "--emit=json", stdin=simulated.sh(f"bin/ibnetdiscover {given}")).run
        for given in ("", options)
    )
    assert (len(usual["uplinks"]), usual) == (24, other)


@pytest.mark.parametrize("options", ["", "--line", "--additional"])
def test_iblinkinfo_gives_what_ibnetdiscover_does(simulated, options):
    listing = simulated.sh(f"bin/iblinkinfo {options}")
    usual, other = (
        muster("topology", "--from=-", "--emit=json", stdin=text).run
        for text in (simulated.sh("bin/ibnetdiscover"), listing)
    )
    assert (len(other["uplinks"]), other) == (24, usual)
    assert ("fail", "fabric.link", "leaf11 port 32") in judge(listing).problems


def test_discovery_over_ssh_names_nodes_by_their_guids(simulated, tmp_path):
    # Every login sees one file system, so each mounts its own tree at the common root.
    (tmp_path / "root").mkdir()
    for number in 2, 6:
        tree = live(Machine(tmp_path / f"n{number}"), simulated.fabric, f"n{number}").root
        login = f'mount --bind {tree} {tmp_path}/root; eval "exec $SSH_ORIGINAL_COMMAND"'
        (simulated.folder / f"hosts/127.0.1.{number}").write_text(f"exec unshare --mount sh -c '{login}'\n")
    (simulated.folder / "hosts/127.0.1.9").write_text("exit 1\n")
    where = ["--hosts=127.0.1.[2,6,9]", "--ssh-config", simulated.folder / "ssh_config", "--root", tmp_path / "root"]
    result = muster("topology", *where, "--emit=json", prefix=simulated.enter_network)
    leaves = {host["name"]: [port["leaf"] for port in host["ports"]][:1] for host in result.run["hosts"]}
    assert leaves == {"127.0.1.2": ["leaf00"], "127.0.1.6": ["leaf10"], "127.0.1.9": []}
    assert found(result) == BUILT_IN[:1]
    assert {gap.split(":")[0] for gap in result.run["unseen"]} == {"127.0.1.9"}


def test_slurm_schedules_by_the_tree(simulated):
    require("slurmctld")
    written = muster("topology", "--from=-", "--emit=slurm", stdin=simulated.sh("bin/ibnetdiscover")).out
    with running("slurm.sh") as slurm:
        (slurm.folder / "topology.conf").write_text(written)
        slurm.sh("echo TopologyPlugin=topology/tree >>slurm.conf; kill $(cat controller.pid)")
        wait_until(lambda: not slurm.sh("pgrep -x slurmctld", check=False))
        use = f"export SLURM_CONF={slurm.folder}/slurm.conf; "
        shown = slurm.sh(use + "/usr/sbin/slurmctld && scontrol show topology").splitlines()
        assert [(line.split()[1], line.split()[3]) for line in shown] == [
            ("Level=0", "Nodes=n[1-4]"),
            ("Level=0", "Nodes=n[5-8]"),
            ("Level=1", "Nodes=n[1-8]"),
        ]
        wait_until(lambda: slurm.sh(use + "sinfo -h -p gpu -t idle -o '%D %T'") == "8 idle", 120)
        assert slurm.sh(use + "salloc -Q -N4 -x n1 printenv SLURM_JOB_NODELIST") == "n[5-8]"


def test_graphviz_draws_it(simulated):
    require("dot")
    text = simulated.sh("bin/ibnetdiscover").replace("spine0", 'a "b" \\ &amp;')
    graph = muster("topology", "--from=-", "--emit=dot", stdin=text).out
    drawn = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, text=True, check=True).stdout
    assert {'a "b" \\ &amp;', "leaf12", "n3", "n[5-8]"} <= set(ElementTree.fromstring(drawn).itertext())


def test_an_unplugged_cable_and_a_noisy_one(simulated):
    def look():
        # It exits with 1 when it finds errors, so only its silence shows that it did not reach the simulator.
        errors = simulated.sh("bin/ibqueryerrors", check=False)
        if not errors.strip():
            return []
        Path("errors").write_text(errors)
        fabric = simulated.sh("bin/ibnetdiscover")
        return found(muster("topology", "--from=-", "--from=errors", "--emit=json", stdin=fabric))

    simulated.sh("""echo 'PerformanceSet "spine0"[2] PortCounters.SymbolErrorCounter=99' >console""")
    wait_until(lambda: look() == sorted([*BUILT_IN, "errors leaf00 port 32"]))
    simulated.sh("""echo 'Unlink "leaf12"[33]' >console""")
    wait_until(lambda: "missing-uplink leaf12" in look())


class Nodes:
    def __init__(self, api):
        self.api = api
        self.fabric = Fabric(racks=3, hosts=2)

    def add(self, *numbers, annotated=True):
        def node(name):
            guids = ",".join(hex(self.fabric.port_guid(f"{name} mlx5_{rail}")) for rail in (0, 1))
            annotations = {"ib/hca-guids": guids} if annotated else {}
            metadata = {"name": name, "labels": {"labelled": "yes", "pool": name}, "annotations": annotations}
            return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}

        self.api.kubectl("create", "--filename=-", objects=[node(f"n{number}") for number in numbers])

    def label(self, *arguments, **options):
        return muster("nodes", "label", *arguments, env=self.api.env, prefix=self.api.prefix, **options)

    def place(self, *arguments):
        return self.label("--from=-", "--yes", *arguments, stdin=self.fabric.sharp())

    def metadata(self):
        return {n["metadata"]["name"]: n["metadata"] for n in self.api.get("nodes", "--selector=labelled")}

    def torsets(self):
        return {name: own["labels"].get("ib/torset", "-")[-1] for name, own in self.metadata().items()}


@pytest.fixture
def nodes(api):
    yield Nodes(api)
    api.kubectl("delete", "nodes", "--selector=labelled")


def test_a_node_labels_itself_once(nodes, machine):
    nodes.add(1, 2, annotated=False)
    nodes.fabric.install(machine, "n1")
    pairs = {"HostName": "", "PhysicalHostName": "GGBB9090", "Odd": '"},"spec":{"x', "HostingSystemOsMajor": "10"}
    machine.write("var/lib/hyperv", {".kvp_pool_3": hyperv_pool(pairs)})
    own = ["--root", machine.root, "--node", "n1"]
    before = nodes.metadata()
    assert "Add --yes" in nodes.label(*own).out
    assert nodes.metadata() == before

    done = nodes.label(*own, "--yes", "--format=json")
    assert (done.code, [step["state"] for step in json.loads(done.out)["steps"]]) == (0, ["done"])
    assert "hyperv/Odd" in done.err
    after = nodes.metadata()
    added = {"hyperv/PhysicalHostName": "GGBB9090", "hyperv/HostingSystemOsMajor": "10", "ib/pkey": "0x8003"}
    assert (after["n1"]["labels"], after["n2"]) == (before["n1"]["labels"] | added, before["n2"])
    assert after["n1"]["annotations"] == {"ib/hca-guids": "0x155dfffd330001,0x155dfffd330011"}

    assert "nothing to change" in nodes.label(*own, "--yes").out
    assert nodes.label("--root", Machine(machine.root.with_name("bare")).root, "--node=n1", "--yes").code == 0
    assert nodes.metadata() == after
    assert nodes.label("--root", machine.root, "--node=absent").code == 2


def test_torset_numbers_last(nodes):
    nodes.add(3, 5)
    assert nodes.place().code == 0
    assert nodes.torsets() == {"n3": "0", "n5": "1"}
    nodes.add(1, 4, 6)
    assert nodes.place("--kube", "--no-probe", "--selector=pool in (n1,n6)").code == 0
    assert nodes.torsets() == {"n1": "2", "n3": "0", "n4": "-", "n5": "1", "n6": "1"}

    # One node moves to another rack, and a rack goes unseen.
    for rail in 0, 1:
        nodes.fabric.plug(f"n6 mlx5_{rail}", f"leaf0{rail}", 9)
    nodes.fabric.cables = {near: far for near, far in nodes.fabric.cables.items() if not near[0].startswith("leaf1")}
    result = nodes.place()
    assert result.code == 3, result.err
    assert "n[3-4]: on no known switch" in result.out
    assert nodes.torsets() == {"n1": "2", "n3": "0", "n4": "-", "n5": "1", "n6": "2"}

    before = nodes.metadata()
    for text, code in ("", 2), ("SwitchName=x Nodes=0x99\n", 3), (nodes.fabric.ibnetdiscover().split("Ca\t")[0], 3):
        assert nodes.label("--from=-", "--yes", stdin=text).code == code
    assert nodes.metadata() == before
