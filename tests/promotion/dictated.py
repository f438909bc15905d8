"""A benchmark whose score the test dictates. No key sees it, so stored results keep theirs."""

import os

from roadworks.benchmarks.benchmark import Benchmark


class Dictated(Benchmark):
    scorer, metric, higher_is_better = "dictated/1", "score", True

    def add(self, log):
        self.scenes[f"{log.drive.name}@0s"] = log.drive.name

    def run(self, driver, folder):
        score = float(os.environ["DICTATED_SCORE"])
        for scene, log in self.scenes.items():
            yield {"scene": scene, "log": log, "tags": [], "rendered": True, "score": score}
