"""Starts MLflow's processes, which are too slow to import here."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from roadworks.errors import UsageError
from roadworks.store.config import home
from roadworks.store.runs import Run
from roadworks.tracking.config import QUIET_MLFLOW, tracking_uri
from roadworks_pipelines.backends.process import python_command
from roadworks_pipelines.cli.display import stderr

_PATIENCE_S = 120.0


@contextmanager
def mirrored(run: Run) -> Iterator[None]:
    """Copies the run into MLflow as it goes. If that fails, the run goes on."""
    if not run.record.config["tracking"]["enabled"]:
        yield
        return
    # It follows until its input closes, so it also ends if this process is killed.
    follower = subprocess.Popen(
        python_command("roadworks.tracking", run, "--follow"),
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield
    finally:
        try:
            follower.communicate(timeout=_PATIENCE_S)
        except subprocess.TimeoutExpired:
            follower.kill()
        if follower.wait() != 0:
            stderr.print(f"MLflow lacks some of this run. `roadworks sync {run.id}` adds it.")


def sync(run: Run) -> int:
    return subprocess.call(python_command("roadworks.tracking", run))


def serve_ui(port: int) -> NoReturn:
    uri = tracking_uri()
    if uri.startswith("http"):
        raise UsageError("MLFLOW_TRACKING_URI names a server: open that address in a browser.")
    home().mkdir(parents=True, exist_ok=True)
    stderr.print(f"MLflow will be at http://127.0.0.1:{port}. Ctrl-C stops it.")
    command = [sys.executable, "-m", "mlflow", "server", "--workers=1", "--no-serve-artifacts"]
    command += ["--host=127.0.0.1", f"--port={port}", f"--backend-store-uri={uri}"]
    command += [f"--default-artifact-root={home() / 'mlflow'}"]
    light = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, command, QUIET_MLFLOW | light | dict(os.environ))
