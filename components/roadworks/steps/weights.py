"""Builds the network once, to find faults early, and downloads the weights that it starts from."""

from roadworks.policies.network import build_network
from roadworks.steps.config import WeightsStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    build_network(context.config(WeightsStep)).download_weights(context.out)
