"""Traffic through fakes for NCCL and libibverbs: in `check`, `bench collective` and `fabric`."""

import os
import signal

import pytest
from harness import finish, hosts_here, judge, muster, processes_with, start, wait_until

SMALL = ["-b", "1K", "-e", "4K", "-n", "2"]


@pytest.fixture
def fleet(tmp_path, machine, gpus):
    """Hosts with two GPUs and two adapters each. `fleet.set(settings, host)` changes one."""
    fakes = gpus({"count": 2, "ports": 2})
    for name in ("ib0", "ib1"):
        machine.port(name)
    env = machine.env | fakes.with_verbs | hosts_here(tmp_path / "ssh")

    def arguments(words, hosts):
        return [*words, "--hosts", hosts, "--root", machine.root]

    def run(*words, hosts, form="json"):
        return muster(*arguments(words, hosts), "--format", form, env=env)

    fakes.everyone = lambda settings: fakes.set({"count": 2, "ports": 2} | settings)
    fakes.start = lambda *words, hosts: start(*arguments(words, hosts), "--format", "json", env=env)
    fakes.bench = lambda *words, hosts="n[1-2]", **more: run("bench", "collective", *words, hosts=hosts, **more)
    fakes.search = lambda *words, hosts="n[1-8]", **more: run(
        "fabric", "--duration", "0.1", "--size", "16K", *words, hosts=hosts, **more
    )
    fakes.check = lambda *words: machine.check("--only", "ib", *words, level="standard", env=fakes.with_verbs)
    yield fakes
    wait_until(lambda: not processes_with(fakes.folder), 10)


def blamed(result):
    """What failed, as (node, check, component)."""
    places = [("", result.run["findings"])] + [(node["name"], node["findings"]) for node in result.run["nodes"]]
    return sorted((name, f["check"], f["component"]) for name, found in places for f in found if f["status"] == "fail")


def test_all_reduce_joins_the_standard_check(machine, gpus):
    small = {"count": 4, "free_mib": 1}
    fakes = gpus(small)
    check = lambda *more: machine.check("--only", "nvlink.allreduce", *more, level="standard")  # noqa: E731
    assert "NCCL 2.28.7 over P2P at 480 GB/s" in check().finding("nvlink.allreduce", status="pass")["message"]
    floor = machine.profile("expect:\n- {reading: fabric.bus_bandwidth, method: all_reduce/256KiB/node, floor: 460}\n")
    fakes.set(small | {"2.nccl_gbs": 300})
    assert (
        "35% below the floor of profile own (460); measured twice"
        in check(*floor).finding("nvlink.allreduce")["message"]
    )
    fakes.set(small | {"1.nccl_garbles": 1})
    assert check().finding("nvlink.allreduce", status="fail")["cause"] == "corruption"
    fakes.set(small | {"3.ncclAllReduce": 6})
    assert "gpu3: ncclAllReduce: remote process" in check().finding("nvlink.allreduce", status="unknown")["message"]


def test_loopback_names_the_adapter(fleet, machine):
    machine.port("ib2")
    machine.port("ib3")
    fleet.everyone({"ports": 4})
    assert (fleet.check().problems, fleet.contexts()) == ([], [])
    assert [round(r["value"]) for r in fleet.check().readings("ib.loopback")] == [390] * 4
    fleet.everyone({"ports": 4, "1.verbs_gbps": 200})
    assert (
        "49% below the median of 4 comparable ports (390); measured twice"
        in fleet.check().finding("ib.loopback", "ib1")["message"]
    )
    fleet.everyone({"ports": 4, "0.verbs_gbps": 0, "2.verbs_garbles": 1, "3.ibv_reg_mr": 12})
    result = fleet.check()
    assert [result.finding("ib.loopback", f"ib{i}").get("cause") for i in range(4)] == [
        "fault",
        None,
        "corruption",
        "unsupported",
    ]


@pytest.mark.parametrize("choice", ["--only=ib.loopback", "--skip=gpu,nvlink,kernel"])
@pytest.mark.parametrize(
    "holder", [{"pid": os.getpid()}, {"used_mib": 40000}, {"count": 0}], ids=["seen", "unseen", "amd"]
)
def test_loopback_spares_a_node_whose_gpus_are_in_use_though_they_are_not_checked(machine, gpus, holder, choice):
    env = gpus({"count": 1, "ports": 1} | holder).with_verbs
    machine.port("ib0")
    if "count" in holder:
        machine.amd(0, {"mem_info_vram_total": 24 << 30, "mem_info_vram_used": 20 << 30})
    spared = machine.check(choice, level="standard", env=env)
    assert (spared.problems, spared.readings("ib.loopback")) == ([], [])
    assert "its GPUs are in use" in spared.finding("ib.loopback", status="skip")["message"]
    assert len(machine.check(choice, "--force", level="standard", env=env).readings("ib.loopback")) == 1


def test_loopback_uses_the_partition_of_which_the_port_is_a_full_member(fleet, machine):
    for name in ("ib0", "ib1"):
        machine.write(f"sys/class/infiniband/{name}/ports/1/pkeys", {"0": "0x7fff", "1": "0x800b", "2": "0x0000"})
    fleet.everyone({"verbs_pkey_index": 1})
    assert fleet.check().finding("ib.loopback", "ib0")["status"] == "pass"


def test_every_collective_is_checked_and_timed_by_nccl_tests_definitions(fleet):
    result = fleet.bench("all", *SMALL, hosts="n[1-3]")
    assert result.code == 0, result.out
    shares = {
        "all_reduce": 10 / 6,
        "all_gather": 5 / 6,
        "reduce_scatter": 5 / 6,
        "broadcast": 1,
        "alltoall": 5 / 6,
        "sendrecv": 1,
    }
    assert [trial["test"] for trial in result.run["trials"]] == list(shares)
    for trial in result.run["trials"]:
        assert (trial["ranks"], trial["transports"], trial["library"]) == (6, ["IB/GDRDMA"], "NCCL 2.28.7")
        assert [row["size"] for row in trial["results"]] == (
            [960, 2016, 4032] if shares[trial["test"]] < 1 else [1024, 2048, 4096]
        )
        timing = trial["results"][-1]["out_of_place"]
        assert (timing["nwrong"], timing["bus_bw"]) == (0, pytest.approx(48, rel=0.02))
        assert timing["bus_bw"] == pytest.approx(timing["alg_bw"] * shares[trial["test"]])
        assert ("nwrong" in trial["results"][-1]["in_place"]) == (trial["test"] not in ("alltoall", "sendrecv"))

    fleet.set({"1.nccl_garbles": 1}, "n2")
    assert blamed(fleet.bench("all", *SMALL)) == [("", "fabric.data", name) for name in sorted(shares)]


def test_the_table_of_nccl_tests_reads_back_and_so_does_the_history(fleet):
    table = fleet.bench("AllGather", *SMALL, form="nccl-tests").out
    assert "        4096           256     float    none      -1" in table
    (read,) = judge(table).run["trials"]
    assert (read["test"], read["nodes"], read["ranks"], len(read["results"])) == ("all_gather", ["n1", "n2"], 4, 3)
    live = fleet.bench(*SMALL)
    assert muster("runs", "show", "last", "--format", "json").run["trials"] == live.run["trials"]
    assert judge(live.out).run["trials"] == live.run["trials"]


def test_the_profile_gives_the_environment_and_the_floor(fleet, machine):
    profile = machine.profile(
        "nccl_environment: [NCCL_MIN_NCHANNELS=32, NCCL_TOPO_FILE=/absent.xml]\n"
        "expect:\n- {reading: fabric.bus_bandwidth, method: all_reduce/4KiB/network, floor: 30, warn_below: 40}\n"
    )
    for speed, code, verdict in [(48, 0, "pass"), (35, 0, "warn"), (20, 1, "fail")]:
        fleet.set({"nccl_gbs": speed}, "n2")
        result = fleet.bench(*SMALL, *profile)
        assert (result.code, result.run["verdict"]) == (code, verdict)
    assert result.verdicts == {"n1": "unknown", "n2": "unknown"}
    fleet.bench(*SMALL, *profile, "--env", "NCCL_MIN_NCHANNELS=4")
    seen = [line.split()[0] for line in (fleet.folder / "n1.nccl").read_text().splitlines()]
    assert (seen[0], seen[-1]) == ("channels=32,topology=", "channels=4,topology=")
    fleet.bench(*SMALL, *machine.profile("nccl_environment: [NCCL_TOPO_FILE=/absent/ndv5-topo.xml]\n"))
    assert ",topology=/proc/self/fd/" in (fleet.folder / "n1.nccl").read_text().splitlines()[-1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nccl_via": "NET/Socket/0"}, "sockets"),
        ({"nccl_via": "NET/IB/0"}, "no-gpudirect"),
        ({"nccl_via": "NET/IBext_v8/0"}, "no-gpudirect"),
        ({"cluster": 7}, "no-mnnvl"),
    ],
)
def test_a_silent_fall_back_is_a_finding(fleet, settings, cause):
    fleet.everyone(settings)
    assert fleet.bench(*SMALL).finding("fabric.transport")["cause"] == cause


def test_tuning_prints_the_winners(fleet):
    fleet.everyone({"nccl_nvls": 1, "nccl_gain_NVLS": 1.3, "nccl_gain_NVLSTree": 0})
    result = fleet.bench("--tune", "-b", "4K", "-e", "4K", "-n", "1", form="text")
    assert result.code == 0
    assert "NCCL_ALGO=NVLS NCCL_PROTO=Simple" in next(
        line for line in result.out.splitlines() if line.startswith("all_reduce  4KiB")
    )
    assert "did not run with NCCL_ALGO=NVLSTree" in result.out


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"crash": "ncclAllReduce"}, "n2: the nccl traffic crashed"), ({"hang": "cuInit"}, "n2 did not start within")],
)
def test_a_rank_that_crashes_or_never_starts_is_named(fleet, fault, words):
    fleet.set(fault, "n2")
    result = fleet.bench(*SMALL, "--deadline", "4", hosts="n[1-3]")
    assert blamed(result) == [("n2", "fabric.collective", "all_reduce")]
    assert words in result.finding("fabric.collective", status="fail")["message"]


def test_a_node_with_a_broken_gpu_does_not_pass_on_its_others(fleet):
    fleet.set({"count": 2, "ports": 2, "1.recovery": 1}, "n3")
    result = fleet.bench(*SMALL, hosts="n[1-3]")
    assert (result.code, list(result.verdicts.values())) == (3, ["pass", "pass", "unknown"])


def test_a_node_that_cannot_take_part_is_left_out(fleet, tmp_path):
    (tmp_path / "ssh" / "n1").write_text("exit 255\n")
    fleet.set({"used_mib": 40000}, "n3")
    result = fleet.bench(*SMALL, hosts="n[1-4]")
    assert (result.code, list(result.verdicts.values())) == (3, ["unknown", "pass", "unknown", "pass"])
    assert result.run["trials"][0]["nodes"] == ["n2", "n4"]


@pytest.mark.parametrize(("via", "key", "usual"), [("nccl", "nccl_gbs", 48), ("verbs", "verbs_gbps", 390)])
def test_a_slow_node_is_told_from_a_slow_port(fleet, via, key, usual):
    fleet.set({key: usual * 0.85}, "n3")
    fleet.set({f"1.{key}": usual / 2}, "n6")
    result = fleet.search("--via", via, hosts="n[1-9]")
    assert blamed(result) == [("n3", "fabric.node", ""), ("n6", "fabric.node", "ib1")]
    assert (result.code, result.run["good_list"]) == (1, "n[1-2,4-5,7-9]")


def test_a_rank_that_hangs_is_evidence_and_the_round_goes_on(fleet):
    fleet.set({"hang": "ncclAllReduce"}, "n2")
    result = fleet.search("--deadline", "4", hosts="n[1-4]")
    assert blamed(result) == [("n2", "fabric.node", "")]
    assert "it hung" in result.finding("fabric.node", status="fail")["message"]
    assert result.run["good_list"] == "n[1,3-4]"


def test_a_dead_port_and_wrong_data(fleet):
    fleet.set({"0.verbs_down": 1}, "n1")
    result = fleet.search("--via", "verbs", hosts="n[1-4]")
    assert blamed(result) == [("n1", "fabric.node", "ib0")]
    assert "n1: the port is not active" in result.finding("fabric.node", "ib0")["message"]
    fleet.set({"0.verbs_garbles": 1}, "n1")
    result = fleet.search("--via", "verbs", hosts="n[1-4]")
    assert (blamed(result), result.run["good_list"]) == ([("n1", "fabric.node", "")], "n[2-4]")
    assert "1 value arrived wrong" in result.finding("fabric.node", status="fail")["message"]


def test_an_nvlink_domain(fleet):
    for node in range(1, 9):
        fleet.set({"cluster": 1 + node // 5, "nccl_mnnvl_gbs": 700 if node < 5 else 400}, f"n{node}")
    result = fleet.search()
    assert [check for _, check, _ in blamed(result)] == ["fabric.domain"]
    assert ({trial["test"] for trial in result.run["trials"]}, result.run["good_list"]) == (
        {"nvlink", "nccl"},
        "n[1-4]",
    )


def test_small_mixed_and_uniformly_slow_fleets(fleet):
    alone = fleet.search(hosts="n1")
    assert (alone.code, alone.finding("fabric.traffic")["message"]) == (
        3,
        "a fabric takes two nodes, and it has no partner",
    )
    assert fleet.search(hosts="n[1-2]").code == 0
    for node in ("n4", "n5"):
        fleet.set({"model": "Older", "nccl_gbs": 30}, node)
    fleet.set({"model": "Odd"}, "n6")
    assert list(fleet.search(hosts="n[1-6]").verdicts.values()) == ["pass"] * 5 + ["unknown"]
    fleet.everyone({"nccl_gbs": 10})
    for hosts, words in [("n[1-2]", "cannot be told which"), ("n[1-3]", "slow everywhere")]:
        result = fleet.search(hosts=hosts)
        assert (blamed(result), result.run["good_nodes"]) == ([("", "fabric.speed", "")], [])
        assert words in result.finding("fabric.speed")["message"]


def test_without_nccl_verbs_is_used_and_the_report_says_so(fleet):
    text = fleet.search("--library", "/absent/libnccl.so.2", hosts="n[1-2]", form="text").out
    assert "via verbs" in text
    assert "nccl could not be used, so verbs was: NCCL was not found" in text
    assert fleet.search("--library", "/absent/libnccl.so.2", "--via", "nccl", hosts="n[1-2]").code == 3


def test_ctrl_c_stops_every_rank(fleet):
    fleet.everyone({"hang": "ncclAllReduce"})
    process = fleet.start("fabric", "--size", "16K", hosts="n[1-2]")
    wait_until((fleet.folder / "n2.nccl").exists)
    process.send_signal(signal.SIGINT)
    result = finish(process, timeout=20)
    assert (result.code, result.run["good_nodes"]) == (3, [])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["bench", "collective", "allreduse"], "did you mean 'all_reduce'"),
        (["bench", "collective", "-b", "2G", "-e", "1G"], "-b 2 GiB is more than -e 1 GiB"),
        (["bench", "collective", "-e", "1GX"], "-e takes a size"),
        (["bench", "collective", "--env", "NCCL_ALGO"], "NAME=VALUE"),
        (["fabric", "--via", "rdma"], "--via cannot be 'rdma'"),
        (["fabric", "--topology", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_usage(words, complaint):
    result = muster(*words)
    assert result.code == 2, result.err
    assert complaint in result.err, result.err


def test_bench_gpu_lists_every_nodes_figures(fleet, machine):
    result = finish(fleet.start("bench", "gpu", "--only", "gpu.gemm", hosts="n[1-2]"))
    assert (result.run["command"], len(result.readings("gpu.gemm.bf16"))) == ("bench gpu", 4)
    assert muster("runs", "show", "last").out.count("750 TFLOP/s") == 4
