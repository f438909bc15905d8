"""How long a checkpoint's driver takes for one plan, with each option that it can have."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from roadworks.driver.neural import NeuralDriver
from roadworks.errors import UsageError
from roadworks.policies.device import choose_device
from roadworks.scene.driving import Plan, Situation
from roadworks.sim.closed_loop import simulate
from roadworks.sim.config import SimulatorConfig
from roadworks.sim.scene import Scene
from roadworks.sim.world.scenes import generate_drive
from roadworks.speed.config import Latencies, Latency, LatencySetup
from roadworks.speed.timing import Clock, clock_of, hardware, print_as_json, seconds_of

_LOOP = SimulatorConfig(warm_up_s=1.0, replan_s=0.5)
_OPTIONS = {
    "none": {"selector": False, "veto": False},
    "selector": {"selector": True, "veto": False},
    "veto": {"selector": False, "veto": True},
    "selector and veto": {"selector": True, "veto": True},
}


class _Stopwatch:
    """The first driver steers, and all are timed on the situations that it meets."""

    def __init__(self, drivers: Mapping[str, NeuralDriver], clock: Clock) -> None:
        self._drivers, self._clock, self._first = drivers, clock, next(iter(drivers.values()))
        self.frame_ages_s, self.cameras = self._first.frame_ages_s, self._first.cameras
        self.seconds: dict[str, list[float]] = {name: [] for name in drivers}

    def plan(self, situations: Sequence[Situation]) -> list[Plan]:
        plans = self._first.plan(situations)
        for name, driver in self._drivers.items():
            if not self.seconds[name]:
                driver.plan(situations)  # to warm it up
            self.seconds[name].append(seconds_of(partial(driver.plan, situations), self._clock))
        return plans


def measured(setup: LatencySetup) -> Latencies:
    configs = {name: setup.driver.model_copy(update=on) for name, on in _OPTIONS.items()}
    network = NeuralDriver.load(setup.checkpoint, setup.device, setup.driver).network
    drivers = {}
    for name, config in configs.items():
        with suppress(UsageError):  # an option that the network cannot have gets no row
            drivers[name] = NeuralDriver(network, setup.device, config)

    device = choose_device(setup.device)
    stopwatch = _Stopwatch(drivers, clock_of(device))
    for index in range(setup.scenes):
        drive = generate_drive(0, "test", index)
        simulate([Scene(drive, 0.0, drive.duration_s)], stopwatch, _LOOP)
    rows = []
    for name, seconds in stopwatch.seconds.items():
        median_ms, p95_ms = 1000 * np.percentile(seconds, [50, 95])
        rows.append(Latency(options=name, median_ms=median_ms, p95_ms=p95_ms, plans=len(seconds)))
    return Latencies(rows=rows, hardware=hardware(device))


if __name__ == "__main__":
    print_as_json(lambda: measured(LatencySetup.model_validate_json(sys.argv[1])))
