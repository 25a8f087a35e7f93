import os
import shutil
import subprocess

import pytest

from support.mpis import OPEN_MPI_ENV, installations

os.environ.update(OPEN_MPI_ENV)


def has_gpu():
    return bool(shutil.which("nvidia-smi")) and subprocess.run(
        ["nvidia-smi", "-L"], capture_output=True, check=False).stdout.startswith(b"GPU")


def pytest_collection_modifyitems(items):
    if not has_gpu():
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="needs a real GPU"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", params=installations(), ids=lambda mpi: mpi.name)
def mpi(request):
    """Runs the test once per MPI."""
    request.param.tool("mpiexec")
    return request.param


@pytest.fixture(scope="session")
def one_mpi():
    """For tests to which the kind of MPI does not matter."""
    for candidate in installations():
        if candidate.find("mpiexec"):
            return candidate
    return pytest.skip("no MPI")
