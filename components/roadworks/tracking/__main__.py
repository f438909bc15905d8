"""Copies a run from the store into MLflow. Doing so again adds only what is missing."""

import argparse
import logging
import os
import select
import sys

from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import Run
from roadworks.tracking.config import QUIET_MLFLOW

_EVERY_S = 5.0
# MLflow's own retries take minutes. We try again on the next round anyway.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


def main() -> int:
    parser = argparse.ArgumentParser("python -m roadworks.tracking", description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--store")
    parser.add_argument("--scratch")
    parser.add_argument("--follow", action="store_true", help="go on until the input closes")
    arguments = parser.parse_args()
    os.environ.update(QUIET_MLFLOW | _IMPATIENT | dict(os.environ))
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    from roadworks.tracking.mirror import Mirror  # MLflow reads the environment on import

    logging.disable(logging.WARNING)
    store = Store(StoreConfig(uri=arguments.store, scratch=arguments.scratch))
    mirror, failed = Mirror(Run.open(store, arguments.run)), False
    last_round = not arguments.follow
    while True:
        try:
            mirror.update(ended=last_round and arguments.follow)
            failed = False
        except Exception as error:  # a server, a database or a bucket: none may stop the run
            if not failed:
                print(f"Warning: cannot write to MLflow ({type(error).__name__}).", file=sys.stderr)
            failed = True
        if last_round:
            return int(failed)
        last_round = bool(select.select([sys.stdin], [], [], _EVERY_S)[0])


if __name__ == "__main__":
    sys.exit(main())
