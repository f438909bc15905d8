"""Copies runs from the store into MLflow. Doing so again adds only what is missing."""

import argparse
import gc
import importlib
import json
import logging
import os
import select
import signal
import sys

from roadworks.errors import Interrupted, RoadworksError
from roadworks.imports import long_import
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import Run
from roadworks.tracking.config import prepare_for_mlflow

_EVERY_S = 20.0  # each round takes a core from training for half a second


def main() -> int:
    parser = argparse.ArgumentParser("python -m roadworks.tracking", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="run", help="by default, all of the store's")
    parser.add_argument("--store")
    parser.add_argument("--scratch")
    parser.add_argument(
        "--follow",
        action="store_true",
        help="take the other arguments as a line of JSON on the input, and go on until it closes",
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Interrupted.exit_status))  # frees the lock
    _load_mlflow()
    if arguments.follow:
        if not (line := sys.stdin.readline()):
            return 0
        parser.parse_args(json.loads(line), arguments)
    try:
        store = Store(StoreConfig(uri=arguments.store, scratch=arguments.scratch))
        runs = [Run.open(store, name) for name in arguments.runs]
        runs = runs or Run.launched(store)[::-1]
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0 if (_follow(runs[0]) if arguments.follow else _sync(runs)) else 1


def _load_mlflow() -> None:
    """A follower does so while its command is still working out what to run."""
    prepare_for_mlflow()
    with long_import():
        importlib.import_module("roadworks.tracking.mirror")
        gc.freeze()
    gc.set_threshold(100_000)  # and connecting imports as much again
    logging.disable(logging.WARNING)


def _follow(run: Run) -> bool:
    """Returns whether MLflow is up to date."""
    from roadworks.tracking.mirror import Mirror, SweepMirror

    mirror: Mirror | SweepMirror | None = None
    worked = True
    while True:
        last_round = _input_closes(within_s=0)
        try:
            mirror = mirror or (SweepMirror if run.record.variants else Mirror)(run)
            mirror.update(ended=last_round)
            worked = True
        except Exception as error:  # a server, a database or a bucket: none may stop the run
            if worked:
                _warn(error)
            worked = False
        if last_round:
            return worked
        _input_closes(_EVERY_S)


def _sync(runs: list[Run]) -> bool:
    """The registry comes last, so that each champion is by then the model of its own run."""
    from roadworks.tracking.mirror import Mirror, shown_as

    runs = [shown for run in runs for shown in shown_as(run)]
    try:
        mirrors = [Mirror(run) for run in runs]
        for done, mirror in enumerate(mirrors, start=1):
            mirror.update(with_registry=False)
            if len(runs) > 1:
                print(f"{runs[done - 1].id} ({done} of {len(runs)})", file=sys.stderr)
        for mirror in mirrors:
            mirror.update_registry()
    except Exception as error:
        _warn(error)
        return False
    return True


def _warn(error: Exception) -> None:
    """Without the message, which can hold a password in a URI."""
    print(f"Warning: cannot write to MLflow ({type(error).__name__}).", file=sys.stderr)


def _input_closes(within_s: float) -> bool:
    return bool(select.select([sys.stdin], [], [], within_s)[0])


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # all is committed, and unloading MLflow would keep the command waiting
