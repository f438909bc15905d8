"""Chooses the challenger among the last stage's seeds, and names the champion to be scored."""

import math

from roadworks.driver.config import DriverConfig
from roadworks.errors import UsageError
from roadworks.logs.versions import Snapshot
from roadworks.policies.config import Provenance
from roadworks.reporting.config import ContestStep
from roadworks.settings import module_of
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link, Store
from roadworks.store.code import code_identity
from roadworks.store.results import CHAMPION, Curves, JsonFile, Panel, seed_part
from roadworks.tracking.champions import Champion, History


class Contest(JsonFile):
    file_name = "contest.json"
    seed: int
    why_this_seed: str
    champion: int | None
    champion_code: dict[str, str]
    """Its network may be one that this recipe's steps do not declare."""
    champion_driver: DriverConfig
    """It drives as it did when it won, whatever the challenger's settings are."""


def run(context: Context) -> None:
    config, store = context.config(ContestStep), context.store
    checkpoints = context.inputs[config.stage].parts
    losses = dict(tuning_loss(store, link) for link in checkpoints.values())
    panel = context.read("tune", Panel) if "tune" in context.inputs else None
    seed, why = choose_seed(losses, context.read("snapshot", Snapshot), panel)
    history = History(store, config.model)
    rival = _rival(
        history, checkpoints[seed_part(seed)], config.driver, context.inputs["snapshot"].link
    )
    if rival is not None:
        context.parts[CHAMPION] = rival.checkpoint
    context.write(
        Contest(
            seed=seed,
            why_this_seed=why,
            champion=rival.version if rival else None,
            champion_code=_network_code(store, rival.checkpoint) if rival else {},
            champion_driver=DriverConfig.model_validate(rival.driver if rival else {}),
        )
    )
    print(why)


def choose_seed(
    tuning_losses: dict[int, float], snapshot: Snapshot, panel: Panel | None = None
) -> tuple[int, str]:
    """The seed, and a sentence that says why. With a panel, the losses only break ties."""
    if diverged := [seed for seed, loss in tuning_losses.items() if not math.isfinite(loss)]:
        raise UsageError(f"Seed {diverged[0]} has diverged: its validation loss is not finite.")
    first = min(tuning_losses)
    if len(tuning_losses) == 1:
        return first, f"Seed {first} is the only one."
    if snapshot.evaluates_on_validation:
        return first, (
            f"Seed {first} stands as the first. Validation and evaluation share logs, "
            "so choosing the best seed would flatter it."
        )
    if panel and (scores := panel.scores):
        best = min(tuning_losses, key=lambda seed: (-scores[seed], tuning_losses[seed]))
        return best, (
            f"Seed {best} has the best score of {len(tuning_losses)} seeds, "
            f"on {panel.scenes} tuning scenes."
        )
    best = min(tuning_losses, key=lambda seed: tuning_losses[seed])
    return best, f"Seed {best} has the lowest validation loss of {len(tuning_losses)} seeds."


def tuning_loss(store: Store, checkpoint: Link) -> tuple[int, float]:
    curves = Curves.model_validate_json(store.read(checkpoint, Curves.file_name))
    [(seed, named)] = curves.seeds.items()
    return seed, named["val/loss"][max(named["val/loss"])]


def _rival(
    history: History, challenger: Link, driver: DriverConfig, snapshot: Link
) -> Champion | None:
    champion = history.current
    if champion is None or not champion.is_same_as(challenger, driver.changes):
        return champion
    # The challenger holds the title already. On the data on which it won, naming the one that it
    # beat gives the evaluations the keys they had that night, so that none claims a GPU.
    same_data = champion.snapshot.digest == snapshot.digest
    return history.version(champion.version - 1) if same_data else None


def _network_code(store: Store, checkpoint: Link) -> dict[str, str]:
    provenance = Provenance.model_validate_json(store.read(checkpoint, Provenance.file_name))
    return code_identity([module_of(provenance.network.model.target)])
