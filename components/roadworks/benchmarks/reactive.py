"""`sim-reactive`: `sim-closed-loop` among traffic that yields to the ego."""

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.sim.reactive import ReactiveScene


class Reactive(ClosedLoop):
    scorer, scene_type = "scene-score-reactive/1", ReactiveScene
