"""What both versions share: the devkit writes a shard's submission, and then scores that file."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd
import yaml

from roadworks.benchmarks.official.adapter import Crash, Need, Process, Result, Shard
from roadworks.benchmarks.official.navsim.config import NavsimConfig
from roadworks.benchmarks.official.navsim.submission import write_submission
from roadworks.benchmarks.official.result_files import DamagedResults, read_csv, read_json
from roadworks.benchmarks.official.shimmed import SHIM_PACKAGE, ShimmedAdapter, write_text
from roadworks.errors import UsageError

if TYPE_CHECKING:
    import roadworks.shims.navsim_agent
    import roadworks.shims.navsim_export  # noqa: F401

CAMERAS = tuple(f"cam_{view}" for view in ("f0", "l0", "l1", "l2", "r0", "r1", "r2", "b0"))
_FAILURES = {"no_at_fault_collisions": "collision_at_fault", "drivable_area_compliance": "offroad"}
Plans = Mapping[str, Mapping[str, Any]]
"""By token, as `shims.navsim_export` writes them."""

_SCRIPTS = "navsim/planning/script"
_CACHE_REMEDY = "Run this version's run_metric_caching.py on the split, and set metric_cache."
_CONFIGS, _CACHE, _PLANS, _SCORES = "configs", "metric_cache", "plans.json", "scores"


class Devkit(ShimmedAdapter):
    config: NavsimConfig
    navigation = "none"
    kept = (_PLANS, f"{_SCORES}/*.csv")
    columns: ClassVar[Sequence[str]]
    """The sub-scores in the devkit's table."""
    closing_row: ClassVar[str]
    """The `token` of its last row."""
    agent_arguments: ClassVar[dict[str, Any]] = {}
    """Those of the devkit's base class."""

    @abstractmethod
    def scene_filter(self, shard: Shard) -> dict[str, list[str]]:
        """The fields of the devkit's filter that choose the shard's tokens."""

    @abstractmethod
    def results(self, shard: Shard, rows: pd.DataFrame, plans: Plans) -> Iterable[Result | Crash]:
        """From the devkit's table, by token, which has a row and a plan for each scene."""

    @abstractmethod
    def predictions(self) -> dict[str, list[str]]:
        """The tokens under each of the submission file's keys."""

    def needs(self) -> Iterator[Need]:
        config, simulator = self.config, self.config.simulator
        install = f"Install github.com/autonomousvision/navsim at {config.version}, and set"
        yield Need(simulator.python, f"{install} simulator.python to its interpreter.")
        yield Need(f"{simulator.root}/{_SCRIPTS}", f"{install} simulator.root to the checkout.")
        yield Need(config.scene_list, f"{install} scene_list to its list for {config.split}.")
        download = "Download the test split with the devkit's scripts, and set data to the folder"
        for name in ("navsim_logs", "sensor_blobs"):
            yield Need(f"{config.data}/{name}", f"{download} that holds {name}/.")
        maps = f"{config.maps}/nuplan-maps-v1.0.json"
        yield Need(maps, "Download nuPlan's maps (v1.0), and set maps to their folder.")
        yield Need(config.metric_cache, _CACHE_REMEDY)

    def listed(self, key: str) -> Any:
        """A field of the scene list. It is read as text, since a token may look like a number."""
        try:
            return yaml.load(Path(self.config.scene_list).read_text(), yaml.CBaseLoader)[key]
        except (yaml.YAMLError, KeyError, TypeError, IsADirectoryError):
            raise UsageError(f"{self.config.scene_list} is no NAVSIM split with {key}.") from None

    def cached(self, tokens: Sequence[str]) -> dict[str, Path]:
        """Each token's `LOG/TYPE/TOKEN/metric_cache.pkl`. The devkit would skip one without."""
        root = Path(self.config.metric_cache).absolute()
        found = {path.parent.name: path for path in root.glob("*/*/*/metric_cache.pkl")}
        if missing := [token for token in tokens if token not in found]:
            lack = f"{len(missing)} of {len(tokens)} scenes, such as {missing[0]}"
            raise UsageError(f"The metric cache {root} lacks {lack}. {_CACHE_REMEDY}")
        return {token: found[token] for token in tokens}

    def prepare(self, shard: Shard) -> None:
        super().prepare(shard)
        files = self.cached([scene.name for scene in shard.scenes]).values()
        # The scorer takes its scenes from this index. The cache's own may name where it once was.
        index = "".join(f"{line}\n" for line in ("file_name", *files))
        write_text(shard.folder / _CACHE / "metadata/shard.csv", index)
        chosen = {"log_names": sorted(set(map(log_of, files))), **self.scene_filter(shard)}
        agent = {"_target_": f"{SHIM_PACKAGE}.navsim_agent.Agent", "folder": str(shard.folder)}
        groups = {
            "agent": agent | self.agent_arguments,
            "train_test_split": {"defaults": [self.config.split, "_self_"], "scene_filter": chosen},
        }
        for group, fields in groups.items():
            write_text(shard.folder / _CONFIGS / group / "roadworks.yaml", json.dumps(fields))

    def processes(self, shard: Shard) -> Sequence[Process]:
        simulator, folder = self.config.simulator, shard.folder
        submission, cache = folder / "plans/submission.pkl", folder / _CACHE

        def script(name: str, **overrides: object) -> list[str]:
            command = [
                simulator.python,
                f"{_SCRIPTS}/{name}.py",
                f"--config-dir={folder / _CONFIGS}",
            ]
            quoted = [f"{key}='{value}'" for key, value in overrides.items()]
            return [*command, "train_test_split=roadworks", *quoted]

        nobody = dict.fromkeys(["team_name", "authors", "email", "institution", "country"], "")
        plan = script(
            "run_create_submission_pickle",
            agent="roadworks",
            output_dir=submission.parent,
            **nobody,
        )
        export = [simulator.python, "-m", f"{SHIM_PACKAGE}.navsim_export"]
        export += map(str, [submission, cache, folder / _PLANS])
        score = script(
            "run_pdm_score_from_submission",
            submission_file_path=submission,
            metric_cache_path=cache,
            output_dir=folder / _SCORES,
        )
        env = {
            "PYTHONPATH": f"{folder}:{simulator.root}",
            "OPENSCENE_DATA_ROOT": self.config.data,
            "NUPLAN_MAPS_ROOT": self.config.maps,
            "NUPLAN_MAP_VERSION": "nuplan-maps-v1.0",
            "NAVSIM_EXP_ROOT": str(folder),
        }
        return [
            Process("plan", simulator, plan, "init", env=env),
            Process("export", simulator, export, "init", env=env),
            Process("score", simulator, score, env=env),
        ]

    def read(self, shard: Shard) -> Iterator[Result | Crash]:
        if not (shard.folder / _PLANS).exists():
            return
        plans, tokens = read_json(shard.folder / _PLANS), [scene.name for scene in shard.scenes]
        # The devkit leaves out a scene that it cannot load, and then its scorer writes no table.
        if unplanned := [token for token in tokens if token not in plans]:
            yield from (Crash(token, "NAVSIM made no plan for it.") for token in unplanned)
            return
        for path in sorted((shard.folder / _SCORES).glob("*.csv"))[-1:]:
            table = read_csv(path, ["token", "valid", "score", *self.columns], text=["token"])
            rows = table.set_index("token")
            if absent := [
                token for token in [self.closing_row, *tokens] if token not in rows.index
            ]:
                raise DamagedResults(path, f"it has no row {absent[0]}")
            yield from self.results(shard, rows, plans)

    def write_extras(self, shards: Sequence[Path], out: Path) -> None:
        plans: dict[str, Any] = {}
        for folder in shards:
            if (folder / _PLANS).exists():
                plans |= read_json(folder / _PLANS)
        predictions = {
            key: {token: plans[token]["poses"] for token in tokens if token in plans}
            for key, tokens in self.predictions().items()
        }
        write_submission(predictions, self.config.team, out / "submission.pkl")


def log_of(cache_file: Path) -> str:
    return cache_file.parents[2].name


def failure_of(metrics: Mapping[str, Any]) -> str | None:
    return next((name for part, name in _FAILURES.items() if metrics[part] < 1), None)
