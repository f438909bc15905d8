"""Stands where a training step would, for checkpoints that exist already."""

from roadworks.steps.config import AdoptStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    checkpoints = context.config(AdoptStep).checkpoints
    context.parts = {name: context.store.get(link.path).link for name, link in checkpoints.items()}
