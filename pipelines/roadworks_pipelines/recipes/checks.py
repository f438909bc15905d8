"""Finds mistyped names that a step would otherwise meet only when its turn comes."""

import fnmatch
from collections.abc import Iterable, Sequence

from roadworks.errors import UsageError
from roadworks.policies.config import PluginNetworkConfig
from roadworks.steps.config import SnapshotStep, TrainStep
from roadworks_pipelines.graph import Graph

_GENERATED_SPLITS = ("generated_train", "generated_val", "generated_test")


def check_names(graph: Graph) -> None:
    for name, step in graph.steps.items():
        config = step.config
        if isinstance(config, TrainStep) and not isinstance(config.model, PluginNetworkConfig):
            frozen = [module.partition(".")[0] for module in config.stage.frozen_modules]
            _require(f"{name}.frozen_modules", frozen, config.model.modules)
            _require(f"{name}.loss_weights", config.stage.loss_weights, config.model.losses)
        elif isinstance(config, SnapshotStep):
            for label, source in config.data.sources.items():
                splits = (*source.train, *source.val, *source.eval) if source.root is None else ()
                _require(f"data.sources.{label}", splits, _GENERATED_SPLITS)


def _require(setting: str, patterns: Iterable[str], known: Sequence[str]) -> None:
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise UsageError(f"{setting} names {pattern}. Choose from: {', '.join(known)}.")
