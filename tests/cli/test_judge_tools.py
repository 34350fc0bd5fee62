"""muster judge on the tables and logs that people paste. The sound samples are the fuzzer's seeds."""

import json
import random

import pytest
from harness import REPOSITORY, judge, muster
from test_collective_logs import log as nccl_log
from test_judge import IBSTAT, SAVINGS
from test_whole_files import SOUND_DMESG, SOUND_SMI


def seed(name, *changes):
    """A sound sample, in which each (old, new) replaces the last `old`."""
    text = (REPOSITORY / "tests/fuzz/seeds" / name).read_text()
    for old, new in changes:
        start, found, end = text.rpartition(old)
        assert found, old
        text = start + new + end
    return text


def dcgm_rows(*rows):
    return "".join(f"| {name:26}| {text:47}|\n" for name, text in rows)


BRIEF = [("unknown", "host.file", "")]
TABLE, QUERY, MATRIX = "smi-table/driver-560", "smi-csv/query", "smi-topology/four-gpus"
BURN, COPIES, WRITES = "gpu-burn/two-gpus", "nvbandwidth/text", "perftest/write-bw"
LINKS = "iblinkinfo/one-leaf"
SOUND = {
    TABLE: BRIEF,
    "smi-table/driver-418": BRIEF,
    "amd-smi-table/default": BRIEF,
    "amd-smi-table/monitor": BRIEF,
    "rocm-smi-text/concise": BRIEF,
} | {
    name: []
    for name in [
        *(QUERY, MATRIX, BURN, COPIES, WRITES, LINKS, "nvbandwidth/json", "perftest/read-lat"),
        *("dcgm-table/version-3", "dcgm-table/version-4", "ibv-devinfo/verbose", "mlxlink/text", "mlxlink/json"),
        *("amd-smi-text/metric", "rocm-smi-text/all"),
    ]
}
LAST_RESULT = " 1048576    5000             391.10             390.50 \t\t   0.046551\n"
FAULTY = {
    "table": (seed(TABLE, ("34C    P0", "ERR!  ERR!")), ("fail", "gpu.tools", "gpu1")),
    "query": (seed(QUERY, ("0x0000000000000004", "0x0000000000000088")), ("fail", "gpu.throttle", "gpu1")),
    "matrix": (seed(MATRIX, ("NV6\tNV6\tNV6\t X ", "NV5\tNV5\tNV5\t X ")), ("fail", "nvlink.topology", "gpu3")),
    "dcgm": (seed("dcgm-table/version-3", ("Pass - GPUs: 0, 1", "Fail - GPU: 1")), ("fail", "gpu.dcgm", "gpu1")),
    "burn": (seed(BURN, ("0 - 0 ", "0 - 7  (WARNING!)"), ("OK", "FAULTY")), ("fail", "gpu.tools", "gpu1")),
    "copies": (seed(COPIES, ("131.20", " 24.00")), ("fail", "nvlink.bandwidth", "gpu1")),
    "writes": (seed(WRITES, (LAST_RESULT, " Failed status 12: wr_id 0\n")), ("fail", "ib.perftest", "mlx5_1")),
    "devinfo": (seed("ibv-devinfo/verbose", ("4X (2)", "1X (1)")), ("fail", "ib.ports", "mlx5_2")),
    "mlxlink": (seed("mlxlink/text", ("15E-255", "3E-10")), ("fail", "ib.link", "mlx5_2")),
    "links": (seed(LINKS).replace("13    1[  ] ==( 4X", "13    1[  ] ==( 1X"), ("fail", "fabric.link", "n3 mlx5_0")),
    "amd-smi": (
        seed("amd-smi-text/metric", ("UNCORRECTABLE_COUNT: 0", "UNCORRECTABLE_COUNT: 1")),
        ("fail", "gpu.ecc", "gpu1"),
    ),
    "amd table": (seed("amd-smi-table/default", ("°C   0 ", "°C   2 ")), ("fail", "gpu.ecc", "gpu0")),
    "rocm-smi": (seed("rocm-smi-text/all", ("reserved", "pending")), ("fail", "gpu.remap", "gpu0")),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_report_passes_unless_it_says_too_little(name):
    result = judge(seed(name))
    assert (result.code, result.problems) == (3 if SOUND[name] else 0, SOUND[name])
    assert "not understood" not in result.out


@pytest.mark.parametrize("kind", FAULTY)
def test_a_faulty_report_as_people_save_it(kind):
    text, problem = FAULTY[kind]
    savings = SAVINGS | {
        "indented": lambda text: "".join(f"    {line}\n" for line in text.splitlines()).encode(),
        "tabs as spaces": lambda text: text.expandtabs().encode(),
        "quoted": lambda text: "".join(f"> {line}\n" for line in text.splitlines()).encode(),
        "fenced in a chat": lambda text: f"```{text.rstrip()}```\n".encode(),
        "pdsh": lambda text: "".join(f"gpu07: {line}\n" for line in text.splitlines()).encode(),
    }
    for name, save in savings.items():
        result = judge(save(text))
        assert (result.code, result.problems) == (1, [problem]), name


def test_all_the_reports_of_one_file_are_judged_in_any_order():
    kinds = ["table", "matrix", "dcgm", "burn", "copies", "writes", "mlxlink", "links"]
    generator = random.Random(1)
    for _ in range(8):
        generator.shuffle(kinds)
        assert judge("".join(FAULTY[kind][0] for kind in kinds)).problems == sorted(FAULTY[kind][1] for kind in kinds)


@pytest.mark.parametrize(
    ("name", "last_words"),
    [
        (MATRIX, "X \tSYS\tPXB"),
        (BURN, "GPU 1: O"),
        ("dcgm-table/version-4", "Pass"),
        ("mlxlink/text", "Recommendation"),
    ],
)
def test_a_report_that_is_cut_does_not_pass(name, last_words):
    text = seed(name)
    for length in random.Random(name).sample(range(text.rindex(last_words)), 15):
        assert judge(text[:length]).code in (2, 3), text[:length]


def matrix(gpus, cell, last_columns="\tCPU Affinity"):
    rows = [f"GPU{row}\t" + "\t".join("X" if row == at else cell for at in range(gpus)) for row in range(gpus)]
    return "".join(f"\tGPU{at}" for at in range(gpus)) + last_columns + "\n" + "\n".join(rows) + "\n"


def up_to(name, words):
    return seed(name).rpartition(words)[0]


def test_nvbandwidths_json_gives_the_model_without_the_address_or_the_host():
    assert {reading["value"] for reading in judge(seed("nvbandwidth/json")).readings("gpu.model")} == {"NVIDIA L40S"}


PEER_WRITES = seed(COPIES)[seed(COPIES).index("Running device_to_device") :].replace("_read_", "_write_")
NO_ROOM = "Couldn't init a GPU test: Error in C alloc (gpu_burn-drv.cpp:1): out of memory\n"
PERSISTENCE = dcgm_rows(("Warning: GPU1", "Persistence mode for GPU 1 is disabled. Enabl"), ("", "e it as root."))
CASES = {
    "errors in the table": (seed(TABLE, ("    0 |", "    2 |")), [("fail", "gpu.ecc", "gpu1")]),
    "an error that a later table lacks": (FAULTY["table"][0] + seed(TABLE), [FAULTY["table"][1]]),
    "a table beside the full report": (seed(TABLE) + SOUND_SMI, []),
    "a table beside a log": (seed(TABLE) + SOUND_DMESG, []),
    "a table above a benchmark": (seed(TABLE) + nccl_log(bus=450), []),
    "a query of one fact": ("index, gpu_recovery_action\n0, None\n", BRIEF),
    "a query without a header": (
        "$ nvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader\n0, 30\n1, [GPU requires reset]\n",
        [("fail", "gpu.recovery", "gpu1")],
    ),
    "remapped rows, from a spreadsheet": (
        '"gpu_bus_id";"remapped_rows.failure"\n"00000000:07:00.0";"1"\n',
        [("fail", "gpu.remap", "0000:07:00.0")],
    ),
    "a fault that a later sample lacks": (FAULTY["query"][0] + seed(QUERY).partition("\n")[2], [FAULTY["query"][1]]),
    "a matrix without NVLinks": (seed(MATRIX).replace("NV6", "PIX"), BRIEF),
    "four GPUs of a cube mesh": (
        "\tGPU0\tGPU1\tGPU2\nGPU0\t X \tNV1\tNV1\nGPU1\tNV1\t X \tNV2\nGPU2\tNV1\tNV2\t X \n",
        [],
    ),
    "a card without a bridge": (
        "\tGPU0\tGPU1\tGPU2\nGPU0\t X \tNV4\tSYS\nGPU1\tNV4\t X \tSYS\nGPU2\tSYS\tSYS\t X \n",
        [("warn", "nvlink.topology", "gpu2")],
    ),
    "a setting that DCGM fails": (
        seed(
            "dcgm-table/version-4",
            ("diagnostic                | Pass", "diagnostic                | Fail"),
            (dcgm_rows(("", "GPU1: Pass")), dcgm_rows(("", "GPU1: Fail")) + PERSISTENCE.replace("Enabl", "Run n")),
        ).replace("| e it", "|  it "),
        [("warn", "gpu.dcgm", "gpu1")],
    ),
    "DCGM could not run": ("Error: Unable to complete diagnostic for group 1.\n", [("unknown", "gpu.dcgm", "")]),
    "a death that gpu-burn calls OK": (
        seed(BURN, ("2170 (41150", "-1 (41150"), ("0 - 0 ", "0 - 0  (DIED!)")),
        [("fail", "gpu.stress", "gpu1")],
    ),
    "a GPU that was busy": (
        NO_ROOM + "100.0%  proc'd: 9 (90 Gflop/s) - -1 (0 Gflop/s)   errors: 0 - 0  (DIED!)  temps: 61 C - 34 C\n"
        "Tested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n",
        [("unknown", "gpu.tools", "gpu1")],
    ),
    "a slow burn": (seed(BURN, ("41210", "20000"), ("41150", "20000")), [("fail", "gpu.tools", "gpu1")]),
    "a hot burn": (seed(BURN, ("73 C", "97 C")), [("unknown", "gpu.temperature", "gpu1")]),
    "a hot GPU whose limit is not given": (
        "index, temperature.gpu, pcie.link.width.current, gpu_recovery_action\n0, 87, 16, None\n1, 97, 16, None\n",
        [("unknown", "gpu.temperature", "gpu1")],
    ),
    "DCGM's engine is down, beside a sound report": (
        SOUND_SMI + "Error: unable to establish a connection to the specified host: localhost\n",
        [("unknown", "host.file", "")],
    ),
    "unlike GPUs": (seed(BURN, ("41210", "9000"), ("41150", "9000"), ("L40S", "T4")), []),
    "a slow copy from the host": (seed(COPIES, ("54.90", "13.00")), [("fail", "gpu.bandwidth", "gpu2")]),
    "a wrong pattern": (
        seed(COPIES) + "Running device_local_copy.\n Invalid value when checking the pattern at 0x7f00\n",
        [("fail", "gpu.tools", "")],
    ),
    "nvbandwidth stopped": (seed(COPIES) + "Running device_local_copy.\n", [("unknown", "gpu.tools", "")]),
    "writes far below the port's rate": (
        IBSTAT.replace("100", "400") + seed(WRITES, ("390.50", "95.00")),
        [("fail", "ib.perftest", "mlx5_1")],
    ),
    "no server": (
        "Couldn't connect to 192.0.2.1:18515\nUnable to open file descriptor for socket connection\n",
        [("unknown", "ib.perftest", "adapter")],
    ),
    "no subnet manager": (seed("ibv-devinfo/verbose", ("ACTIVE (4)", "INIT (2)")), [("fail", "ib.ports", "mlx5_2")]),
    "a port that polls": (seed("mlxlink/json", ("Active", "Polling")), [("fail", "ib.link", "port")]),
    "an unused port beside an active one": (
        seed("mlxlink/text")
        + seed("mlxlink/text", ("mlx5_2", "mlx5_3"), ("Active", "Polling"), (": 0\nGroup", ": 1024\nGroup")),
        [("warn", "ib.link", "mlx5_3")],
    ),
    "a path that could not copy": (seed(COPIES, ("131.20", "   N/A")), [("unknown", "nvlink.bandwidth", "gpu1")]),
    "an error in place of a recovery action": ("index, gpu_recovery_action\n0.0, [Function Not Found]\n", BRIEF),
    "a port at SDR": (seed("mlxlink/text", ("IB-NDR", "IB-SDR")), [("fail", "ib.link", "mlx5_2")]),
    "a link that was never configured": (seed(LINKS, ("Active/", "Initialize/")), [("fail", "ib.link", "mlx5_0")]),
    "links that could be wider": (
        seed(LINKS, ('"n3 mlx5_0" ( )', '"n3 mlx5_0" (Could be 12X )')).replace("4X", "2X"),
        [("fail", "ib.link", "mlx5_0")],
    ),
    "a pending page": (
        seed("amd-smi-text/metric")
        + "GPU: 1\n    RETIRED: No bad pages found.\n    PENDING:\n        PAGE_ADDRESS: 7\n",
        [("fail", "gpu.remap", "gpu1")],
    ),
    "rows that were left out": (seed(QUERY).replace("A]\n", "A]\n...\n", 1), [("unknown", "host.file", "")]),
    "a fault below rows that were left out": (
        FAULTY["query"][0].replace("A]\n", "A]\n[snip]\n", 1),
        [FAULTY["query"][1], ("unknown", "host.file", "")],
    ),
    "a matrix of seven GPUs": (matrix(7, "NV18"), [("unknown", "gpu.count", "")]),
    "a matrix beside that of peer access": (matrix(8, "NV18") + matrix(8, "OK", ""), []),
    "a row of DCGM without its border": (
        seed("dcgm-table/version-3", (f"{'Pass - GPUs: 0, 1':47}|", "Fail - GPU: 1")),
        [FAULTY["dcgm"][1]],
    ),
    "a warning of dcgmi health": (
        seed("dcgm-table/version-3") + "$ dcgmi health -c\n" + dcgm_rows(("Overall Health", "Warning")),
        [("unknown", "host.file", "")],
    ),
    "a hang that gpu-burn calls OK": (
        seed(BURN, ("1085 (41210", "155 (41210"), ("2170 (41150", "155 (41210"), ("0 (0 G", "155 (41210 G")),
        [("fail", "gpu.stress", "gpu1")],
    ),
    "a burn that did no work": (
        up_to(BURN, "11.7%") + "Tested 1 GPUs:\n\tGPU 0: OK\n",
        [("unknown", "gpu.tools", "gpu0")],
    ),
    "a second burn that stops": (seed(BURN) + up_to(BURN, "11.7%"), [("unknown", "gpu.tools", "")]),
    "two whole burns": (seed(BURN) * 2, []),
    "an error as the burn ends": (
        seed(BURN, ("Killing", "Failure during compute: CUDA_ERROR_UNKNOWN\nKilling")),
        [("unknown", "gpu.tools", "")],
    ),
    "a test of nvbandwidth without a result": (
        seed(COPIES, ("Running", "Running device_local_copy.\nRunning")),
        [("unknown", "gpu.tools", "")],
    ),
    "a path that is slow only for writes": (
        seed(COPIES) + PEER_WRITES.replace("131.20", " 24.00"),
        [("fail", "nvlink.bandwidth", "gpu2")],
    ),
    "a sweep of sizes that stops": (up_to(WRITES, LAST_RESULT) + LAST_RESULT, [("unknown", "ib.perftest", "mlx5_1")]),
    "writes that come to a halt": (
        seed(WRITES, (LAST_RESULT, LAST_RESULT + " 1048576  0  0.00  0.00  0.000000\n")),
        [FAULTY["writes"][1]],
    ),
    "an adapter that does not open": (
        seed("ibv-devinfo/verbose") + "Failed to open device\n",
        [("unknown", "ib.ports", "")],
    ),
    "a port that mlxlink cannot open": (
        seed("mlxlink/text") + '-E- Failed to open device: "mlx5_3"\n',
        [("unknown", "ib.link", "")],
    ),
    "counters that are cut": (up_to("mlxlink/text", "Symbol BER"), [("unknown", "ib.link", "mlx5_2")]),
    "amd-smi cut before the errors": (up_to("amd-smi-text/metric", "    ECC:"), [("unknown", "gpu.driver", "")]),
    "rocm-smi cut before the errors": (up_to("rocm-smi-text/all", "GPU[0]"), [("unknown", "gpu.driver", "")]),
    "a card that does not answer": (
        "GPU  Temp  AvgPwr  SCLK  MCLK  Fan  Perf  PwrCap  VRAM%  GPU%\n"
        "0  N/A  N/A  None  None  0%  unknown  N/A  0%  0%\n",
        [("unknown", "gpu.driver", "gpu0"), *BRIEF],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_a_report_shows(case):
    text, problems = CASES[case]
    assert judge(text).problems == problems


def test_a_brief_report_says_what_to_save_instead():
    assert "says too little" in muster("judge", "-", stdin=seed(TABLE) + SOUND_DMESG).out
    assert "nvidia-smi -q" in judge(seed(TABLE)).finding("host.file")["message"]
    assert "says too little" not in judge(seed(TABLE) + SOUND_SMI).out


def test_a_list_of_processes_is_no_list_of_gpus():
    assert judge("gpu_bus_id, pid, process_name\n00000000:07:00.0, 41, python\n").code == 2


def test_the_matrix_gives_each_gpus_adapters():
    near = [(r["component"], r["value"]) for r in judge(seed(MATRIX)).readings("gpu.adapters") if r["peer"] == "PXB"]
    assert near == [("gpu0", "mlx5_0"), ("gpu1", "mlx5_0"), ("gpu2", "mlx5_1"), ("gpu3", "mlx5_1")]


def test_perftests_megabytes_are_mebibytes():
    text = seed(WRITES, ("390.50", "10000.0")).replace("Gb/sec", "MB/sec")
    assert judge(text).readings("ib.perftest.rate")[0]["value"] == pytest.approx(83.886, abs=0.001)


def test_a_profile_holds_these_reports_to_its_figures():
    slow = seed(COPIES, ("55.10     55.20     54.90     55.30", "30.00     30.00     30.00     30.00"))
    assert judge(slow).code == 0
    assert ("fail", "gpu.bandwidth", "gpu0") in judge(slow, "--profile", "nd-h100-v5").problems
    one_port = "".join(line for line in seed("ibv-devinfo/verbose").splitlines(True) if "active_" not in line)
    assert judge(one_port).code == 0
    assert ("unknown", "ib.ports", "mlx5_0") in judge(one_port, "--profile", "nd-h100-v5").problems


def test_iblinkinfo_gives_a_topology():
    result = muster("topology", "--from=-", "--emit=json", stdin=seed(LINKS))
    assert (result.code, [host["name"] for host in result.run["hosts"]]) == (0, ["n1", "n2", "n3"])
    assert muster("topology", "--from=-", stdin=seed(LINKS, ("Active/", "Armed/"))).code == 3
    assert muster("topology", "--from=-", stdin=seed(LINKS)[:-140]).code == 2


def test_a_saved_run_is_read_however_its_text_falls_into_blocks():
    """Over a few megabytes, in one line, with brackets and escapes in its strings and its nodes first."""
    generator = random.Random(1)
    texts = ["".join(generator.choices('\\"{}[]', k=1500)) for _ in range(1500)]
    nodes = [{"name": f"n{at}", "readings": [{"name": "host.kernel", "value": text}]} for at, text in enumerate(texts)]
    result = judge(json.dumps({"findings": [], "format": 1, "nodes": nodes, "verdict": "pass"}))
    assert [reading["value"] for reading in result.readings("host.kernel")] == texts


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ('[{"name": "a"}, {"name": }]', "node 2 "),
        ('[{"name": "a"}, 7]', "list of nodes"),
        ('[{"name": "a"', "truncated"),
    ],
)
def test_a_damaged_saved_run(nodes, words):
    result = judge(f'{{"format": 1, "verdict": "pass", "nodes": {nodes}' + "}" * nodes.endswith("]"))
    assert result.code == 2
    assert words in result.err
