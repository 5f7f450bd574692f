import json
import os
import tempfile
from pathlib import Path

import jax
import pandas as pd
import pytest

import cardioprob as cp


def pytest_configure(config):
    """Workers and subprocesses share compiled programs, in a directory that lasts for one run."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        directory = tempfile.TemporaryDirectory()
        config.add_cleanup(directory.cleanup)
        os.environ |= {
            "JAX_COMPILATION_CACHE_DIR": directory.name,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
            "JAX_COMPILATION_CACHE_MAX_SIZE": str(2**33),  # a limit makes JAX lock the directory
        }


@pytest.fixture(scope="session")
def shared_data():
    data_directory = os.environ.get("CARDIOPROB_TEST_DATA")
    if not data_directory:
        pytest.skip("CARDIOPROB_TEST_DATA does not name the directory of public test data")
    return Path(data_directory)


@pytest.fixture(scope="session")
def reference():
    return Path(__file__).parent / "reference"


@pytest.fixture(scope="session")
def from_r(reference):
    """What reference/models.R computed."""
    return json.loads((reference / "models.json").read_text())


@pytest.fixture(scope="session")
def cad():
    return cp.datasets.angiography()


@pytest.fixture(scope="session")
def hf():
    return cp.datasets.heart_failure()


@pytest.fixture(scope="session")
def table1():
    """The TZIDP paper's counts of vessels by sex, one row per patient."""
    cells = pd.DataFrame({"female": [1] * 4 + [0] * 4, "y": [0, 1, 2, 3] * 2})
    return cells.loc[cells.index.repeat([109, 46, 60, 91, 48, 58, 74, 147])].reset_index(drop=True)


@pytest.fixture
def cohort(request):
    """A cohort of the reference tables, by name."""

    def load(name):
        if name in ("angiography", "table1"):
            return request.getfixturevalue("cad" if name == "angiography" else name)
        return pd.read_csv(request.getfixturevalue("shared_data") / f"{name}.csv")

    return load


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


_compiled = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, _, **__: (
        _compiled.append(event) if event.endswith("backend_compile_duration") else None
    )
)


@pytest.fixture
def compilations():
    """Counts the programs compiled by a call."""

    def count(call):
        before = len(_compiled)
        call()
        return len(_compiled) - before

    return count
