"""Puts some logs into a built-in simulator, for the steps that drive without reporting a score."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import read_with
from roadworks.logs.versions import LogVersion
from roadworks.scene.config import Cameras
from roadworks.settings import imported
from roadworks.steps.config import DrivingStep
from roadworks.steps.context import Context


@contextmanager
def simulator_of(
    context: Context, config: DrivingStep, logs: Sequence[LogVersion], cameras: Cameras
) -> Iterator[ClosedLoop]:
    data, roots = config.data, context.log_roots(config.data)
    kind: type[ClosedLoop] = imported(config.simulator.target)
    simulator = kind(config.simulator, data.missing_camera, cameras)
    with ExitStack() as borrowed:
        for log in logs:
            folder = borrowed.enter_context(log.borrowed(roots))
            try:
                simulator.add(read_with(data.sources[log.source].reader, folder))
            except UnusableLog as fault:
                print(f"Left out {log.name}: {fault}")
        yield simulator
