"""Runs Odyssey's batch evaluation in one traffic mode, with our shim as its planner."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from roadworks.benchmarks.official.adapter import Crash, Need, Process, Result, Scene, Shard
from roadworks.benchmarks.official.odyssey import results
from roadworks.benchmarks.official.odyssey.config import OdysseyConfig
from roadworks.benchmarks.official.result_files import read_csv
from roadworks.benchmarks.official.shimmed import SHIM_PACKAGE, ShimmedAdapter, write_text
from roadworks.shims.timing import ODYSSEY_AHEAD_S, ODYSSEY_STEP_S

if TYPE_CHECKING:
    import roadworks.shims.odyssey  # noqa: F401

_TRAFFIC = {"odyssey-nonreactive": "nr", "odyssey-reactive": "r"}
_CAMERAS = tuple(f"CAM_{view}" for view in ("F0", "L0", "L1", "L2", "R0", "R1", "R2", "B0"))
_PACKAGE_FOLDERS = ("OdysseyBenchmark", "OdysseyRenderer", "OdysseyTrafficAgent")
_AGENT, _CHOSEN, _CAMPAIGN = "agent.yaml", "scenes.txt", "campaign"


class Odyssey(ShimmedAdapter):
    config: OdysseyConfig
    metric = "route_ds"
    published_scenes = 100
    navigation = "Odyssey's road-level route"
    kept = (f"{_CAMPAIGN}/jobs/*.json", f"{_CAMPAIGN}/runs/*/*/odyssey_output/routeds_*.csv")

    def needs(self) -> Iterator[Need]:
        config, simulator = self.config, self.config.simulator
        install = f"Install github.com/SNU-ADR/Odyssey at {config.version}, and set"
        yield Need(simulator.python, f"{install} simulator.python to its simulator's interpreter.")
        runtime = f"{simulator.root}/OdysseyBenchmark/odyssey_runtime"
        yield Need(runtime, f"{install} simulator.root to the checkout.")
        yield Need(config.fixer_python, f"{install} fixer_python to its restorer's interpreter.")
        maps = f"{config.maps}/nuplan-maps-v1.0.json"
        yield Need(maps, "Download nuPlan's maps (v1.0), and set maps to their folder.")
        download = "Download the gated data set ADRLAB/odyssey-scenes (217 GB), and set scene_list"
        yield Need(config.scene_list, f"{download} to its scenes.csv.")

    def scenes(self) -> list[Scene]:
        names = read_csv(Path(self.config.scene_list), ["scene"], text=["scene"])["scene"]
        return [Scene(name, log=name, cameras=_CAMERAS) for name in sorted(names)]

    def prepare(self, shard: Shard) -> None:
        super().prepare(shard)
        write_text(shard.folder / _CHOSEN, "".join(f"{scene.name}\n" for scene in shard.scenes))
        write_text(shard.folder / _AGENT, json.dumps(self._agent(shard), indent=2))
        # Odyssey insists on a NAVSIM agent's config, even where an adapter never reads it.
        write_text(shard.folder / "navsim/planning/script/config/common/agent/unused.yaml", "")

    def _agent(self, shard: Shard) -> dict[str, Any]:
        folder = shard.folder
        return {
            "model": {
                "name": "roadworks",
                "python": self.config.simulator.python,
                "repo": str(folder),
                "adapter": f"{SHIM_PACKAGE}.odyssey:Planner",
                "extra_pythonpath": [str(folder)],
                "agent_config": "unused",
                "checkpoint": _AGENT,  # any file will do: the weights stay with our server
            },
            # The server keeps the earlier frames.
            "history_times_s": [0.0],
            "camera_times_s": {self.config.cameras[camera]: [0.0] for camera in shard.cameras},
            "navigation": {"driving_command": False, "sd_route": "features"},
            "output": {"plan_dt": ODYSSEY_STEP_S, "shape": [len(ODYSSEY_AHEAD_S), 3]},
        }

    def processes(self, shard: Shard) -> Sequence[Process]:
        config, simulator = self.config, self.config.simulator
        copies = {gpu: str(shard.folder / f"maps-{gpu}") for gpu in config.gpu_indices}
        copy = ["cp", "--recursive", "--dereference", "--no-preserve=mode", config.maps]
        options = {
            "agent": shard.folder / _AGENT,
            "scenes-root": Path(config.scene_list).parent,
            "scenes": f"@{shard.folder / _CHOSEN}",
            "react": _TRAFFIC[config.kind],
            "gpus": ",".join(map(str, copies)),
            "map-slots": ",".join(copies.values()),
            "output": shard.folder / _CAMPAIGN,
        }
        command = [simulator.python, "-m", "odyssey_runtime", "eval"]
        command += [f"--{name}={value}" for name, value in options.items()]
        env = {
            "PYTHONPATH": ":".join(f"{simulator.root}/{name}" for name in _PACKAGE_FOLDERS),
            "ODYSSEY_SIM_PY": simulator.python,
            "ODYSSEY_FIXER_PY": config.fixer_python,
            "OPENBLAS_CORETYPE": "Haswell",  # or its controller miscomputes on Sapphire Rapids
        }
        return [
            *(Process(f"maps-{gpu}", simulator, [*copy, to], "init") for gpu, to in copies.items()),
            Process("odyssey", simulator, command, env=env),
        ]

    def read(self, shard: Shard) -> Iterator[Result | Crash]:
        names = [scene.name for scene in shard.scenes]
        return results.read_campaign(shard.folder / _CAMPAIGN, names, _TRAFFIC[self.config.kind])

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        return results.summarise(table)
