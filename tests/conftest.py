import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.processes import QUIET_LIBRARIES, Launcher

# No test may reach a developer's own cluster or tracking server, or anybody's telemetry.
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)
os.environ.update(QUIET_LIBRARIES)
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"launcher", "smoke_run"} & set(item.fixturenames):
            item.add_marker(pytest.mark.sweep)


@pytest.fixture
def shared_data():
    """Outside files with known answers, kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data files are absent")
    return folder


@pytest.fixture
def launcher(tmp_path):
    with Launcher(tmp_path) as launcher:
        yield launcher


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """One run of `smoke`, with MLflow and no Ray. To change its results, take `smoke_copy`."""
    with Launcher(tmp_path_factory.mktemp("smoke")) as launcher:
        yield launcher.run("sweep", "smoke", "--in-process", "--json")


@pytest.fixture
def smoke_copy(smoke_run, launcher):
    return shutil.copytree(smoke_run.out, launcher.out)
