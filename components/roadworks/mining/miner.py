"""Lets a policy drive some scenes, and writes what its failures teach as one store of the cache."""

from pathlib import Path

import numpy as np

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.cache.build import StoreWriter
from roadworks.driver.inference import SecondThoughts
from roadworks.driver.neural import NeuralDriver
from roadworks.mining.config import PairsConfig, Search
from roadworks.mining.failure import Failure, Lesson
from roadworks.mining.pairs import pairs
from roadworks.mining.recoveries import recoveries
from roadworks.scene.geometry import Array
from roadworks.store.results import JsonFile


class Findings(JsonFile):
    file_name = "findings.json"
    scenes: int = 0
    samples: dict[str, int] = {}
    """How many each failed scene gave."""


def mine(
    simulator: ClosedLoop, driver: NeuralDriver, search: Search, jpeg_quality: int, out: Path
) -> None:
    spec, findings = driver.network.spec, Findings(scenes=len(simulator.scenes))
    store = StoreWriter(spec.observation, spec.labels, jpeg_quality)
    thoughts = SecondThoughts(driver.network, next(driver.network.parameters()).device)
    for scene, (rollout, result) in zip(simulator.scenes, simulator.drive(driver), strict=True):
        if result.failure is None:
            continue
        failure = Failure(rollout, result.last_step, driver.cameras)
        if isinstance(search, PairsConfig):
            lessons = pairs(failure, driver, thoughts, search)
        else:
            lessons = recoveries(failure, driver.times_s, search)
        findings.samples[scene] = len(lessons)
        if lessons:
            steps = [lesson.step for lesson in lessons]
            labels = [_labels(failure, lesson) for lesson in lessons]
            store.add(failure.drive, failure.footage, steps, labels)
    for file in (store.write(out), findings):
        (out / file.file_name).write_bytes(file.encoded())


def _labels(failure: Failure, lesson: Lesson) -> dict[str, Array]:
    """In place of what the rollout went on to do. As in a log, they end with the recording."""
    scene, times_s = failure.rollout.scene, lesson.plan.times_s
    logged = scene.drive.covers(scene.times_s[lesson.step] + times_s[:, None])
    plans = {"waypoints": lesson.plan, "rejected": lesson.rejected}
    labels = {name: np.where(logged, plan.poses, np.nan) for name, plan in plans.items() if plan}
    return labels | {"actions": np.full((len(times_s), 2), np.nan)}
