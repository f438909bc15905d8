"""How fast a stage goes, and how much of the time it waits for data."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import torch

from roadworks.policies.batch import Batch
from roadworks.training import processes
from roadworks.training.trainee import Trainee

_Item = TypeVar("_Item")

# Dense bfloat16, from NVIDIA's data sheets. The first name that matches counts.
_PEAK_TFLOPS = {
    "H100 PCIe": 756,
    "H100 NVL": 835,
    "H200 NVL": 835,
    "H100": 989,
    "H200": 989,
    "A100": 312,
}


class Pace:
    """Its figures stay out of checkpoints, which would otherwise differ from run to run."""

    def __init__(self) -> None:
        self._flops_per_sample: float | None = None
        self._peak_tflops: float | None = None
        self._since, self._waited_s, self._samples = time.monotonic(), 0.0, 0

    def count(self, trainees: Sequence[Trainee], batch: Batch) -> None:
        """A step that these are about to take, on batches like this one."""
        first = trainees[0]
        self._samples += len(trainees) * first.stage.batch_size
        if self._flops_per_sample is None:
            self._flops_per_sample = first.flops_per_sample(batch)
            name = torch.cuda.get_device_name() if first.device.type == "cuda" else ""
            self._peak_tflops = next((it for gpu, it in _PEAK_TFLOPS.items() if gpu in name), None)

    def timed(self, feed: Iterable[_Item]) -> Iterator[_Item]:
        asked = time.monotonic()
        for item in feed:
            self._waited_s += time.monotonic() - asked
            yield item
            asked = time.monotonic()

    def lap(self) -> dict[str, float]:
        """Since the last lap, over all seeds and processes. The device must have caught up."""
        seconds = time.monotonic() - self._since
        tflops = (self._flops_per_sample or 0) * self._samples / seconds / 1e12
        figures = {
            "samples_per_s": self._samples / seconds,
            "waiting_share": self._waited_s / seconds,
            "tflops": tflops,
        }
        if self._peak_tflops:
            figures["mfu"] = tflops / (self._peak_tflops * processes.count())
        self._since, self._waited_s, self._samples = time.monotonic(), 0.0, 0
        return figures
