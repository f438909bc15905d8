"""Stand-ins for `torch.compile` that a spawned process can import."""

import torch

from roadworks.training.processes import rank


def failing(losses, **_):
    return lambda batch: torch.ones(2) + torch.ones(3)


def run_failing_in_the_second_process(job):
    torch.compile = failing if rank() else lambda losses, **_: losses
    return job.run()
