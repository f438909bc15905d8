"""Measures one row, and prints it as JSON."""

import resource
import sys

import torch

from roadworks.settings import imported
from roadworks.speed.config import GOALS, Row, Setup
from roadworks.speed.timing import print_as_json

_RUSAGE_BYTES = 1 if sys.platform == "darwin" else 1024


def measured(name: str, setup: Setup) -> Row:
    goal = GOALS[name]
    cases = [imported(f"roadworks.speed.{goal.measure}")(setup, size) for size in setup.sizes]
    return Row(
        name=name,
        unit=goal.unit,
        target=goal.target,
        cases=cases,
        peak_memory_gb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RUSAGE_BYTES / 1e9,
        peak_gpu_memory_gb=torch.cuda.max_memory_reserved() / 1e9 or None,
    )


if __name__ == "__main__":
    print_as_json(lambda: measured(sys.argv[1], Setup.model_validate_json(sys.argv[2])))
