"""NHC files. The stock checks run on this machine's own processes, files and file systems."""

import os
import pwd
import subprocess
from pathlib import Path

import pytest
from harness import capture, muster, processes_with, shell_script, wait_until

UNSUPPORTED = ("host.nhc", "unknown")
USER = pwd.getpwuid(os.getuid()).pw_name


def check_here(*lines):
    Path("nhc.conf").write_text("".join(f"* || {line}\n" for line in lines))
    return muster("check", "--level", "quick", "--only", "host.nhc", "--nhc", "nhc.conf", "--format", "json")


def statuses(result, lines):
    found = {f["component"]: f["status"] for f in result.findings if f["check"] == "host.nhc"}
    return {line: found.get(f"line {number}") for number, line in enumerate(lines, 1)}


def assert_statuses(expected):
    result = check_here(*expected)
    assert statuses(result, expected) == expected
    return result


@pytest.fixture
def daemon(tmp_path):
    """A process whose name no other test's has, and whose arguments hold a secret."""
    name = f"food{os.getpid()}"
    with subprocess.Popen(
        [f"/usr/sbin/{name}", "-s", "--", "hunter2"], executable="/bin/sh", stdin=subprocess.PIPE
    ) as process:
        wait_until(lambda: name in Path(f"/proc/{process.pid}/cmdline").read_text())
        yield name
        assert process.poll() is None


def test_processes(daemon):
    result = assert_statuses(
        {
            f"check_ps_service -u {USER} -S {daemon}": "pass",
            f"check_ps_service -u {os.getuid()} -d {daemon} other": "pass",
            f"check_ps_service -u '!{USER}' {daemon}": "fail",
            f"check_ps_service {daemon[:-1]}": "fail",
            f"check_ps_service -f -m '/{daemon} -s/' it": "pass",
            f"check_ps_service -m '/{daemon} -s/' it": "fail",
            "check_ps_service -0r absentd": "warn",
            "check_ps_service -e 'touch acted' absentd": "fail",
            f"check_ps_service -k {daemon}": "fail",
            "check_ps_service -s absentd": "pass",
            f"check_ps_daemon {daemon[:-1]} {USER}": "pass",
            f"check_ps_daemon {daemon} {USER} -x": "fail",
            f"check_ps_blacklist {daemon}": "fail",
            f"check_ps_blacklist {daemon} '!{USER}'": "pass",
            f"check_ps_mem -A -k -m '*{daemon}' 1MB": "fail",
            f"check_ps_physmem -A -m '*{daemon}' 1GB": "pass",
            f"check_ps_physmem -A -m '*{daemon}' 1kB": "fail",
            f"check_ps_time -A -m '*{daemon}' 1m30s": "pass",
            f"check_ps_cpu -A -m '*{daemon}' 0%": "fail",
            # The file's own commands are no daemons.
            "check_cmd_status sleep 0.3141": "pass",
            "check_ps_daemon 'sleep 0.3141'": "fail",
        }
    )
    assert "hunter2" not in result.out
    assert not Path("acted").exists()
    assert result.finding("host.nhc", "line 9")["message"].endswith("(muster never carries out -k)")


def test_files_and_file_systems(tmp_path):
    (file := tmp_path / "a file").write_text("  root:x:0\npassword hunter2\n")
    file.chmod(0o640)
    result = assert_statuses(
        {
            f"export FILE='{file}' WORDS='-f -s'": None,
            'check_file_test $WORDS -r "$FILE"': "pass",
            'check_file_test -d "${FILE}"': "fail",
            'check_file_test -! -f -d "$FILE"': "pass",
            "check_file_test -! -c /dev/null": "fail",
            f'check_file_stat -m 0640 -M 0600 -U {USER} -n 3600 "$FILE"': "pass",
            'check_file_stat -m 640 "$FILE"': "fail",
            'check_file_stat -o 3600 "$FILE"': "fail",
            "check_file_stat -t 1 -T 3 /dev/null": "pass",
            "check_file_stat -u 0 /absent": "fail",
            """check_file_contents "$FILE" '/^root:/' 'pass*' '!/nobody/'  # A comment.""": "pass",
            """check_file_contents "$FILE" '!/^pass/'""": "fail",
            'check_file_contents "$FILE" root': "fail",
            """check_file_contents "$FILE" '/(/'""": "unknown",
            "check_file_contents /absent '*'": "fail",
            "check_fs_mount_rw -t proc -f /proc": "pass",
            "check_fs_mount /proc '*' nfs": "fail",
            "check_fs_mount -o '/(^|,)ro(,|$)/' -f /proc": "fail",
            f"check_fs_mount -r -f {tmp_path}/absent": "fail",
            "check_fs_size / 1MB 1EB": "pass",
            "check_fs_size / '' 1MB": "fail",
            "check_fs_free / 1kB": "pass",
            "check_fs_free / 100%": "fail",
            "check_fs_used / 1MB": "fail",
            "check_fs_used / 101%": "pass",
            "check_fs_ifree /dev/shm 1": "pass",
            "check_fs_inodes /dev/shm 1 2": "fail",
            "check_fs_iused /dev/shm 1": "fail",
            "check_fs_free /proc 3%": "skip",
            f"check_fs_free {tmp_path} 100%": "skip",
        }
    )
    assert "hunter2" not in result.out
    assert not (tmp_path / "absent").exists()


def test_commands_get_a_deadline_and_no_shell_and_their_output_stays_on_the_node(tmp_path):
    shell_script(tmp_path / "bin/tell", 'echo "state: $STATE hunter2"; echo hunter2 >&2; exit $1')
    result = assert_statuses(
        {
            f'export PATH="{tmp_path}/bin:$PATH" STATE=up MARK={tmp_path}/mark': None,
            "check_cmd_output -m '/^state: up/' -m '!/down/' tell 0": "pass",
            "check_cmd_output -m '!*up*' -e 'tell 0'": "fail",
            "check_cmd_output -m /down/ tell 0": "fail",
            "check_cmd_status tell 3 hunter2": "fail",
            "check_cmd_status -r 3 tell 3": "pass",
            "check_cmd_status absent": "fail",
            "check_cmd_status -t 1 sh -c 'sleep 500 & sleep 500'": "fail",
            "check_cmd_output -m '/touch acted/' echo '$(touch acted); `touch acted`'": "pass",
            "check_cmd_status echo $(touch acted)": "unknown",
            "check_cmd_status true hunter2; touch acted": "unknown",
            "check_cmd_status test -z $UNSET": "unknown",
        }
    )
    assert "hunter2" not in result.out
    assert not Path("acted").exists()
    wait_until(lambda: not processes_with(f"MARK={tmp_path}/mark"))


def test_judge_runs_no_command(machine):
    Path("nhc.conf").write_text("* || check_cmd_status touch acted\n")
    result = muster("judge", machine.root / "dev/kmsg", "--nhc", "nhc.conf", "--format", "json")
    assert result.finding("host.nhc")["status"] == "skip"
    assert not Path("acted").exists()


def test_load_memory_and_strays(machine):
    cpus = "".join(f"processor : {i}\nphysical id : {i // 4}\ncpu cores : 2\n\n" for i in range(8))
    memory = "MemTotal: 4096 kB\nMemFree: 100 kB\nCached: 924 kB\nSwapCached: 9 kB\nSwapTotal: 1000 kB\nSwapFree: 1 kB"
    machine.write("proc", {"loadavg": "8.50 3.99 1.00 2/300 77", "cpuinfo": cpus, "meminfo": memory})
    processes = {1: (0, 0, "init"), 5: (1, 0, "slurmstepd: [7.0]"), 6: (5, 61001, "train"), 7: (1, 61001, "left")}
    for pid, (parent, uid, command) in (processes | {8: (1, 61002, "miner")}).items():
        stat = f"{pid} ({command}) S {parent}" + " 0" * 30
        machine.write(f"proc/{pid}", {"stat": stat, "status": f"Name: x\nUid: {uid} {uid}", "cmdline": command})
    expected = {
        "check_ps_loadavg 9 4 2": "pass",
        "check_loadavg '' 3": "fail",
        "check_ps_loadavg $((2*HW_CORES))": "fail",
        "check_ps_loadavg $((HW_THREADS * 2))": "pass",
        "check_hw_physmem_free 1MB": "pass",
        "check_hw_mem_free 1026": "fail",
        "check_hw_swap_free 2kB": "fail",
        "check_hw_swap 1m 1m 3%": "pass",
        "check_hw_swap 1m 1m": "fail",
        "check_hw_mem 1 4MB": "fail",
        "check_ps_userproc_lineage -n 61002": "fail",
        "check_ps_userproc_lineage log kill": "warn",
        "check_ps_userproc_lineage -c left -u 61002": "pass",
        "check_ps_unauth_users": "warn",
        "check_ps_unauth_users -p 8": "pass",
    }
    Path("nhc.conf").write_text("".join(f"* || {line}\n" for line in expected))
    assert statuses(machine.check("--nhc", "nhc.conf"), expected) == expected


def test_a_line_that_is_not_supported_is_no_pass():
    assert check_here("check_file_test -d /", "check_of_our_own").code == 3


def test_each_mistake_is_named_with_its_line():
    mistakes = {
        "check_fs_free / lots": "a size such as 2GB, or a percentage, not 'lots'",
        "check_ps_service -Z sshd": "has no option -Z",
        "check_ps_service -u": "needs a value after -u",
        "check_cmd_status -t 9999 true": "a timeout from 1 to 120 seconds",
        "check_file_test /tmp": "needs a test",
        "check_file_contents /etc/passwd 'root": "a quote is not closed",
    }
    result = check_here(*mistakes)
    assert result.code == 2
    for number, (line, advice) in enumerate(zip(result.err.splitlines(), mistakes.values(), strict=True), 1):
        assert f"nhc.conf:{number}: " in line
        assert advice in line


def test_an_nhc_file(machine, gpus, tmp_path):
    gpus({"count": 2})
    machine.port("mlx5_ib0", rate=200)
    machine.write("sys/class/net/lo", {"operstate": "unknown"})
    lines = [
        "* || check_hw_cpuinfo 2 96 96",
        "* || check_hw_physmem 2915071MB 2915071MB 5%  # too much",
        "* || check_hw_ib 400 mlx5_ib0:1",
        "* || check_hw_ib 400 mlx5_ib1:1",
        "* || check_hw_eth lo",
        "/./ || check_hw_eth docker0",
        "!{other[1-3]} || check_gpu_count 2",
        "other* || check_gpu_count 8",
        "* || touch pwned",
    ]
    (tmp_path / "nhc.conf").write_text("\r\n".join(lines))
    result = machine.check("--nhc", "nhc.conf")
    expected = [("host.memory", ""), ("ib.ports", "mlx5_ib0"), ("ib.ports", "mlx5_ib1:1"), ("net.links", "docker0")]
    assert result.problems == [*(("fail", *problem) for problem in expected), ("unknown", "host.nhc", "line 9")]
    assert result.finding("host.nhc", "line 9")["message"].startswith("muster does not support touch;")
    assert not (tmp_path / "pwned").exists()
    (tmp_path / "nhc.conf").write_text("* || check_gpu_count\ncheck_hw_eth lo\n")
    assert [line.split(":")[2] for line in machine.check("--nhc", "nhc.conf").err.splitlines()] == ["1", "2"]


def test_azures_nhc_files(machine):
    for file in capture("azure-nhc").iterdir():
        assert machine.check("--nhc", file).code == 1, file
    result = machine.check("--nhc", capture("azure-nhc/nd96isr_h100_v5.conf"))
    unsupported = [f["message"].split()[4] for f in result.findings if (f["check"], f["status"]) == UNSUPPORTED]
    assert unsupported == ["check_hw_topology;"]
