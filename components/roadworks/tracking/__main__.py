"""Copies a run from the store into MLflow. Doing so again adds only what is missing."""

import argparse
import gc
import logging
import select
import signal
import sys

from roadworks.errors import Interrupted, RoadworksError
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import Run
from roadworks.tracking.config import prepare_for_mlflow

_EVERY_S = 20.0  # each round takes a core from training for half a second


def main() -> int:
    parser = argparse.ArgumentParser("python -m roadworks.tracking", description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--store")
    parser.add_argument("--scratch")
    parser.add_argument("--follow", action="store_true", help="go on until the input closes")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(Interrupted.exit_status))  # frees the lock
    try:
        store = Store(StoreConfig(uri=arguments.store, scratch=arguments.scratch))
        run = Run.open(store, arguments.run)
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0 if _mirror(run, arguments.follow) else 1


def _mirror(run: Run, follow: bool) -> bool:
    """Returns whether MLflow is up to date."""
    prepare_for_mlflow()
    gc.disable()  # collections during this long import free next to nothing
    from roadworks.tracking.mirror import Mirror, SweepMirror

    gc.freeze()
    gc.enable()
    logging.disable(logging.WARNING)
    mirror: Mirror | SweepMirror | None = None
    worked = True
    while True:
        last_round = not follow or _input_closes(within_s=0)
        try:
            mirror = mirror or (SweepMirror if run.record.variants else Mirror)(run)
            mirror.update(ended=follow and last_round)
            worked = True
        except Exception as error:  # a server, a database or a bucket: none may stop the run
            if worked:  # without the message, which can hold a password in a URI
                print(f"Warning: cannot write to MLflow ({type(error).__name__}).", file=sys.stderr)
            worked = False
        if last_round:
            return worked
        _input_closes(_EVERY_S)


def _input_closes(within_s: float) -> bool:
    return bool(select.select([sys.stdin], [], [], within_s)[0])


if __name__ == "__main__":
    sys.exit(main())
