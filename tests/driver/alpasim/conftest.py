from contextlib import ExitStack

import numpy as np
import pytest
from alpasim_client import bend, connect

from roadworks.driver.alpasim.config import ServerConfig
from roadworks.driver.alpasim.server import serving
from roadworks.scene.driving import Plan


class Witness:
    """Keeps its speed on a circle, and remembers what it was shown. At 99 m/s it plans NaN."""

    frame_ages_s, cameras = (1.0, 0.0), ("front",)

    def __init__(self):
        self.seen, self.curvature = [], 0.0

    def plan(self, situations):
        self.seen += situations
        return [self._circle(now.speed) for now in situations]

    def _circle(self, speed):
        times_s = np.arange(1, 9) * 0.5
        arcs_m = times_s * (np.nan if speed == 99 else speed)
        return Plan(times_s, np.c_[bend(arcs_m, self.curvature), arcs_m * self.curvature])


@pytest.fixture
def witness():
    return Witness()


@pytest.fixture
def serve(witness):
    """Starts a server, and gives its address."""
    with ExitStack() as stack:
        yield lambda driver=witness, **settings: stack.enter_context(
            serving(driver, ServerConfig(**{"port": 0} | settings))
        )


@pytest.fixture
def stub(serve):
    return connect(serve())
