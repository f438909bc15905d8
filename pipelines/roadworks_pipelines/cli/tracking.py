"""Starts MLflow's processes, which are too slow to import here."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from roadworks.store.artifacts import Store
from roadworks.store.runs import Run
from roadworks_pipelines.backends.process import python_module, store_options
from roadworks_pipelines.cli.display import stderr

Follower = subprocess.Popen[bytes]
_MIRROR = python_module("roadworks.tracking")
_PATIENCE_S = 120.0


@contextmanager
def head_start(overrides: Sequence[str]) -> Iterator[Follower | None]:
    """Loading MLflow takes longer than a run that reuses everything, so it begins first."""
    if "tracking.enabled=false" in overrides:  # said in another way, it costs only a process
        yield None
        return
    with _start_follower() as follower:
        try:
            yield follower
        finally:
            follower.kill()  # if it is still there, it was never given a run


@contextmanager
def mirrored(run: Run, follower: Follower | None = None) -> Iterator[None]:
    """Copies the run into MLflow as it goes. If that fails, the run goes on."""
    if not run.record.config["tracking"]["enabled"]:
        if follower:
            follower.kill()
        yield
        return
    follower = follower or _start_follower()
    assert follower.stdin is not None
    with suppress(BrokenPipeError):
        follower.stdin.write(f"{json.dumps([run.id, *store_options(run.store)])}\n".encode())
    try:
        yield
    finally:
        try:
            follower.communicate(timeout=_PATIENCE_S)
        except subprocess.TimeoutExpired:
            follower.kill()
        if follower.wait() != 0:
            stderr.print(f"MLflow lacks some of this run. `roadworks sync {run.id}` adds it.")


def _start_follower() -> Follower:
    """It follows until its input closes, so it also ends if this process is killed."""
    return subprocess.Popen(
        [*_MIRROR, "--follow"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )


def sync(store: Store, runs: Sequence[Run] = ()) -> int:
    """Without `runs`, all of the store's. Returns an exit status."""
    return subprocess.call([*_MIRROR, *(run.id for run in runs), *store_options(store)])
