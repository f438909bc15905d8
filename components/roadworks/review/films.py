"""Films any scene of a built-in benchmark, from the log and the plans that were stored."""

from collections.abc import Iterator, Sequence

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.driver.recording import PLANS_FILE, Replay
from roadworks.errors import UsageError
from roadworks.lineage.entrant import Result
from roadworks.logs.log import read_with
from roadworks.logs.versions import Snapshot
from roadworks.reporting.summaries import ChangedScene
from roadworks.scene.config import FRONT_ONLY, Cameras
from roadworks.settings import imported, module_of
from roadworks.sim.video import side_by_side, write_video
from roadworks.steps.config import EvaluateStep
from roadworks.steps.context import Context
from roadworks.steps.gate import inputs_of
from roadworks.store.code import code_identity


def film_pairs(
    baseline: Result, candidate: Result, scenes: Sequence[ChangedScene]
) -> Iterator[bytes | None]:
    """An MP4 for each scene, with the baseline on the left. None if it has no pictures."""
    run, task = candidate.run, candidate.task
    with run.store.draft() as folder:
        context = Context(run, task, candidate.artifact.identity, inputs_of(run, task), folder, 1)
        cameras = tuple(candidate.part().identity.config.get("cameras", FRONT_ONLY))
        benchmark = _benchmark_on(context, {scene.log for scene in scenes}, cameras)
        for scene in scenes:
            if scene.scene not in benchmark.scenes:
                raise UsageError(f"The benchmark no longer finds the scene {scene.scene}.")
            left = benchmark.film(scene.scene, _replay(baseline, scene.baseline.seed))
            right = benchmark.film(scene.scene, _replay(candidate, scene.candidate.seed))
            if left:
                write_video(side_by_side(left, right), folder / "pair.mp4")
            yield (folder / "pair.mp4").read_bytes() if left else None


def code_changed_since(result: Result) -> bool:
    target = EvaluateStep.model_validate(result.task.config).benchmark.target
    return not code_identity([module_of(target)]).items() <= result.part().identity.code.items()


def _benchmark_on(context: Context, logs: set[str], cameras: Cameras) -> Benchmark:
    config = context.config(EvaluateStep)
    data, roots = config.data, context.log_roots(config.data)
    kind: type[Benchmark] = imported(config.benchmark.target)
    benchmark = kind(config.benchmark, data.missing_camera, cameras)
    for log in context.read("snapshot", Snapshot).having("eval"):
        if log.name in logs:
            benchmark.add(read_with(data.sources[log.source].reader, log.checked_folder(roots)))
    return benchmark


def _replay(result: Result, seed: int) -> Replay:
    if PLANS_FILE not in (part := result.part(seed)).files:
        raise UsageError(f"The run {result.run.id} kept no plans.")
    return Replay(result.run.store.open(part.link))
