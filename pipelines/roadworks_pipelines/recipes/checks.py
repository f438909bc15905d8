"""Finds mistyped names and times that a step would otherwise meet only when its turn comes."""

import fnmatch
from collections.abc import Iterable, Sequence

from roadworks.errors import UsageError
from roadworks.policies.config import PluginNetworkConfig
from roadworks.settings import Settings
from roadworks.steps.config import CacheShardStep, SnapshotStep, TrainStep
from roadworks_pipelines.graph import Graph

_GENERATED_SPLITS = ("generated_train", "generated_val", "generated_test")
_GENERATED_FRAME_S = 0.5


def check_names(graph: Graph) -> None:
    for name, step in graph.steps.items():
        config = step.config
        _check_future(name, config)
        if isinstance(config, TrainStep) and not isinstance(config.model, PluginNetworkConfig):
            frozen = [module.partition(".")[0] for module in config.stage.frozen_modules]
            _require(f"{name}.frozen_modules", frozen, config.model.modules)
            _require(f"{name}.loss_weights", config.stage.loss_weights, config.model.losses)
        elif isinstance(config, SnapshotStep):
            for label, source in config.data.sources.items():
                splits = (*source.train, *source.val, *source.eval) if source.root is None else ()
                _require(f"data.sources.{label}", splits, _GENERATED_SPLITS)


def _check_future(name: str, config: Settings) -> None:
    if isinstance(config, TrainStep) and config.stage.future_frames > len(config.labels.future_s):
        raise UsageError(
            f"{name}.future_frames is {config.stage.future_frames}, "
            f"but labels.future_s names only {len(config.labels.future_s)}."
        )
    if isinstance(config, CacheShardStep):
        generated = any(source.root is None for source in config.data.sources.values())
        between_s = [time_s for time_s in config.labels.future_s if time_s % _GENERATED_FRAME_S]
        if generated and between_s:
            raise UsageError(
                f"labels.future_s asks for a frame {between_s[0]:g} s ahead, "
                f"but generated logs have one every {_GENERATED_FRAME_S} s."
            )


def _require(setting: str, patterns: Iterable[str], known: Sequence[str]) -> None:
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise UsageError(f"{setting} names {pattern}. Choose from: {', '.join(known)}.")
