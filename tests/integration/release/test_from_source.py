"""The README's two commands, and `cmake --install`, on a clone of the last commit in a fresh Debian."""

import re
import subprocess

import pytest
from harness import REPOSITORY


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The first user's clone. The second installs everything afresh, but need not compile the same again."""
    return tmp_path_factory.mktemp("compiled") / "clone"


@pytest.mark.parametrize("user", ["ada", "root"])
def test_the_readmes_commands(debian, compiled, user):
    subprocess.run(["git", "clone", "--quiet", "--bare", REPOSITORY, debian.folder / "srv/muster.git"], check=True)
    clone = debian.folder / "srv/clone"
    if compiled.exists():
        compiled.rename(clone)
    debian.sh(f"chown -R {user} /srv")
    said = debian.sh("test -e /srv/clone || git clone file:///srv/muster.git /srv/clone; make -C /srv/clone run", user)
    assert re.search("fit to train on|only the host was checked", said), said[-1000:]
    assert " passed" in debian.sh("make -C /srv/clone test", user)
    debian.sh(
        "sudo cmake --install /srv/clone/build; cd /srv; rm -rf muster.git clone/build/tools/{mcp,data-peers}", user
    )
    clone.rename(compiled)
    debian.checks_here_and_over_ssh("muster")
