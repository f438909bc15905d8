"""Scores tries of VITAL's actor in training scenes, and gives each seed a table to learn from.

All but the actor is frozen, so what an action earns in a scene never changes: it is scored once.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from roadworks.cache.index import SAMPLES_FILE
from roadworks.cache.loader import Samples
from roadworks.cache.summary import LogSummary
from roadworks.errors import UsageError
from roadworks.logs.config import DataConfig
from roadworks.logs.log import read_with
from roadworks.logs.roots import DataRoot
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.policies.checkpoint import load_weights
from roadworks.policies.device import choose_device, mixed_precision
from roadworks.policies.vital.actor import ACTIONS
from roadworks.policies.vital.config import HardScenesConfig
from roadworks.policies.vital.policy import Vital
from roadworks.scene.geometry import Array
from roadworks.scoring.pdm.scene import AGENT_TIMES_S, HISTORY_TIMES_S, PLAN_TIMES_S
from roadworks.steps.config import HardScenesStep
from roadworks.steps.context import Context
from roadworks.store.artifacts import Link
from roadworks.store.results import seed_part
from roadworks.training.rewards import Rewards, rewards_of, split_scenes

_TRAINING_LOGS_PER_VALIDATION_LOG = 10


@dataclass(frozen=True)
class _Scenes:
    """M of one log's samples."""

    log: LogVersion
    rows: Array  # (M,) of the cache's index
    times_s: Array  # (M,)


def run(context: Context) -> None:
    config = context.config(HardScenesStep)
    for seed in config.seeds:
        start = context.inputs[config.start_from].parts[seed_part(seed)]
        inputs = {"cache": context.inputs["index-cache"].link, "start": start}
        part = context.part("tries", config.identity() | {"seeds": [seed]}, inputs)
        table = part.find_or_build(partial(_search, context, config, seed, start))
        context.parts[seed_part(seed)] = table.link


def _search(context: Context, config: HardScenesStep, seed: int, start: Link, out: Path) -> None:
    samples, rng = (
        Samples(context.store, context.inputs["index-cache"]),
        np.random.default_rng(seed),
    )
    candidates = list(_candidates(context, samples, config.search, rng))
    network = Vital(config)
    load_weights(network, context.store.open(start), new_modules=["actor"])
    network.to(choose_device(config.device)).eval()
    torch.set_num_threads(1)  # the scorer's processes are forked from this one
    shapes = ((len(one.rows), config.search.tries, ACTIONS) for one in candidates)
    actions = [rng.standard_normal(shape, np.float32) for shape in shapes]
    plans = list(map(partial(_plans, network, samples), candidates, actions))
    score = partial(_rewards, config.data, context.log_roots(config.data))
    rewards = context.map(score, list(zip(candidates, plans, strict=True)))

    rows = np.concatenate([one.rows for one in candidates])
    scores = np.concatenate([one.scores for one in rewards])
    trains = ~samples.table["validation"][rows]
    if (scored := trains & np.isfinite(scores[:, 0])).sum() == 0:
        faults = sum((one.unscorable for one in rewards), Counter[str]())
        raise UsageError(
            "The actor needs the PDM score, and every training scene that was searched "
            f"{' or '.join(faults)}. actor=null leaves the actor out."
        )
    hard, anchors = split_scenes(scores, trains, config.search, rng)
    earned = np.where(hard[:, None], scores[:, 1:], np.nan).astype(np.float32)
    tries = np.dstack([np.concatenate(actions), earned])[hard | anchors]
    table = {name: column[rows[hard | anchors]] for name, column in samples.table.items()}
    safetensors.numpy.save_file(table | {"tries": tries}, out / SAMPLES_FILE)
    print(
        f"Seed {seed} scores {100 * scores[scored, 0].mean():.1f} in {scored.sum()} training "
        f"scenes. {(hard & trains).sum()} are hard, and {(anchors & trains).sum()} are anchors."
    )


def _candidates(
    context: Context, samples: Samples, search: HardScenesConfig, rng: np.random.Generator
) -> Iterator[_Scenes]:
    """Of random logs, random samples with the past and the future that the scorer needs."""
    stores, table = list(context.inputs["index-cache"].parts.items()), samples.table
    versions = {log.name: log for log in context.read("snapshot", Snapshot).logs}
    firsts = rng.permutation(np.flatnonzero(table["position"] == 0))
    firsts = firsts[np.argsort(~table["mapped"][firsts], kind="stable")]  # the scorer needs one
    held_out = table["validation"][firsts]
    validation_logs = max(search.logs // _TRAINING_LOGS_PER_VALIDATION_LOG, 1)
    for first in (*firsts[~held_out][: search.logs], *firsts[held_out][:validation_logs]):
        name, link = stores[table["log"][first]]
        summary = LogSummary.model_validate_json(context.store.read(link, LogSummary.file_name))
        times_s = np.array(summary.times_s)
        spare_s = np.minimum(
            times_s + HISTORY_TIMES_S[0], times_s[-1] - times_s - AGENT_TIMES_S[-1]
        )
        order = np.lexsort([rng.random(len(times_s)), -spare_s.clip(max=0)])
        positions = np.sort(order[: search.scenes_per_log])
        yield _Scenes(versions[name], first + positions, times_s[positions])


@torch.no_grad()
def _plans(network: Vital, samples: Samples, scenes: _Scenes, actions: Array) -> Array:
    """(M, 1 + G, 8, 3): the planner's, and then what each of `actions` (M, G, 6) makes of it."""
    assert network.actor is not None
    device, step_s = network.basis.mean.device, network.spec.labels.waypoint_step_s
    with mixed_precision(device):
        base = network.base_plan(samples.read(scenes.rows).inputs.to(device))[0][:, None]
    changes = network.actor.change(torch.from_numpy(actions).to(device), network.basis)
    plans = torch.cat([base, base + changes], dim=1).cpu().numpy()
    return plans[:, :, np.round(PLAN_TIMES_S / step_s).astype(int) - 1]


def _rewards(
    data: DataConfig, roots: Mapping[str, DataRoot], job: tuple[_Scenes, Array]
) -> Rewards:
    scenes, plans = job
    with scenes.log.borrowed(roots) as folder:
        drive = read_with(data.sources[scenes.log.source].reader, folder).drive
        return rewards_of(drive, scenes.times_s, plans)
