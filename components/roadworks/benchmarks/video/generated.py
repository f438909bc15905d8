"""A trained generator, asked about recorded moments."""

from collections.abc import Sequence

import numpy as np
import torch

from roadworks.benchmarks.moments import Moment, situations_at
from roadworks.benchmarks.video.config import VideoBenchmarkConfig
from roadworks.cache.labels import Labeller
from roadworks.driver.neural import NeuralDriver, as_inputs
from roadworks.policies.device import choose_device, mixed_precision
from roadworks.policies.drivelaw.config import ReinjectionConfig
from roadworks.policies.drivelaw.generator import Generator
from roadworks.scene.geometry import Array


class GeneratedFuture:
    """A `Forecaster` that sees what a driver would, and is told how the ego really moved."""

    def __init__(
        self,
        generator: Generator,
        config: VideoBenchmarkConfig,
        reinjection: ReinjectionConfig,
        device: str,
    ) -> None:
        self._generator, self._config, self._reinjection = generator, config, reinjection
        self._driver, self._device = NeuralDriver(generator, device), choose_device(device)

    def __call__(self, moments: Sequence[Moment]) -> Array:
        seen = [self._driver.observe(now) for now in situations_at(moments, self._driver)]
        labeller = Labeller(moments[0].drive, self._generator.spec.labels)
        motion = labeller.motion(np.array([moment.time_s for moment in moments]))
        with mixed_precision(self._device):
            frames = self._generator.generate(
                as_inputs(seen).to(self._device),
                torch.from_numpy(motion["waypoints"]).to(self._device, torch.float32),
                self._config.frames,
                self._config.size,
                self._reinjection,
            )
        return frames.movedim(2, -1).cpu().numpy()
