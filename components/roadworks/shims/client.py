"""A shim's side of the policy's socket."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import wire


class Policy:
    """One episode. The server remembers its frames and its last plan until it is closed."""

    def __init__(self, folder: str | Path) -> None:
        with socket.socket(socket.AF_UNIX) as connection:  # the stream keeps it open
            connection.connect(str(Path(folder, wire.SOCKET_NAME)))
            self._stream = connection.makefile("rwb")
        greeting = self._reply()
        self.frame_ages_s: list[float] = greeting["frame_ages_s"]
        self.cameras: dict[str, str] = greeting["cameras"] if self.frame_ages_s else {}
        """The simulator's name for each camera that the policy looks through."""

    def plan(
        self,
        time_s: float,
        pose: ArrayLike,
        speed: float,
        frames: Mapping[float, Mapping[str, NDArray[Any]]],
        ahead_s: ArrayLike,
        route: ArrayLike = (),
        trail: ArrayLike = (),
    ) -> NDArray[Any]:
        """Poses (K, 3) at `ahead_s` (K,) after now, in the ego frame of now.

        `pose` (3,) is the rear axle's in any frame that is fixed for the episode, with y left.
        `frames` are the new images (H, W, 3) uint8 RGB by time, oldest first, and by camera.
        `route` (P, 2) is in the ego frame, and starts level with the ego.
        `trail` (N, 4) holds the times and poses from before the first request, oldest first.
        """
        wanted = [
            (camera, float(then_s), images[name])
            for then_s, images in frames.items()
            for camera, name in self.cameras.items()
            if name in images  # the server names what is missing
        ]
        request = {
            "time_s": float(time_s),
            "pose": np.asarray(pose).tolist(),
            "speed": float(speed),
            "frames": [[camera, then_s, *image.shape[:2]] for camera, then_s, image in wanted],
            "ahead_s": np.asarray(ahead_s).tolist(),
            "route": np.asarray(route).tolist(),
            "trail": np.asarray(trail).tolist(),
        }
        wire.send(self._stream, request, b"".join(image.tobytes() for *_, image in wanted))
        return np.array(self._reply()["poses"])

    def close(self) -> None:
        self._stream.close()

    def _reply(self) -> Any:
        reply, _ = wire.receive(self._stream)
        if "error" in reply:
            raise RuntimeError(f"The policy gave no plan: {reply['error']}")
        return reply
