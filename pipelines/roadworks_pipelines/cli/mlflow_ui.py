"""`roadworks ui` and `roadworks sync`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

import typer

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.config import home
from roadworks.store.runs import Run
from roadworks.tracking.config import QUIET_MLFLOW, page_file, tracking_uri
from roadworks_pipelines.backends.process import python_module
from roadworks_pipelines.cli import tracking
from roadworks_pipelines.cli.display import stderr
from roadworks_pipelines.cli.options import StoreUri, open_store

app = typer.Typer()
_HOST = "127.0.0.1"


@app.command()
def sync(
    run: Annotated[str | None, typer.Argument(help="A run id. By default, the latest.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Rebuilds a lost database.")] = False,
    store: StoreUri = None,
) -> None:
    """Copy a run from the store into MLflow, such as one that ran while the server was down."""
    if run and every:
        raise UsageError("Name a run or give --all, but not both.")
    opened = open_store(store)
    one = Run.open(opened, run or "latest")
    raise typer.Exit(tracking.sync(opened, [] if every else [one]))


@app.command()
def ui(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="One to show, or more to compare."),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
    store: StoreUri = None,
) -> None:
    """Open MLflow's pages, and serve them on this machine unless a tracking server does."""
    opened = [Run.open(open_store(store), name) for name in runs or []]
    uri = tracking_uri()
    if not (has_server := uri.startswith("http")):
        _require_free(port)
    if opened and tracking.sync(opened[0].store, opened) != 0:
        raise RoadworksError("MLflow lacks these runs, so it cannot show them.")
    page = _page([member for run in opened for member in run.members()])
    if has_server:
        server = urlsplit(uri)
        public = server._replace(netloc=server.netloc.rpartition("@")[2]).geturl()
        _show(f"{public.rstrip('/')}/{page}", browser)
    else:
        _serve(uri, port, page, browser)


def _page(runs: Sequence[Run]) -> str:
    pages = [(run.store.files.read(page_file(run.id)) or b"").decode() for run in runs]
    if len(pages := list(dict.fromkeys(pages))) < 2:
        return "".join(pages)
    experiments, _, ids = zip(*(page.split("/")[-3:] for page in pages), strict=True)
    lists = (quote(json.dumps(each)) for each in (ids, sorted(set(experiments))))
    return "#/compare-runs?runs={}&experiments={}".format(*lists)


def _show(address: str, browser: bool) -> None:
    print(address, flush=True)
    if browser:
        webbrowser.open(address)


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot use port {port}: {reason}. Choose another with --port.") from None


def _serve(uri: str, port: int, page: str, browser: bool) -> None:
    home().mkdir(parents=True, exist_ok=True)
    command = [*python_module("mlflow"), "server", "--workers=1", "--no-serve-artifacts"]
    command += [f"--host={_HOST}", f"--port={port}", f"--default-artifact-root={home() / 'mlflow'}"]
    command += ["--uvicorn-opts=--log-level=warning"]
    # Not an argument, since the URI can hold a password.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    # MLflow's assistant would use any Docker or coding agent that it finds.
    settings["PATH"] = str(Path(sys.executable).parent)
    stderr.print("Starting MLflow. Ctrl-C stops it.")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    environment = QUIET_MLFLOW | dict(os.environ) | settings
    server = subprocess.Popen(command, env=environment, stdout=sys.stderr, start_new_session=True)
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                _show(f"http://{_HOST}:{port}/{page}", browser)
            raise RoadworksError(f"MLflow's server ended with status {server.wait()}.")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)  # with its worker
        server.wait()


def _answers(port: int) -> bool:
    connection = HTTPConnection(_HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
