"""An adapter. Its config: `{kind: plugin-simulator, target: plugins.simulator:Toy, …}`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from roadworks.benchmarks.official.adapter import Adapter, Crash, Need, Process, Result, Scene
from roadworks.benchmarks.official.result_files import read_json
from roadworks.scene.driving import Frame, Situation
from roadworks.scene.geometry import Polyline


class Toy(Adapter):
    """For toy_simulator.py, which asks over HTTP how far the ego goes in a second."""

    metric, published_scenes, navigation, kept = "toy_score", 6, "none", ("results/*.json",)

    def needs(self):
        simulator = self.config.simulator
        yield Need(simulator.python, "Install Python, and set simulator.python.")
        yield Need(f"{simulator.root}/toy_simulator.py", "Get the toy, and set simulator.root.")

    def scenes(self):
        return TypeAdapter(list[Scene]).validate_json(Path(self.config.scene_list).read_bytes())

    def prepare(self, shard):
        (shard.folder / "scenes.txt").write_text(" ".join(scene.name for scene in shard.scenes))

    @contextmanager
    def serve(self, driver, shard):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                frames = [Frame(0.0, np.zeros((8, 8, 3), np.uint8), one) for one in driver.cameras]
                speed, no_route = float(self.path[1:]), Polyline(np.zeros((1, 2)))
                [plan] = driver.plan([Situation(0.0, np.zeros(3), speed, no_route, 0.0, frames)])
                self.send_response(200)
                self.end_headers()
                self.wfile.write(str(plan.at(1.0)[0]).encode())

        with HTTPServer(("127.0.0.1", shard.ports[0]), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def processes(self, shard):
        simulator, (policy, renderer, *_) = self.config.simulator, shard.ports
        toy = [simulator.python, "-S", "toy_simulator.py", str(shard.folder)]
        return [
            Process("setup", simulator, [*toy, "setup"], "init"),
            Process("renderer", simulator, [*toy, "render", str(renderer)], "service", renderer),
            Process("toy", simulator, [*toy, "drive", str(renderer), str(policy)]),
        ]

    def read(self, shard):
        for path in sorted(shard.folder.glob("results/*.json")):
            if "error" in (found := read_json(path)):
                yield Crash(path.stem, found["error"])
            else:
                failure = "stood_still" if found["metres"] == 0 else None
                yield Result(path.stem, min(10 * found["metres"], 100), found, failure)

    def details(self, table):
        return {"metres": table["metres"].mean()}

    def write_extras(self, shards, out):
        names = {path.stem for folder in shards for path in folder.glob("results/*.json")}
        (out / "submission.json").write_text(json.dumps(sorted(names)))
