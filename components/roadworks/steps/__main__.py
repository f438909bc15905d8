"""Runs one step of a recorded run. It is the same command on every backend."""

import argparse
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from roadworks.errors import Interrupted, RoadworksError, UsageError
from roadworks.imports import long_import
from roadworks.steps.context import Context
from roadworks.steps.gate import identify, inputs_of, reuse
from roadworks.store.artifacts import Artifact, Store
from roadworks.store.config import StoreConfig
from roadworks.store.runs import HEARTBEAT_S, Run, StepRecord, Task


def main() -> int:
    parser = argparse.ArgumentParser("python -m roadworks.steps", description=__doc__)
    parser.add_argument("run")
    parser.add_argument("step")
    parser.add_argument("--store")
    parser.add_argument("--scratch")
    parser.add_argument("--cpus", type=int, default=1)
    arguments = parser.parse_args()
    # Libraries size their thread pools by the machine, and not by this step's share of it.
    os.environ["OMP_NUM_THREADS"] = str(arguments.cpus)
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        store = Store(StoreConfig(uri=arguments.store, scratch=arguments.scratch))
        run = Run.open(store, arguments.run)
        execute(run, run.task(arguments.step), arguments.cpus)
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0


def execute(run: Run, task: Task, cpus: int) -> None:
    """Leaves the outcome in the step's record, whatever it is."""
    started = time.time()

    def note(**fields: Any) -> None:
        seconds, image = time.time() - started, os.environ.get("ROADWORKS_IMAGE")
        run.note(task.name, StepRecord(started=started, seconds=seconds, image=image, **fields))

    try:
        if not reuse(run, task):
            artifact = _compute(run, task, cpus, note)
            note(status="ran", key=artifact.identity.key, artifact=artifact.path)
    except Exception as error:
        known = isinstance(error, RoadworksError)
        message = str(error) if known else traceback.format_exception_only(error)[-1].strip()
        interrupted, permanent = isinstance(error, Interrupted), isinstance(error, UsageError)
        note(status="failed", error=message, interrupted=interrupted, permanent=permanent)
        raise


def _compute(run: Run, task: Task, cpus: int, note: Callable[..., None]) -> Artifact:
    inputs = inputs_of(run, task)
    identity = identify(task, inputs)
    run.store.drop_abandoned_drafts()
    with run.store.draft() as out:
        context = Context(run, task, identity, inputs, out, cpus)
        with _heartbeat(
            lambda: note(status="running", key=identity.key, progress=context.progress)
        ):
            with long_import():
                component = importlib.import_module(task.component)
            component.run(context)
            links = {name: artifact.link for name, artifact in inputs.items()}
            return run.store.publish(identity, out, run.id, links, context.parts)


@contextmanager
def _heartbeat(beat: Callable[[], None]) -> Iterator[None]:
    def keep_beating() -> None:
        while not done.wait(HEARTBEAT_S):
            with suppress(RoadworksError, OSError):  # the store may be back by the next beat
                beat()

    beat()
    done, thread = threading.Event(), threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _interrupt(*_: object) -> NoReturn:
    raise Interrupted("Stopped by SIGTERM.")


if __name__ == "__main__":
    sys.exit(main())
