"""muster topology: its readers, what it holds against cables, and what it writes."""

import gzip
import json
from pathlib import Path

import pytest
from cabling import Fabric, hyperv_pool
from harness import capture, muster

UUID = "5e797fc6-0f46-421a-8724-0e102c0f723c"


def topology(*texts, emit="json", more=()):
    files = []
    for number, text in enumerate(texts):
        Path(f"in{number}").write_bytes(text if isinstance(text, bytes) else text.encode())
        files += ["--from", f"in{number}"]
    return muster("topology", *files, "--emit", emit, *more)


def found(result):
    return sorted((f["status"], f["cause"], f"{f['node']} {f['component']}".strip()) for f in result.run["findings"])


def settings(result):
    return [line for line in result.out.splitlines() if not line.startswith("#")]


def groups(result):
    members = {}
    for host in result.run["hosts"]:
        members.setdefault(host.get("torset") or host.get("nvlink_domain"), set()).add(host["name"])
    return sorted(map(sorted, members.values()))


def test_a_sound_fabric():
    result = topology(Fabric().ibnetdiscover())
    assert (result.code, found(result), len(result.run["uplinks"])) == (0, [], 16)
    assert [s["level"] for s in result.run["switches"]] == [1, 1, 1, 1, 2, 2]
    port = result.run["hosts"][5]["ports"][1]
    assert (port["name"], port["leaf"], port["leaf_port"], port["link"]) == ("mlx5_1", "leaf11", 2, "4xNDR")
    text = topology(Fabric().ibnetdiscover(), emit="text").out
    assert text.startswith("No cable is out of line · 8 nodes, 4 leaves")
    assert "torset-01  n[5-8]" in text


def swap(fabric):
    fabric.plug("n2 mlx5_0", "leaf01", 2)
    fabric.plug("n2 mlx5_1", "leaf00", 2)


def power_off(fabric, switch):
    fabric.cables = {near: far for near, far in fabric.cables.items() if near[0] != switch}


FAULTS = {
    "a narrow uplink": (lambda f: f.links.update({("leaf10", 32): "1xNDR"}), [("fail", "degraded", "leaf10 port 32")]),
    "a slow host link": (lambda f: f.links.update({("leaf01", 3): "4xHDR"}), [("fail", "degraded", "n3 mlx5_1")]),
    "a slow leaf": (
        lambda f: f.links.update({("leaf00", port): "4xEDR" for port in range(31, 35)}),
        [("warn", "slow-switch", "leaf00")],
    ),
    "an uplink down": (lambda f: f.cables.pop(("leaf11", 33)), [("warn", "missing-uplink", "leaf11")]),
    "an uplink on the wrong spine": (
        lambda f: f.cables.update({("leaf11", 33): ("spine0", 30)}),
        [("warn", "uneven-uplinks", "leaf11")],
    ),
    "leaf to leaf": (
        lambda f: f.cables.update({("leaf00", 20): ("leaf10", 20)}),
        [("warn", "sideways", "leaf00 port 20")],
    ),
    "two rails swapped": (swap, [("warn", "wrong-rail", "n2 mlx5_0"), ("warn", "wrong-rail", "n2 mlx5_1")]),
    "the next rack's leaf": (lambda f: f.plug("n2 mlx5_0", "leaf10", 9), [("warn", "wrong-leaf", "n2 mlx5_0")]),
    "a port down": (lambda f: f.cables.pop(("leaf12", 1)), [("warn", "missing-port", "n5")]),
    "a leaf off": (lambda f: power_off(f, "leaf12"), [("warn", "missing-leaf", "n[5-8]")]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named_alone_and_moves_no_node(name):
    damage, expected = FAULTS[name]
    fabric = Fabric(rails=4)
    damage(fabric)
    result = topology(fabric.ibnetdiscover())
    assert (found(result), result.code) == (expected, int(expected[0][0] == "fail"))
    assert groups(result) == [["n1", "n2", "n3", "n4"], ["n5", "n6", "n7", "n8"]]
    assert topology(result.out).run == result.run


def test_what_is_odd_by_design():
    fabric = Fabric(racks=3, rails=4)
    fabric.plug("manager mlx5_0", "spine0", 60)
    fabric.plug("store HCA-1", "leaf00", 20)
    fabric.plug("Mellanox Technologies Aggregation Node", "spine1", 64)
    fabric.adapters["n1 mlx5_2"] = "MT4129 ConnectX7   Mellanox Technologies"
    fabric.cables = {near: far for near, far in fabric.cables.items() if near[0] < "leaf2" or near[1] > 30}
    result = topology(fabric.ibnetdiscover())
    assert found(result) == []
    assert {s["name"] for s in result.run["switches"] if s["level"] != 1} == {"spine0", "spine1"}


def test_machines_cloned_from_one_image_are_not_one_host():
    fabric = Fabric()
    for adapter in "n1 mlx5_0", "n1 mlx5_1", "n5 mlx5_0", "n5 mlx5_1":
        fabric.adapters[adapter] = "golden " + adapter.split()[1]
    assert [host["name"] for host in topology(fabric.ibnetdiscover()).run["hosts"]].count("") == 4


def test_counters_name_the_cable():
    fabric = Fabric()
    text = fabric.ibnetdiscover()
    errors = f"""Errors for {fabric.guids["spine1"]:#x} "spine1"
   GUID {fabric.guids["spine1"]:#x} port ALL: [SymbolErrorCounter == 99]
   GUID {fabric.guids["spine1"]:#x} port 3: [SymbolErrorCounter == 99] [PortXmitWait == 7 (7.000)]
   GUID {fabric.guids["spine1"]:#x} port 4: [PortXmitWait == 70000] [LinkDownedCounter == 1]
"""
    result = topology(text, errors)
    assert found(result) == [("warn", "errors", "leaf01 port 33")]
    assert [u["defect"] for u in result.run["uplinks"] if "defect" in u] == [
        "has had errors (SymbolErrorCounter is 99)"
    ]


def test_sharps_output_is_joined_by_port_guid():
    fabric = Fabric()
    sharp = fabric.sharp()
    guids = "".join(f"{name.split()[0]}: \t\tPort GUID: {fabric.port_guid(name):#018x}\n" for name in fabric.adapters)
    assert settings(topology(sharp, guids, emit="slurm")) == [
        "SwitchName=torset-00 Nodes=n[1-4]",
        "SwitchName=torset-01 Nodes=n[5-8]",
        "SwitchName=tier2-00 Switches=torset-[00-01]",
    ]
    assert topology(sharp, guids, emit="labels").out.splitlines()[4] == "n5 ib/torset=torset-01"


def test_a_tree_keeps_its_tiers_and_its_separate_parts():
    tree = "".join(f"SwitchName=l{i} Nodes=n{i}\n" for i in range(5))
    tree += "switchname=a switches=l[0-1] # one pod\nSwitchName=b \\\n  Switches=l2,l3\nSwitchName=top Switches=a,b\n"
    written = topology(tree, emit="slurm")
    assert settings(written)[5:] == [
        "SwitchName=tier2-00 Switches=l[0-1]",
        "SwitchName=tier2-01 Switches=l[2-3]",
        "SwitchName=tier3-00 Switches=tier2-[00-01]",
    ]
    assert "these 2 parts" in written.out
    assert topology(written.out, emit="slurm").out == written.out


def test_blocks_go_by_cluster_and_clique():
    other = UUID.replace("5e", "aa")
    lines = [f"{UUID}.1"] * 3 + [f"{other}.1"] * 2 + ["00000000-0000-0000-0000-000000000000.0"]
    domains = "".join(f"n{number}: {domain}\n" for number, domain in enumerate(lines, 1))
    written = topology(domains, emit="slurm-block")
    assert written.code == 0, written.err
    assert "n6" in written.out
    assert settings(written) == [
        f"BlockName=block_{UUID}_1 Nodes=n[1-3]",
        f"BlockName=block_{other}_1 Nodes=n[4-5]",
        "BlockSizes=2",
    ]
    assert topology(written.out, emit="labels").out.splitlines()[0] == f"n1 nvidia.com/gpu.clique={UUID}.1"


def test_a_file_in_use_is_not_replaced_by_nothing():
    Path("topology.conf").write_text("kept")
    result = topology(Fabric().sharp(), emit="slurm", more=["-o", "topology.conf"])
    assert (result.code, Path("topology.conf").read_text()) == (3, "kept")
    assert "name the nodes" in result.err


def test_a_link_that_is_given_as_a_rate_is_of_no_known_kind():
    text = Fabric().ibnetdiscover()
    assert "4xNDR" in text
    assert found(topology(text.replace("4xNDR", "400Gb/s"))) == []


def test_a_switchs_name_stays_text():
    text = Fabric(rails=1).ibnetdiscover().replace("MF0;leaf00:MQM9700/U1", 'x" Nodes=[1\x07 #\\')
    assert settings(topology(text, emit="slurm"))[0] == "SwitchName=x__Nodes__1____ Nodes=n[1-4]"
    assert r'[label="x\" Nodes=[1? #\\"' in topology(text, emit="dot").out


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: "[root@n1 ~]# ibnetdiscover\n" + text.replace("\t", "  ").replace("\n", "\n\n"),
        lambda text: text.replace("vendid", "ibwarn: [77] mad_rpc: failed\nvendid"),
    ],
)
def test_a_file_as_people_save_it(save):
    text = Fabric().ibnetdiscover()
    assert topology(save(text)).run == topology(text).run


def test_no_file_that_is_cut_short_passes():
    text = Fabric(1, 2, 1, 1).ibnetdiscover()
    for length in range(90, text.rindex("[1]("), 37):
        assert topology(text[:length]).code in (2, 3), text[:length]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ("hello\n", "not recognised"),
        ("SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2\n", "line 2: a is defined twice"),
        ("SwitchName=a Nodes=n[1-\n", "line 1: the host list"),
        ("SwitchName=a Node=n1\n", "line 1: a switch needs"),
        ("SwitchName=a Nodes=n[1-99999999]\n", "more than 100000"),
        ("SwitchName=a Nodes=$(id)\n", "not a valid host name"),
        ("SwitchName=a Switches=b\n", "no line defines"),
        ("n1: 0x12\nn2: ssh: connection refused\n", "line 2: it gives no port GUID"),
        ('{"format": 2, "hosts": []}', "a newer muster"),
        ('{"hosts": [{"name": "n1", "ports": [{"leaf": "x"}]}]}', "'x' is not among"),
    ],
)
def test_bad_files_are_named(text, words):
    result = topology(text)
    assert (result.code, result.out) == (2, "")
    assert "in0: " in result.err
    assert words in result.err


def test_this_machine_is_placed_by_its_port_guids(machine, gpus):
    gpus({"count": 1, "cluster": 0xAB, "clique": 7})
    fabric = Fabric()
    fabric.install(machine, "n6")
    machine.port("mlx5_an0", layer="Ethernet")
    pairs = {"Empty": "", "PhysicalHostName": "GGBB9090", "Spaced": "two words"}
    machine.write("var/lib/hyperv", {".kvp_pool_3": hyperv_pool(pairs)})
    Path("sharp").write_text(fabric.sharp())

    def emit(form):
        return muster("topology", "--root", machine.root, "--from", "sharp", "--emit", form, env=machine.env)

    host = json.loads(emit("json").out)["hosts"][0]
    assert (host["name"], [port["leaf"] for port in host["ports"]]) == ("node7", ["leaf10", "leaf11"])
    assert emit("labels").out.split() == [
        "node7",
        "hyperv/PhysicalHostName=GGBB9090",
        "ib/pkey=0x8003",
        "ib/torset=torset-00",
        "nvidia.com/gpu.clique=abababab-abab-abab-abab-abababababab.7",
    ]


def test_without_switches_it_says_what_it_could_not_see(machine):
    fabric = Fabric()
    fabric.install(machine, "n1")
    result = muster("topology", "--root", machine.root)
    assert result.code == 3, result.err
    assert "cannot be run on a captured tree" in result.out
    assert topology(muster("topology", "--root", machine.root, "--emit", "json").out).code == 3
    guids = muster("topology", "--root", machine.root, "--emit", "guids")
    assert (guids.code, guids.out.split()) == (0, [hex(fabric.port_guid(f"n1 mlx5_{i}")) for i in (0, 1)])


def test_a_real_fabric_with_two_cables_swapped():
    result = muster("topology", "--from", capture("infiniband/ibnetdiscover-ndr-40-switches.txt.gz"), "--format=json")
    levels = [s["level"] for s in result.run["switches"]]
    assert (levels.count(1), levels.count(2), result.code) == (31, 9, 0)
    assert [about for _, cause, about in found(result) if cause != "missing-uplink"] == [
        "a05-p1-dgx-01-c[01,03-04,09,12-15,17-18]",
        "b08-p1-dgx-08-c01 HCA-5",
        "b08-p1-dgx-08-c01 HCA-6",
    ]


@pytest.mark.parametrize(
    ("sources", "answer"),
    [
        (["sharp/topology.txt", "sharp/nodes_guids.txt"], "sharp/slurm_topology.txt"),
        (["nvlink-blocks/nodes_clusterUUIDs.txt"], "nvlink-blocks/block_topology.txt"),
    ],
)
def test_groups_are_those_of_cyclecloud(sources, answer):
    def read(*names):
        return groups(topology(*(capture(f"infiniband/{name}").read_bytes() for name in names)))

    assert len(read(answer)) >= 4
    assert read(*sources) == read(answer)
