"""Lets each seed drive one shard's training logs, and stores what its failures teach."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import safetensors.numpy

from roadworks.cache.index import SAMPLES_FILE
from roadworks.driver.neural import NeuralDriver
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.mining.miner import Findings, mine
from roadworks.steps.config import MineStep
from roadworks.steps.context import Context
from roadworks.steps.simulating import simulator_of
from roadworks.store.artifacts import Link
from roadworks.store.hashing import hash_json

_LOGS_PER_STORE = 64


def run(context: Context) -> None:
    config = context.config(MineStep)
    number, shards = config.shard
    groups = list(enumerate(_groups(context, config)))[number::shards]
    checkpoints = context.inputs[config.stage].parts
    recipe = {key: value for key, value in config.identity().items() if key != "shard"}
    for seeds_done, (seed, checkpoint) in enumerate(checkpoints.items()):
        driver, total = cache(partial(_driver, context, config, checkpoint)), Findings()
        for done, (place, logs) in enumerate(groups):
            context.progress = (seeds_done + done / len(groups)) / len(checkpoints)
            version = hash_json({log.name: log.digest for log in logs})
            part = context.part("mined", recipe, {"checkpoint": checkpoint, "logs": version})
            link = part.find_or_build(partial(_write, context, config, driver, logs)).link
            found = Findings.model_validate_json(context.store.read(link, Findings.file_name))
            total.scenes, total.samples = total.scenes + found.scenes, total.samples | found.samples
            if any(found.samples.values()):
                context.parts[f"{seed}/{place:05d}"] = link
        (context.out / f"{seed}.json").write_bytes(total.encoded())
        print(
            f"{seed} failed {len(total.samples)} of {total.scenes} scenes, "
            f"which gave {sum(total.samples.values())} {config.search.kind}."
        )


def _groups(context: Context, config: MineStep) -> list[Sequence[LogVersion]]:
    """The same however many shards there are. In the order of their digests, logs are well mixed.

    It takes only logs with a map that are in the cache, since the leakage check knows of no others.
    """
    index, snapshot = context.inputs["index-cache"], context.read("snapshot", Snapshot)
    table = safetensors.numpy.load(context.store.read(index.link, SAMPLES_FILE))
    has_map = dict(zip(index.parts, table["mapped"][table["position"] == 0], strict=True))
    usable = (log for log in snapshot.having("train") if has_map.get(log.name))
    logs = sorted(usable, key=lambda log: log.digest)[: config.search.logs]
    return [logs[at : at + _LOGS_PER_STORE] for at in range(0, len(logs), _LOGS_PER_STORE)]


def _driver(context: Context, config: MineStep, checkpoint: Link) -> NeuralDriver:
    """With no selector and no veto, which would hide the network's mistakes."""
    return NeuralDriver.load(context.store.open(checkpoint), config.device)


def _write(
    context: Context,
    config: MineStep,
    driver: Callable[[], NeuralDriver],
    logs: Sequence[LogVersion],
    out: Path,
) -> None:
    with simulator_of(context, config, logs, driver().cameras) as simulator:
        mine(simulator, driver(), config.search, config.jpeg_quality, out)
