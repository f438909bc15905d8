"""Installations of the peers in shims/peers/, and a shard's launch without a store."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import drives
import numpy as np
from pydantic import TypeAdapter

from roadworks.benchmarks.config import OfficialBenchmarkConfig
from roadworks.benchmarks.official.adapter import Crash, Shard
from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.rows import read_rows
from roadworks.benchmarks.official.shimmed import write_text
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import to_world

PEERS = Path(__file__).parent / "shims/peers"
SPEED, CURVATURE = 5.0, 0.05
ODYSSEY_START = np.array([100.0, 200.0, 3.0])


@dataclass
class Arc:
    """Plans the same arc whatever it sees, and remembers what that was."""

    speed: float = SPEED
    curvature: float = CURVATURE
    horizon_s: float = 6.4
    frame_ages_s: tuple = (1.0, 0.0)
    cameras: tuple = ("front",)
    seen: list = field(default_factory=list)

    def at(self, times_s):
        return drives.arc(self.speed * np.asarray(times_s), self.curvature)

    def plan(self, situations):
        self.seen += situations
        times_s = drives.times(self.horizon_s, 0.05)[1:]
        return [Plan(times_s, self.at(times_s)) for _ in situations]


def odyssey(data, kind="odyssey-nonreactive", route_m=70):
    """Three scenes, whose route bends left."""
    names = [f"odyssey_scene00{number}" for number in (1, 2, 3)]
    write_text(data / "scenes.csv", "scene,token\n" + "".join(f"{name},1\n" for name in names))
    write_text(data / "maps/nuplan-maps-v1.0.json", "{}")
    route = to_world(drives.arc(np.arange(route_m + 1.0), 0.02)[:, :2], ODYSSEY_START)
    for name in names:
        (data / name).mkdir(exist_ok=True)
        np.savez(data / name / "route.npz", route_xy=route)
    places = {"scene_list": data / "scenes.csv", "maps": data / "maps", "fixer_python": data}
    return _settings(kind, 3, places)


def hugsim(data):
    """Two scenarios. YAML would take the second one's place for a number."""
    scenarios = data / "HUGSIM/ss/scenarios/prechallenge345"
    for source, place, mode in [("nuscenes", "scene-0013", "easy_00"), ("waymo", "040", "hard_01")]:
        write_text(scenarios / source / f"{place}.yaml", f"scene_name: {place}\nmode: {mode}\n")
        (data / "HUGSIM/ss/scenes" / source / place).mkdir(parents=True)
    for folder in ("HUGSIM/3DRealCar", "maps"):
        (data / folder).mkdir()
    places = {"scene_list": scenarios, "data": data, "nuscenes": data}
    return _settings("hugsim", 2, places)


def navsim_v1(data):
    scores = {"12e4": 0.5, "0017": 1.0, "c0de": 0.75}
    for row, (token, score) in enumerate(scores.items()):
        _cache(data, f"log-{row // 2}", token, score)
    write_text(data / "split.yaml", f"tokens: [{', '.join(scores)}]")
    return _navsim(data, 1, len(scores))


def navsim_v2(data):
    """Two groups. Of a branch's followers, only the first starts where `Arc` ends."""
    start = np.array([664000.0, 3999000.0, 1.0])
    end = to_world(Arc().at([4.0])[0], start)
    groups = {"a": [(1.0, 0.5), (0.5, 0.5)], "b": [(0.8, 0.25), (0.0, 1.0)]}  # stages one and two
    for group, branches in groups.items():
        for side, (first, second) in enumerate(branches):
            _cache(data, f"log-{group}", f"{group}{side}", first, start)
            _cache(data, f"log-{group}", f"{group}{side}-near", second, end)
            _cache(data, f"log-{group}", f"{group}{side}-far", 0.1, to_world(np.ones(3) * 3, end))
    mapping = [
        [f"{g}0", f"{g}1", [[f"{g}0-{place}", f"{g}1-{place}"] for place in ("near", "far")]]
        for g in groups
    ]
    write_text(data / "split.yaml", json.dumps({"reactive_all_mapping": mapping}))
    for name in ("sensor_blobs", "synthetic_scene_pickles"):
        (data / "navhard_two_stage" / name).mkdir(parents=True)
    return _navsim(data, 2, 12)


INSTALL = {"odyssey": odyssey, "hugsim": hugsim, "navsim-v1": navsim_v1, "navsim-v2": navsim_v2}


def _cache(data, log, token, score, pose=(0, 0, 0)):
    state = {"rear_axle": dict(zip(["x", "y", "heading"], pose, strict=True))}
    path = data / "cache" / log / "unknown" / token / "metric_cache.pkl"
    write_text(path, json.dumps({"score": score, "ego_state": state}))


def _navsim(data, version, scenes):
    write_text(data / "nuplan-maps-v1.0.json", "{}")
    for name in ("navsim_logs", "sensor_blobs"):
        (data / name).mkdir()
    places = {"scene_list": data / "split.yaml", "metric_cache": data / "cache"}
    settings = _settings(f"navsim-v{version}", scenes, places | {"data": data, "maps": data})
    settings["simulator"]["env"]["VERSION"] = str(version)
    return settings | {"split": "made-up"}


def _settings(kind, scenes, places):
    env = {"PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}
    simulator = {"root": str(PEERS / kind.partition("-")[0]), "env": env}
    cameras = dict(drives.config("profile=full").benchmarks[kind].cameras)
    settings = {"kind": kind, "version": "peer", "cameras": cameras, "expected_scenes": scenes}
    return settings | {"simulator": simulator} | {key: str(path) for key, path in places.items()}


def adapter_for(settings, python, **changes):
    simulator = settings["simulator"] | {"python": python}
    fields = settings | {"simulator": simulator} | changes
    return open_adapter(TypeAdapter(OfficialBenchmarkConfig).validate_python(fields))


class Driven:
    """A shard whose processes have ended."""

    def __init__(self, adapter, driver, folder, scenes=slice(None)):
        self.adapter, self.folder = adapter, folder
        self.shard = Shard(tuple(adapter.scenes()[scenes]), folder, (), driver.cameras)
        adapter.prepare(self.shard)
        with adapter.serve(driver, self.shard):
            for process in adapter.processes(self.shard):
                env = {"PATH": os.environ["PATH"], **process.env, **process.installation.env}
                subprocess.run(process.command, cwd=process.installation.root, env=env, timeout=120)

    def file(self, pattern):
        return min(self.folder.rglob(pattern))

    @property
    def plans(self):
        """The first scene's, as the peer received them."""
        return np.array(json.loads(self.file("trace.json").read_text()))

    @property
    def table(self):
        return read_rows(self.adapter, self.shard)[0]

    @property
    def crashes(self):
        entries = self.adapter.read(self.shard)
        return {entry.scene: entry.reason for entry in entries if isinstance(entry, Crash)}
