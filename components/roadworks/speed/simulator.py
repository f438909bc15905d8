"""The row that times the closed loop, with everything in it but the policy."""

from pathlib import Path

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.driver.controls import Expert
from roadworks.logs.log import Log
from roadworks.sim.world.scenes import generate_drive
from roadworks.speed.config import Case, Setup, Size
from roadworks.speed.timing import hardware, race

_SCENES = {"small": 2, "large": 60}


class LookingExpert(Expert):
    """Asks for the frames that the published policy does."""

    frame_ages_s = (1.0, 0.0)


def closed_loop(setup: Setup, size: Size) -> Case:
    drives = [generate_drive(0, "test", index) for index in range(_SCENES[size])]

    def drive_and_score() -> None:
        benchmark = ClosedLoop(setup.closed_loop.model_copy(update={"videos": 0}), "render")
        for drive in drives:
            benchmark.add(Log(drive, camera=None))
        benchmark.run(LookingExpert(), Path())

    [cpu_s] = race(drive_and_score, rounds=2)
    driven_s = sum(drive.duration_s for drive in drives)
    return Case(
        input=f"{len(drives)} scenes", ours=driven_s / cpu_s, baseline=1, hardware=hardware()
    )
