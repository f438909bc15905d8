"""One camera's recent frames. They stay encoded, since a policy looks at few of them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image

from roadworks.driver.alpasim.motion import US_PER_S
from roadworks.driver.alpasim.protocol import Refusal
from roadworks.scene.config import CameraName
from roadworks.scene.driving import Frame
from roadworks.scene.geometry import Array, nearest

_MAX_PIXELS = 4096 * 4096
_MAX_FRAMES = 128
_SPARE_S = 1.0


class Camera:
    def __init__(self, role: CameraName, name: str, frame_ages_s: Sequence[float]) -> None:
        self._role, self.name, self._ages_s = role, name, np.array(frame_ages_s)
        self._encoded: dict[int, bytes] = {}  # by time in microseconds, oldest first

    @property
    def newest_us(self) -> int | None:
        return max(self._encoded, default=None)

    def add(self, time_us: int, encoded: bytes) -> None:
        with self._opened(encoded) as image:
            if image.width * image.height > _MAX_PIXELS:
                raise Refusal(f"A frame of {self.name} has more than {_MAX_PIXELS} pixels.")
        frames = sorted((self._encoded | {time_us: encoded}).items())[-_MAX_FRAMES:]
        oldest_us = frames[-1][0] - (self._ages_s.max() + _SPARE_S) * US_PER_S
        self._encoded = {then_us: data for then_us, data in frames if then_us >= oldest_us}

    def frames(self) -> list[Frame]:
        """Those nearest to the wanted ages, since AlpaSim's clocks need not be round."""
        times_s, encoded = np.array(list(self._encoded)) / US_PER_S, list(self._encoded.values())
        rows = np.unique(nearest(times_s, times_s[-1] - self._ages_s))
        return [Frame(float(times_s[row]), self._decoded(encoded[row]), self._role) for row in rows]

    def _decoded(self, encoded: bytes) -> Array:
        with self._opened(encoded) as image:
            return np.asarray(image.convert("RGB"))

    @contextmanager
    def _opened(self, encoded: bytes) -> Iterator[Image.Image]:
        try:
            with Image.open(io.BytesIO(encoded), formats=["JPEG", "PNG"]) as image:
                yield image
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            raise Refusal(f"A frame of {self.name} is not a readable JPEG or PNG.") from None
