"""Fixes an official benchmark's scenes, and finds what is missing before anything is trained."""

from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.scene_list import list_scenes, require_simulator
from roadworks.steps.config import ScenesStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    config = context.config(ScenesStep)
    adapter = open_adapter(config.benchmark)
    if context.run.record.backend == "local":
        require_simulator(adapter)
    context.write(listed := list_scenes(adapter, config.cameras))
    print(f"{len(listed.scenes)} scenes, of the {adapter.published_scenes} that were published.")
