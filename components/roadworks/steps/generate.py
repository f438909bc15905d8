"""Writes the generated world as a 123D data root."""

from functools import partial
from pathlib import Path

from roadworks.logs.writer import write_log
from roadworks.scene.rendering import RenderedFootage
from roadworks.sim.world.scenes import CAMERA_TIMES_S, SPLITS, generate_drive
from roadworks.steps.config import GenerateStep
from roadworks.steps.context import Context


def run(context: Context) -> None:
    world = context.config(GenerateStep).world
    counts = zip(SPLITS, (world.train_scenes, world.val_scenes, world.test_scenes), strict=True)
    scenes = [(split, index) for split, count in counts for index in range(count)]
    context.map(partial(_write, context.out, world.seed), scenes)
    print(f"Generated {len(scenes)} logs.")


def _write(root: Path, seed: int, scene: tuple[str, int]) -> None:
    drive = generate_drive(seed, *scene)
    write_log(root, drive, RenderedFootage(drive, CAMERA_TIMES_S))
