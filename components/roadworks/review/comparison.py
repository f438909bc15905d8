"""Sets a candidate against a baseline: whether it helped, where, and what was changed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from roadworks.errors import RoadworksError
from roadworks.lineage.entrant import Entrant, Result
from roadworks.reporting.breakdown import Pair
from roadworks.reporting.statistics import NotComparable
from roadworks.reporting.summaries import FEW_LOGS, BenchmarkComparison, Comparison, DataDifference
from roadworks.review.leaderboard import trained_on_metric
from roadworks.store.identity import changed_fields

_SCENES_LISTED = 6
_NO_CHANGE = ("null → unset", "unset → null")
_SCORING_CODE = ("roadworks.benchmarks", "roadworks.scoring", "roadworks.sim")


def compare(baseline: Entrant, candidate: Entrant, videos: int, page: Path) -> Comparison:
    """Raises `NotComparable` if no benchmark can be compared."""
    benchmarks, refused = {}, {}
    for name in baseline.results | candidate.results:
        try:
            benchmarks[name] = _on_benchmark(baseline, candidate, name, videos)
        except NotComparable as refusal:
            refused[name] = str(refusal)
    if not benchmarks:
        reasons = (f"{name}: {reason}" for name, reason in refused.items())
        raise NotComparable("\n".join(["These results cannot be compared.", *reasons]))
    return Comparison(
        baseline=baseline.side,
        candidate=candidate.side,
        benchmarks=benchmarks,
        refused=refused,
        settings=_settings(baseline.settings(), candidate.settings()),
        data=_data(baseline.training_logs(), candidate.training_logs()),
        page=page,
    )


def _on_benchmark(
    baseline: Entrant, candidate: Entrant, name: str, videos: int
) -> BenchmarkComparison:
    sides = {"baseline": baseline, "candidate": candidate}
    if lacking := [side for side, entrant in sides.items() if name not in entrant.results]:
        raise NotComparable(f"The {lacking[0]} has no score on it.")
    before, after = baseline.results[name], candidate.results[name]
    difference = after.against(before)
    pair = Pair(before.rows, after.rows, difference.metric, difference.higher_is_better)
    found = BenchmarkComparison(
        difference=difference,
        warnings=list(_warnings(sides, name)),
        by_scene_type=pair.by_scene_type(),
        by_tag=pair.by_tag(),
        by_failure=pair.by_failure(),
        changed_most=pair.changed_most(max(videos, _SCENES_LISTED)),
    )
    if 1 < difference.logs < FEW_LOGS:
        found.warnings.append(f"An interval from {difference.logs} logs can miss rare failures.")
    if videos and found.changed_most and before.can_be_replayed:
        _add_videos(found, before, after, videos)
    return found


def _add_videos(found: BenchmarkComparison, before: Result, after: Result, count: int) -> None:
    """The figures stand without them, as on a machine that lacks the logs."""
    from roadworks.review.films import code_changed_since, film_pairs  # slow to import

    try:
        scenes = found.changed_most[:count]
        for scene, video in zip(scenes, film_pairs(before, after, scenes), strict=True):
            scene.video = video
        if code_changed_since(before) or code_changed_since(after):
            found.warnings.append("The videos replay the stored plans in a newer simulator.")
    except ValidationError:
        found.warnings.append("No videos: this version cannot read the benchmark's old settings.")
    except RoadworksError as error:
        found.warnings.append(f"No videos: {error}")


def _warnings(sides: dict[str, Entrant], benchmark: str) -> Iterator[str]:
    for side, entrant in sides.items():
        if entrant.results[benchmark].score.out_of_domain:
            yield f"The {side} is out of domain: it never trained on rendered images."
        if leaks := entrant.results[benchmark].leaks:
            yield f"The {side} met {leaks} of these scenes in training. Its report lists them."
        if trained_on_metric(entrant.side, benchmark):
            yield f"The {side} was trained on this benchmark's metric."
    codes = (entrant.results[benchmark].part().identity.code for entrant in sides.values())
    if edited := [name for name in changed_fields(*codes) if name.startswith(_SCORING_CODE)]:
        yield f"The benchmark's code differs between the two, in {edited[0]}."


def _settings(before: dict[str, Any], after: dict[str, Any]) -> dict[str, str]:
    """A stage that only one side has shows under `stages`, and not setting by setting."""
    shared = [section for section in before if section in after]
    changes = changed_fields(*({key: one[key] for key in shared} for one in (before, after)))
    return {name: one for name, one in changes.items() if one not in _NO_CHANGE}


def _data(before: dict[str, str] | None, after: dict[str, str] | None) -> DataDifference | None:
    if before is None or after is None:
        return None
    return DataDifference(
        baseline=len(before),
        candidate=len(after),
        added=sorted(after.keys() - before.keys()),
        removed=sorted(before.keys() - after.keys()),
        changed=sorted(log for log in before.keys() & after.keys() if before[log] != after[log]),
    )
