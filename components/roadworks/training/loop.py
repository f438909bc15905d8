"""The one loop. Seeds take turns, and none can tell that the others are there."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event

from roadworks.errors import Interrupted
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.data import StageData
from roadworks.training.optimisers import learning_rate
from roadworks.training.trainee import Trainee

_CURVE_POINTS = 50


def train(
    trainees: Sequence[Trainee],
    data: StageData,
    stage: StageConfig,
    save: Callable[[Trainee], None],
    report: Callable[[float], None],
) -> None:
    """Until each is done or has diverged. `report` gets the share done at each point logged."""
    logged, validated = _spread(_CURVE_POINTS, data.steps), _spread(stage.validations, data.steps)
    streams = {
        trainee: data.training(trainee.seed, trainee.step, pinned=trainee.device.type == "cuda")
        for trainee in trainees
    }
    saved_at = time.monotonic()
    own_logs = slice(processes.rank(), None, processes.count())  # all share one local disk
    with data.samples.prefetching(own_logs), _stop_requests() as stop:
        while active := [one for one in trainees if one.step < data.steps and not one.diverged]:
            stopping = processes.anyone(stop.is_set())
            if stopping or time.monotonic() - saved_at > stage.save_every_s:
                for trainee in trainees:
                    if not trainee.diverged:
                        save(trainee)
                saved_at = time.monotonic()
            if stopping:
                raise Interrupted(f"Stopped at step {active[0].step}. The next run resumes there.")
            for trainee in active:
                rate = learning_rate(stage, trainee.step, data.steps)
                trainee.learn(next(streams[trainee]), rate)
                if trainee.step in validated and processes.rank() == 0:
                    trainee.validate(data.validation())
                if trainee.step in logged:
                    trainee.log()
                    report(sum(one.step for one in trainees) / (len(trainees) * data.steps))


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
