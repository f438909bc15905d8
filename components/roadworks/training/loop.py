"""The one loop. Seeds take turns, and none can tell that the others are there."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from threading import Event

from roadworks.errors import Interrupted
from roadworks.policies.batch import Batch
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.data import StageData
from roadworks.training.optimisers import learning_rate
from roadworks.training.pace import Pace
from roadworks.training.passes import Passes
from roadworks.training.trainee import Trainee

_CURVE_POINTS = 50


def train(
    trainees: Sequence[Trainee],
    data: StageData,
    feed: Iterator[Sequence[Batch]],
    stage: StageConfig,
    save: Callable[[Trainee], None],
    report: Callable[[int, dict[str, float]], None],
) -> None:
    """Until each is done or has diverged. `report` gets the step and the pace at each point logged.

    `feed` has a batch for each trainee, for each step from that of the one furthest behind.
    """
    logged, validated = _spread(_CURVE_POINTS, data.steps), _spread(stage.validations, data.steps)
    passes, pace, saved_at = Passes(stage, trainees[0].device), Pace(), time.monotonic()
    if data.steps == 0:
        for trainee in trainees:
            trainee.validate(data.validation())
    with _stop_requests() as stop, closing(passes):
        for step, batches in enumerate(pace.timed(feed), min(one.step for one in trainees)):
            alive = {
                one: its for one, its in zip(trainees, batches, strict=True) if not one.diverged
            }
            if not alive:
                return
            stopping = processes.anyone(stop.is_set())
            if stopping or time.monotonic() - saved_at > stage.save_every_s:
                for trainee in alive:
                    save(trainee)
                saved_at = time.monotonic()
            if stopping:
                raise Interrupted(f"Stopped at step {step}. The next run resumes there.")
            if not (due := [one for one in alive if one.step == step]):
                continue
            pace.count(due, alive[due[0]])
            for trainee, losses in zip(due, passes(due, [alive[one] for one in due]), strict=True):
                trainee.update(losses, learning_rate(stage, step, data.steps))
                if trainee.step in validated and processes.rank() == 0:
                    trainee.validate(data.validation())
                if trainee.step in logged:
                    trainee.log()
            if step + 1 in logged:
                report(step + 1, pace.lap())


def _spread(count: int, steps: int) -> set[int]:
    """Evenly spaced step numbers that end with the last."""
    return {round(steps * (index + 1) / count) for index in range(count)}


@contextmanager
def _stop_requests() -> Iterator[Event]:
    """Holds SIGTERM back until the step at hand is whole."""
    asked = Event()
    previous = signal.signal(signal.SIGTERM, lambda *_: asked.set())
    try:
        yield asked
    finally:
        signal.signal(signal.SIGTERM, previous)
