"""Measures one row, and prints it as JSON."""

import resource
import sys
from contextlib import redirect_stdout

import torch

from roadworks.errors import RoadworksError
from roadworks.settings import imported
from roadworks.speed.config import GOALS, Row, Setup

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
    try:
        with redirect_stdout(sys.stderr):
            row = measured(sys.argv[1], Setup.model_validate_json(sys.argv[2]))
    except RoadworksError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    print(row.model_dump_json())
