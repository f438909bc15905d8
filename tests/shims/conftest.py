import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from shimmed import Arc, Driven, adapter_for


@pytest.fixture(scope="session")
def old_python():
    if not (python := os.environ.get("ROADWORKS_TEST_OLD_PYTHON")):
        pytest.skip("set ROADWORKS_TEST_OLD_PYTHON to a Python 3.9 with NumPy 1.x")
    check = "import sys, numpy; assert sys.version_info[:2] == (3, 9) and numpy.__version__ < '2'"
    subprocess.run([python, "-c", check], check=True)
    return python


@pytest.fixture(params=["our python", "python 3.9"])
def python(request):
    return (
        sys.executable if request.param == "our python" else request.getfixturevalue("old_python")
    )


@pytest.fixture
def new_folder():
    """Short enough for a Unix socket, which `tmp_path` may not be."""
    with ExitStack() as stack:
        yield lambda: Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a shard-")))


@pytest.fixture
def drive(new_folder):
    def run(settings, driver=None, python=sys.executable, scenes=slice(None), **changes):
        adapter = adapter_for(settings, python, **changes)
        return Driven(adapter, driver or Arc(), new_folder(), scenes)

    return run
