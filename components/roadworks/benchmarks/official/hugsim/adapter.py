"""Runs HUGSIM_garage's benchmark script, with our shim as its agent."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import yaml

import roadworks.shims.hugsim  # noqa: F401
from roadworks.benchmarks.official.adapter import Crash, Need, Process, Result, Scene, Shard
from roadworks.benchmarks.official.hugsim import results
from roadworks.benchmarks.official.hugsim.config import HugsimConfig
from roadworks.benchmarks.official.shimmed import SHIM_PACKAGE, ShimmedAdapter, write_text
from roadworks.errors import UsageError

_SET, _AGENT = "prechallenge345", "roadworks"
_ASSETS = ("HUGSIM/3DRealCar", "HUGSIM/ss/scenes")
_FRONT = ("CAM_FRONT", "CAM_FRONT_LEFT", "CAM_FRONT_RIGHT")
_BACK = ("CAM_BACK", "CAM_BACK_LEFT", "CAM_BACK_RIGHT")
# The others' rear views are black.
_CAMERAS = {"nuscenes": _FRONT + _BACK, "pandaset": _FRONT + _BACK}
_DATA, _OUT, _LAUNCHER = "data", "out", "agent.sh"


class Hugsim(ShimmedAdapter):
    config: HugsimConfig
    metric = "hd_score"
    published_scenes = 345
    navigation = "none"
    kept = (f"{_OUT}/{_SET}/*/*/*.json",)

    def needs(self) -> Iterator[Need]:
        config, simulator = self.config, self.config.simulator
        install = f"Install github.com/valeoai/HUGSIM_garage at {config.version}, and set"
        yield Need(simulator.python, f"{install} simulator.python to its interpreter.")
        yield Need(f"{simulator.root}/run_benchmark.py", f"{install} simulator.root to it.")
        fetch = "Fetch HUGSIM's data (41 GB) with its prepare_benchmark.py, and set"
        for asset in _ASSETS:
            yield Need(f"{config.data}/{asset}", f"{fetch} data to the folder that holds HUGSIM/.")
        yield Need(config.scene_list, f"{fetch} scene_list to HUGSIM/ss/scenarios/{_SET} in it.")
        maps = "Download nuScenes' map expansion, and set nuscenes to the folder that holds maps/."
        yield Need(f"{config.nuscenes}/maps", maps)

    def scenes(self) -> list[Scene]:
        return [scene for scene, _ in self._scenarios()]

    def _scenarios(self) -> Iterator[tuple[Scene, Path]]:
        for path in sorted(Path(self.config.scene_list).glob("*/*.yaml")):
            try:  # as text, since a scene may be named 040
                scenario = yaml.load(path.read_text(), yaml.BaseLoader)
                source, place, mode = path.parent.name, scenario["scene_name"], scenario["mode"]
            except (yaml.YAMLError, KeyError, TypeError) as error:
                raise UsageError(f"{path} is no HUGSIM scenario: {error!r}") from None
            name, tags = f"{source}-{place}_{mode}", (source, mode.partition("_")[0])
            yield Scene(name, place, _CAMERAS.get(source, _FRONT), tags=tags), path

    def prepare(self, shard: Shard) -> None:
        """The script drives a whole set, so it is shown a data tree whose set is this shard."""
        super().prepare(shard)
        data, chosen = shard.folder / _DATA, {scene.name for scene in shard.scenes}
        for scene, path in self._scenarios():
            if scene.name in chosen:
                copy = data / "HUGSIM/ss/scenarios" / _SET / path.parent.name / path.name
                write_text(copy, path.read_text())
        for asset in _ASSETS:
            (data / asset).symlink_to(Path(self.config.data, asset).absolute())
        folder, python = str(shard.folder), self.config.simulator.python
        agent = [python, "-m", f"{SHIM_PACKAGE}.hugsim", folder]
        # HUGSIM passes a GPU's index and the episode's folder.
        launch = shlex.join(["exec", "env", f"PYTHONPATH={folder}", *agent])
        write_text(shard.folder / _LAUNCHER, f'{launch} "$2"\n')

    def processes(self, shard: Shard) -> Sequence[Process]:
        config, simulator = self.config, self.config.simulator
        command = [simulator.python, "run_benchmark.py", "--agents", _AGENT, "--set", _SET]
        command += ["--slots", *config.slots]
        command += ["--data", str(shard.folder / _DATA), "--out", str(shard.folder / _OUT)]
        command += ["--", "--obs_channels", "rgb"]
        command += ["--deterministic_tracker"] * config.deterministic_tracker
        command += ["--before_fixes"] * config.before_fixes
        launcher = str(shard.folder / _LAUNCHER)
        env = {f"HUGSIM_AD_{_AGENT.upper()}": launcher, "NUSCENES_RAW": config.nuscenes}
        return [Process("hugsim", simulator, command, env=env)]

    def read(self, shard: Shard) -> Iterator[Result | Crash]:
        for scene in shard.scenes:
            source, _, episode = scene.name.partition("-")
            folder = shard.folder / _OUT / _SET / f"{source}_{_AGENT}" / episode
            if folder.exists():
                yield results.read_episode(folder, scene.name)

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        return results.summarise(table)
