"""Downloads the video benchmark's feature network, as its evaluation may have no internet."""

from roadworks.benchmarks.video.features import NetworkFeatures
from roadworks.steps.config import FeaturesStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    config = context.config(FeaturesStep)
    NetworkFeatures.download(config.name, config.size, context.out)
