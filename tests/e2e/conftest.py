"""Fixtures for every end-to-end test. PTFLOW_BUILD names the build folder."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.build import PTFLOW
from support.process import NOBODY, Ptflow

# Some distributions set this for every shell. No test may depend on a server that is not its own.
os.environ.pop("DEBUGINFOD_URLS", None)


@pytest.fixture
def ptflow(tmp_path):
    """The built ptflow, run in the test's own temporary folder."""
    return Ptflow(PTFLOW, tmp_path)


@pytest.fixture
def user_ptflow():
    """ptflow run by an ordinary user, who may be unable to read the build: see Ptflow.install."""
    with tempfile.TemporaryDirectory(prefix="ptflow-user-") as name:
        launcher = []
        if os.geteuid() == 0:
            if not shutil.which("setpriv"):
                pytest.skip("needs setpriv")
            os.chown(name, NOBODY, NOBODY)
            launcher = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        yield Ptflow(Path(shutil.copy(PTFLOW, name)), Path(name), launcher)
