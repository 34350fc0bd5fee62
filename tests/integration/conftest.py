import os

import kube_api
import pytest

LONGEST_FILES = {"test_aks.py", "test_diagnose_pytorch.py", "test_diagnose_slurm.py", "test_kube.py"}
LONGEST_FILES |= {"test_slurm.py", "test_suite.py", "test_train_slurm.py", "test_watch_fleet.py"}


def pytest_collection_modifyitems(items):
    """A worker takes a whole file, so a long one at the end would leave the other workers idle."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(autouse=True, scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("the integration tests need root")


@pytest.fixture(scope="session")
def api(root):
    """A Kubernetes API server without nodes; see kube_api.py."""
    with kube_api.serving() as server:
        yield server
