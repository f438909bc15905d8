"""Fixes an official benchmark's scenes, and finds what is missing before anything is trained."""

from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.scene_list import list_scenes, require_simulator
from roadworks.steps.config import ScenesStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    adapter = open_adapter(context.config(ScenesStep).benchmark)
    if context.run.record.backend == "local":
        require_simulator(adapter)
    context.write(listed := list_scenes(adapter))
    print(f"{len(listed.scenes)} scenes, of the {adapter.published_scenes} that were published.")
