"""The leaderboard's `submission.pkl`, written without the devkit whose class it names."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from roadworks.benchmarks.official.navsim.config import Team

Poses = list[list[float]]  # (8, 3): x, y and yaw, from 0.5 to 4 s


@dataclass
class _Call:
    """Is unpickled as `function(*arguments)`."""

    function: Any
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return self.function, self.arguments


class _Trajectory:
    """Holds the place of the devkit's class."""


def write_submission(predictions: Mapping[str, Mapping[str, Poses]], team: Team, to: Path) -> None:
    """`predictions` has, for each of the file's keys, the poses by token."""
    submission: dict[str, Any] = {
        "team_name": team.name,
        "authors": team.authors,
        "email": team.email,
        "institution": team.institution,
        "country / region": team.country,
    }
    for key, plans in predictions.items():
        # The devkit's NumPy 1 cannot read an array that NumPy 2 pickled, but it can build one.
        arrays = {token: _Call(np.array, (poses, "float32")) for token, poses in plans.items()}
        submission[key] = [{token: _Call(_Trajectory, (array,)) for token, array in arrays.items()}]
    # In protocol 2 a class is two lines of text, and nothing depends on their length.
    ours, theirs = f"c{__name__}\n_Trajectory\n", "cnavsim.common.dataclasses\nTrajectory\n"
    to.write_bytes(pickle.dumps(submission, protocol=2).replace(ours.encode(), theirs.encode()))
