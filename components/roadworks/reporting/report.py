"""A run's results as one page that needs no other file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from roadworks.reporting.charts import loss_chart
from roadworks.reporting.pages import render
from roadworks.reporting.statistics import Estimate, estimate
from roadworks.store.leaks import Leakage
from roadworks.store.results import Curves, DataCounts, Score, Scores, Verdict

_PDM_PARTS = {
    "nc": "no collision at fault",
    "dac": "on the drivable area",
    "ddc": "driving direction",
    "tlc": "traffic lights",
    "ep": "progress",
    "ttc": "time to collision",
    "lk": "lane keeping",
    "hc": "comfort, with the history",
    "ec": "comfort, from plan to plan",
}


@dataclass(frozen=True)
class Video:
    scene: str
    outcome: str
    mp4: bytes


@dataclass(frozen=True)
class BenchmarkResult:
    scores: Scores
    table: pd.DataFrame
    videos: Sequence[Video]

    @property
    def headline(self) -> Score:
        """The last trained policy's score."""
        learned = [score for score in self.scores.scores if score.by_seed]
        return learned[-1] if learned else self.scores.scores[0]

    @property
    def scale(self) -> float:
        """The value at which a bar is full."""
        return max(score.high or score.mean or 0 for score in self.scores.scores) or 1.0

    @property
    def legend(self) -> str:
        """What the abbreviations among the details stand for."""
        known = (name for name in self.headline.details if name in _PDM_PARTS)
        return "; ".join(f"{name}: {_PDM_PARTS[name]}" for name in known)

    def by_tag(self) -> dict[str, list[Estimate]]:
        """For each scene type, and then each tag, each policy's score."""
        table, scores = self.table, self.scores.scores
        typed = [table.assign(tags=table["scene_type"])] if "scene_type" in table else []
        tagged = pd.concat(each.explode("tags").sort_values("tags") for each in (*typed, table))
        return {
            tag: [estimate(rows[rows["policy"] == score.policy], score.metric) for score in scores]
            for tag, rows in tagged.groupby("tags", sort=False)
        }


@dataclass(frozen=True)
class Training:
    counts: DataCounts
    curves: Mapping[str, Curves]
    predictions_png: bytes

    @property
    def chart_svg(self) -> bytes:
        return loss_chart(self.curves)

    @property
    def last_validation(self) -> dict[str, dict[str, list[float]]]:
        """For each stage and loss, each seed's."""
        found: dict[str, dict[str, list[float]]] = {stage: {} for stage in self.curves}
        for stage, curves in self.curves.items():
            for name, points in (one for seed in curves.seeds.values() for one in seed.items()):
                if name.startswith("val/") and name != "val/loss":
                    loss = name.removeprefix("val/").replace("_", " ")
                    found[stage].setdefault(loss, []).append(points[max(points)])
        return found


@dataclass(frozen=True)
class Report:
    title: str
    benchmarks: Mapping[str, BenchmarkResult | None]
    """None where the evaluation failed."""
    checkpoints: Mapping[str, str]
    data_version: str | None
    training: Training | None
    """None where the run only evaluates."""
    verdict: Verdict | None = None
    leakage: Leakage | None = None

    def html(self) -> str:
        return render("report.html", vars(self))
