"""Who drives in an evaluation, and how their rows become scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.policies.config import Provenance
from roadworks.reporting.statistics import estimate
from roadworks.scene.config import FRONT_ONLY, Cameras
from roadworks.settings import module_of
from roadworks.steps.contest import Contest
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link
from roadworks.store.results import Score, result_part


@dataclass(frozen=True)
class Contestant:
    policy: str
    seed: int | None = None
    checkpoint: Link | None = None
    """None for a control."""
    knows_rendered_images: bool = True
    modules: tuple[str, ...] = ()
    cameras: Cameras = FRONT_ONLY
    driver: DriverConfig = PLAIN

    @property
    def name(self) -> str:
        return result_part(self.policy, self.seed)

    @property
    def inputs(self) -> dict[str, Link]:
        return {"checkpoint": self.checkpoint} if self.checkpoint else {}

    def labelled(self, rows: pd.DataFrame, scorer: str) -> pd.DataFrame:
        foreign = rows["rendered"] & (not self.knows_rendered_images)
        who = {"policy": self.policy, "seed": self.seed}
        options = {"selector": self.driver.selector, "veto": self.driver.veto}
        return rows.assign(out_of_domain=foreign, **who, **options, scorer=scorer)


def trained_contestants(
    context: Context, stages: Sequence[str], driver: DriverConfig
) -> Iterator[Contestant]:
    # The champion gets rows but no score of this run. Its results have the key that they had
    # when it was the challenger, so it drives again only if the scenes or the scorer differ.
    checkpoints = []
    if contest := context.inputs.get("contest"):
        own_driver = context.read("contest", Contest).champion_driver
        checkpoints += [(policy, link, own_driver) for policy, link in contest.parts.items()]
    for stage in stages:
        checkpoints += [(stage, link, driver) for link in context.inputs[stage].parts.values()]
    for policy, link, config in checkpoints:
        provenance = Provenance.model_validate_json(context.store.read(link, Provenance.file_name))
        yield Contestant(
            policy,
            provenance.seed,
            link,
            knows_rendered_images="rendered" in provenance.trained_on,
            modules=(module_of(provenance.network.model.target),),
            cameras=provenance.network.observation.cameras,
            driver=config,
        )


def cameras_of(contestants: Iterable[Contestant]) -> Cameras:
    """All that any of them needs, so that they are scored on the same scenes."""
    return tuple(sorted({*FRONT_ONLY, *(name for one in contestants for name in one.cameras)}))


@dataclass(frozen=True)
class Scoring:
    """What the scores of one benchmark share."""

    benchmark: str
    official: bool
    metric: str
    scorer: str

    def score(self, policy: str, rows: pd.DataFrame, details: Mapping[str, float]) -> Score:
        by_seed = {seed: estimate(own, self.metric).mean for seed, own in rows.groupby("seed")}
        return Score(
            **vars(self),
            policy=policy,
            **estimate(rows, self.metric)._asdict(),
            out_of_domain=bool(rows["out_of_domain"].any()),
            selector=bool(rows["selector"].any()),
            veto=bool(rows["veto"].any()),
            by_seed=by_seed,
            details={key: None if pd.isna(value) else value for key, value in details.items()},
        )
