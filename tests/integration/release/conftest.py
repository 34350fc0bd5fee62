import subprocess

import pytest
from roots import Root


@pytest.fixture
def debian(tmp_path):
    yield Root(tmp_path / "debian")
    subprocess.run(["rm", "-rf", "--one-file-system", tmp_path / "debian"], check=True)
