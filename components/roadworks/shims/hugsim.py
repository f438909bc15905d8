"""The agent that HUGSIM starts for each episode: `-m … SHARD_FOLDER EPISODE_FOLDER`."""

from __future__ import annotations

import io
import os
import pickle
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .client import Policy
from .timing import HUGSIM_AHEAD_S

_MOST_MESSAGE_BYTES = 2**28
_NUMPY_MODULES = {"numpy"} | {
    f"numpy.{core}.{module}" for core in ("core", "_core") for module in ("multiarray", "numeric")
}
# Asking NumPy for its own constructors lets either major version read the other's pickles.
_NUMPY_NAMES: dict[str, Any] = {
    "dtype": np.dtype,
    "ndarray": np.ndarray,
    "scalar": np.float64().__reduce__()[0],
    "_reconstruct": np.zeros(1).__reduce__()[0],
    "_frombuffer": np.zeros(1).__reduce_ex__(5)[0],
}


class _DataUnpickler(pickle.Unpickler):
    """Builds plain containers and NumPy's arrays, and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module not in _NUMPY_MODULES or name not in _NUMPY_NAMES:
            raise pickle.UnpicklingError(f"HUGSIM's message names {module}.{name}: not allowed.")
        return _NUMPY_NAMES[name]


def drive(shard: Path, episode: Path) -> None:
    observations, plans = episode / "obs_pipe", episode / "plan_pipe"
    for pipe in (observations, plans):
        with suppress(FileExistsError):  # whichever side comes first makes them
            os.mkfifo(pipe)
    with closing(Policy(shard)) as policy:
        try:
            while (message := _receive(observations)) != "Done":
                seen, info = message
                plans.write_bytes(pickle.dumps(_waypoints(policy, seen["rgb"], info)))
        except Exception:
            plans.write_bytes(pickle.dumps(None))  # HUGSIM records a crash,
            observations.read_bytes()  # once its last message has been read
            raise


def _receive(pipe: Path) -> Any:
    with pipe.open("rb") as stream:
        data = stream.read(_MOST_MESSAGE_BYTES + 1)
    if len(data) > _MOST_MESSAGE_BYTES:
        raise ValueError("HUGSIM's message is too large.")
    return _DataUnpickler(io.BytesIO(data)).load()


def _waypoints(policy: Policy, images: dict[str, Any], info: dict[str, Any]) -> NDArray[Any]:
    """(8, 2): metres to the right, and forward."""
    # The box is centred under the front camera, and HUGSIM's bicycle turns about that point.
    x, y, *_, yaw = info["ego_box"]
    time_s, speed = info["timestamp"], abs(info["ego_velo"])
    poses = policy.plan(time_s, [x, y, yaw], speed, {time_s: images}, HUGSIM_AHEAD_S)
    return np.stack([-poses[:, 1], poses[:, 0]], axis=1)


if __name__ == "__main__":
    drive(Path(sys.argv[1]), Path(sys.argv[2]))
