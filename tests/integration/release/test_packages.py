"""What `make dist` makes."""

import json
import re
import shutil
import subprocess

import pytest
from corpora import megatron_documents, peer, tokenize
from harness import BUILD, helps

DIST = BUILD / "dist"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def unpacked(folder, architecture):
    (tarball,) = DIST.glob(f"muster-*-{architecture}.tar.gz")
    (folder := folder / "moved here").mkdir()
    output("tar", "-xzf", tarball, "-C", folder, "--strip-components=1")
    return folder


@pytest.mark.parametrize(("architecture", "emulator"), [("x86_64", "qemu-x86_64"), ("aarch64", "qemu-aarch64")])
def test_a_tarball_runs_on_glibc_2_28(tmp_path, architecture, emulator):
    folder = unpacked(tmp_path, architecture)
    programs = [path for path in (folder / "lib/muster").rglob("*") if path.is_file()]
    assert {"muster", "muster-probe-x86_64", "muster-probe-aarch64"} <= {path.name for path in programs}
    assert {"py-spy-x86_64", "py-spy-aarch64"} <= {path.name for path in programs}
    assert (folder / "share/muster/licences/py-spy").exists()
    assert (folder / "share/muster/licences/arrow/NOTICE.txt").exists()
    elf = output("readelf", "-dV", *programs)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", elf)) <= 28
    assert not re.findall(r"r(?:un)?path: \[[^$]", elf)

    # AlmaLinux 8's C library and loader, and nothing else.
    system = tmp_path / "lib64"
    shutil.copytree(
        BUILD / f"tools/cross-{architecture}/{architecture}-conda-linux-gnu/sysroot/lib64",
        system,
        symlinks=True,
    )
    for library in [*system.glob("libstdc++*"), *system.glob("libgcc*"), *system.glob("libz.*")]:
        library.unlink()
    (loader,) = system.glob("ld-linux-*")
    muster = [emulator, loader, "--inhibit-cache", "--library-path", system, folder / "lib/muster/muster"]
    loaded = re.findall(r"=> (/.*) \(", output(*muster[:5], "--list", muster[5]))
    assert loaded
    assert all(path.startswith(str(tmp_path)) for path in loaded), loaded
    (tmp_path / "log").write_text("[ 0.0] Linux version 6.8\n")
    output(*muster, "judge", "log")
    assert json.loads(output(*muster, "runs", "show", "last", "--format=json"))["verdict"] == "pass"
    # Started through a loader, muster looks for its plug-in beside that.
    shutil.copy(folder / "lib/muster/muster-parquet.so", system)
    (system / "lib").symlink_to(folder / "lib/muster/lib")
    peer("parquet", files=[("in.parquet", {"text": ["the"]}, {})])
    tokenize("in.parquet", run=lambda *arguments: output(*muster, *arguments))
    assert megatron_documents() == [[[257]]]
    assert "-np 8" in output(
        *muster, "suite", "plan", folder / "share/muster/examples/mscclpp-gb200.yaml", "--profile=nd-gb200-v6"
    )


def test_the_package_and_the_tarball_check_in_a_fresh_debian(debian):
    for file in [*DIST.glob("*_amd64.deb"), *DIST.glob("*-x86_64.tar.gz")]:
        shutil.copy(file, debian.folder / "root")
    debian.sh("dpkg --install muster_*.deb; test -e /usr/share/muster/deploy/helm/validation/Chart.yaml")
    debian.checks_here_and_over_ssh("muster")
    debian.sh("dpkg --purge muster; test ! -e /usr/lib/muster")
    debian.sh("tar -xzf muster-*.tar.gz; mv muster-*/ /opt/any; ln -s /opt/any/bin/muster m")
    debian.checks_here_and_over_ssh("./m")


def test_the_man_page_has_every_command_and_option(tmp_path):
    page = unpacked(tmp_path, "x86_64") / "share/man/man1/muster.1"
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n", page], capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    for command, text in helps():
        assert f"muster {' '.join(command)}".strip() in done.stdout
        assert set(re.findall(r"--[a-z-]+", text)) - {"--help", "--version"} <= set(
            re.findall(r"--[a-z-]+", done.stdout)
        )


SHELLS = {
    "bash": ". bash-completion/completions/muster; COMP_WORDS=({0}); COMP_CWORD={1};"
    "_muster muster; echo ${{COMPREPLY[@]}}",
    "zsh": "words=({0}); CURRENT=$(({1} + 1)); compadd() {{ echo ${{(M)@:#$words[-1]*}} }};"
    "() {{ . zsh/site-functions/_muster }}",
    "fish": "source fish/vendor_completions.d/muster.fish; complete --do-complete '{0}'",
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(("typed", "offered"), [("nodes res", "resume"), ("check --level quick --par", "--partition")])
def test_completion(tmp_path, shell, typed, offered):
    folder = unpacked(tmp_path, "x86_64")
    script = SHELLS[shell].format(f"muster {typed}", len(typed.split()))
    env = {"PATH": f"{folder}/bin:/usr/bin", "HOME": str(tmp_path)}
    assert output(shell, "-c", script, cwd=folder / "share", env=env).split() == [offered]
