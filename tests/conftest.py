import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")

# A shell's background jobs ignore Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_file():
    """Find a file under SKLEARN_GRAPHLEARN_DATA, where it must be; without that, skip the test."""

    def find(name):
        if not (folder := os.environ.get("SKLEARN_GRAPHLEARN_DATA")):
            pytest.skip(f"needs {name} under SKLEARN_GRAPHLEARN_DATA")
        if not (path := Path(folder).expanduser() / name).is_file():
            pytest.fail(f"SKLEARN_GRAPHLEARN_DATA is set, but {path} is missing")
        return path

    return find


@pytest.fixture
def sweeps(monkeypatch):
    """Solve by the sweeps, as wide rows, long trees and Dask do, what multigrid would solve."""
    monkeypatch.setattr("sklearn_graphlearn.admm._constants.WIDEST_ROW", 0)
