import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def test_data():
    """The folder with models/ and inputs/, which belong to others and are not in the repository."""
    if not os.environ.get("TENON_TEST_DATA"):
        pytest.skip("TENON_TEST_DATA is not set")
    return Path(os.environ["TENON_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def fashion():
    return ROOT / "examples/fashion"


@pytest.fixture
def python():
    """Runs a new interpreter that imports what the tests do, checks that it succeeds, and returns its output."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}

    def run(*arguments):
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def cli(tmp_path):
    """Runs the tenon command in the test's folder, checks its status unless given None, and returns the process."""
    command = Path(os.environ.get("TENON_COMMAND", ROOT / "build/dev/tenon")).resolve()

    def run(*arguments, status=0):
        done = subprocess.run([command, *map(str, arguments)], cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert status in (None, done.returncode), done.stderr
        return done

    return run


@pytest.fixture
def cli_error(cli):
    """Runs a tenon command that must fail with one message and no output, and returns the message."""

    def run(*arguments, status=1):
        done = cli(*arguments, status=status)
        assert done.stdout == ""
        assert done.stderr.startswith("tenon: ")
        assert done.stderr.count("\ntenon: ") == 0
        return done.stderr

    return run
