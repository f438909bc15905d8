"""Takes an official benchmark from `roadworks evaluate` to the report. PYTEST_DONT_REWRITE

An adapter's test sets `simulator.python` and `simulator.root` to a peer that speaks the
benchmark's protocol, and the real launch does the rest:

    model = steady_checkpoint(tmp_path / "model", speed=5, curvature=0.05)
    done = evaluate(tmp_path, model, "benchmarks=[hugsim]", "benchmarks.hugsim.data=…")
    assert done.score("hugsim")["mean"] == …
"""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import drives
import pandas as pd
import psutil
from commands import Home, importing_from

TESTS = Path(__file__).parent
WITH_PLUGINS = importing_from(TESTS)


def steady_checkpoint(folder, speed=5.0, curvature=0.0, seed=0, wary=False, overrides=()):
    """A real checkpoint that plans the same arc whatever it sees. A speed of NaN gives NaN."""
    import networks
    import torch

    from roadworks.policies.checkpoint import save_checkpoint
    from roadworks.policies.config import Provenance

    network = networks.network(
        *overrides, model=lambda _: networks.WARY if wary else networks.PLUGIN
    )
    labels, last = network.spec.labels, network.layers[-1]
    times_s = drives.times(labels.waypoints * labels.waypoint_step_s, labels.waypoint_step_s)[1:]
    last.weight.data.zero_()
    last.bias.data.copy_(torch.from_numpy(drives.arc(speed * times_s, curvature)).flatten())
    folder.mkdir(parents=True)
    about = Provenance(network=network.spec, seed=seed, stage={}, steps=0, trained_on=("rendered",))
    save_checkpoint(network, about, folder)
    return folder


@dataclass
class Evaluation:
    home: Home
    outcome: dict

    def step(self, name):
        return next(step for step in self.outcome["steps"] if step["name"] == name)

    def score(self, benchmark):
        [score] = [one for one in self.outcome["scores"] if one["benchmark"] == benchmark]
        return score

    def folder(self, benchmark):
        """The step's artifact. Extra files are in `checkpoint/seed-0/`."""
        return Path(self.step(f"evaluate-{benchmark}")["uri"])

    def rows(self, benchmark):
        """One for each scene, seed and rollout."""
        every = self.folder(benchmark) / "all-rows.parquet"
        return pd.read_parquet(every if every.exists() else every.with_name("scenes.parquet"))

    def error(self, benchmark):
        steps = (self.step(f"{kind}-{benchmark}") for kind in ("scenes", "evaluate"))
        return next(step["error"] for step in steps if step["error"])

    @property
    def report(self):
        return Path(self.outcome["report"]).read_text()


def evaluate(folder, model, *overrides, status=0):
    """A second call with the same `folder` shares the first one's store."""
    home = Home(folder / "home", WITH_PLUGINS)
    outcome = home.json("evaluate", model, "tracking.enabled=false", *overrides, status=status)
    return Evaluation(home, outcome)


class ToySimulator:
    """An installation of plugins/toy_simulator.py, with the scenes s1 to s6 from three logs."""

    def __init__(self, root):
        self.root = root
        root.mkdir()
        shutil.copy(TESTS / "plugins/toy_simulator.py", root)
        self.befall()
        self.list_scenes()

    def list_scenes(self, **changes):
        scenes = [
            {"name": f"s{number}", "log": f"log-{(number + 1) // 2}", "cameras": ["front"]}
            for number in range(1, 7)
        ]
        scenes = [scene | changes.get(scene["name"], {}) for scene in scenes]
        (self.root / "scenes.json").write_text(json.dumps(scenes))

    def befall(self, **mishaps):
        """Also forgets what was driven."""
        (self.root / "mishaps.json").write_text(json.dumps(mishaps))
        for notes in ("driven.txt", "pids.txt"):
            (self.root / notes).write_text("")

    @property
    def driven(self):
        return sorted((self.root / "driven.txt").read_text().split())

    @property
    def survivors(self):
        return [
            pid for pid in map(int, (self.root / "pids.txt").read_text().split()) if _lives(pid)
        ]

    def settings(self, **changes):
        return {
            "kind": "plugin-simulator",
            "target": "plugins.simulator:Toy",
            "simulator": {"python": sys.executable, "root": str(self.root), "image": "toy:1"},
            "version": "v1",
            "scene_list": str(self.root / "scenes.json"),
            "expected_scenes": 6,
            "cameras": {"front": "front"},
        } | changes

    def override(self, **changes):
        """Adds it as the benchmark `toy`."""
        return f"++benchmarks.toy={_in_hydra_syntax(self.settings(**changes))}"


def _in_hydra_syntax(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ",".join(f"{key}:{_in_hydra_syntax(item)}" for key, item in value.items()) + "}"


def _lives(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
