"""Times rivals in turns, so that a machine whose speed drifts treats them alike."""

import platform
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import torch
from pydantic import BaseModel

from roadworks.errors import RoadworksError

Clock = Callable[[], float]

CPU = torch.device("cpu")


def race(
    *rivals: Callable[[], object], rounds: int, clock: Clock = time.process_time
) -> list[float]:
    """The median seconds of each, after a round that warms them up."""
    seconds: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 1):
        for rival, own in zip(rivals, seconds, strict=True):
            own.append(seconds_of(rival, clock))
    return [statistics.median(own[1:]) for own in seconds]


def seconds_of(work: Callable[[], object], clock: Clock) -> float:
    start = clock()
    work()
    return clock() - start


def clock_of(device: torch.device) -> Clock:
    """A CPU is timed on one thread and in CPU time, which other programs disturb least."""
    if device.type == "cpu":
        torch.set_num_threads(1)
        return time.process_time

    def when_idle() -> float:
        torch.cuda.synchronize()
        return time.perf_counter()

    return when_idle


def hardware(device: torch.device = CPU) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return f"{named[1] if named else platform.machine()}, one thread"


def print_as_json(measure: Callable[[], BaseModel]) -> None:
    """For a process that the command line starts: all else goes to stderr."""
    try:
        with redirect_stdout(sys.stderr):
            found = measure()
    except RoadworksError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    print(found.model_dump_json())
