"""Scores the controls on made-up scenes, so that a changed library cannot spoil scores unseen."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from roadworks.benchmarks.benchmark import Benchmark
from roadworks.driver.controls import CONTROLS
from roadworks.errors import UsageError
from roadworks.logs.log import Log
from roadworks.scene.classes import BoxClass
from roadworks.scene.drive import Boxes, Drive, Traffic, Vehicle
from roadworks.scene.geometry import Array, Polyline, shifted
from roadworks.scene.road import Lane, RoadMap
from roadworks.sim.config import WarpRange

_TOLERANCE = 2e-3
_LOOP = {"warm_up_s": 1, "replan_s": 0.5, "shortest_scene_s": 4, "longest_scene_s": 20, "videos": 0}
_RANGE = WarpRange(aside_m=2, ahead_m=5, behind_m=1.5, turn_deg=15, time_shift_s=2)
_PDM = {"rate_hz": 0.5, "past_s": 1.5}
_SETTINGS: dict[str, dict[str, Any]] = {
    "sim-closed-loop": _LOOP,
    "sim-reactive": _LOOP,
    "sim-reprojected": _LOOP | {"valid": _RANGE},
    "sim-pdms": _PDM,
    "sim-epdms": _PDM | {"reactive": False},
    "open-loop": {"rate_hz": 0.5, "past_s": 1.0, "horizon_s": 4.0},
}
_ARRIVES = {"score": 100, "progress": 1, "distance_m": 48.45}
_FAILS = {"score": 0, "progress": 0.6262, "distance_m": 21.66}
KNOWN: dict[str, dict[str, dict[str, float]]] = {
    "sim-closed-loop": {"expert": _ARRIVES, "constant-velocity": _FAILS},
    "sim-reactive": {"expert": _ARRIVES, "constant-velocity": _FAILS},
    "sim-reprojected": {
        "expert": _ARRIVES,
        "constant-velocity": {"score": 50, "progress": 0.6262, "distance_m": 22.54},
    },
    "sim-pdms": {
        "expert": {"score": 94.88, "ep": 0.8772},
        "constant-velocity": {"score": 0, "nc": 0.5, "dac": 0.5, "ttc": 0.5, "comfort": 1},
    },
    "sim-epdms": {
        "expert": {"score": 89.91, "ep": 0.8772},
        "constant-velocity": {"score": 0, "nc": 0.5, "dac": 0.5, "ep": 0.9649, "lk": 0.5, "hc": 1},
    },
    "open-loop": {
        "expert": {"ade_m": 0, "collision_3s": 0},
        "constant-velocity": {"ade_m": 4.287, "fde_m": 10.74},
    },
}
"""By benchmark, control and column, the mean over the scenes. They change only with a `scorer`."""


def require_known_scores(benchmark: Benchmark) -> None:
    """Under settings of its own, so that the user's do not move the values. Plug-ins have none."""
    kind = benchmark.config.kind
    if kind not in KNOWN:
        return
    trial = type(benchmark)(benchmark.config.model_copy(update=_SETTINGS[kind]), "render")
    trial.add(Log(_drive("bend", curvature=0.015, braking=0.0), None))
    trial.add(Log(_drive("braking", curvature=0.0, braking=1.2), None))
    for control, columns in KNOWN[kind].items():
        with tempfile.TemporaryDirectory() as folder:
            table = trial.table(CONTROLS[control](), Path(folder))
        for column, known in columns.items():
            found = table[column].mean()
            if not math.isclose(found, known, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
                raise UsageError(
                    f"On {kind}'s made-up scenes, {control} gets {column} {found:.4g} and not "
                    f"{known:g}. The scorer or a numerical library has changed, so nothing is "
                    "scored. `make install` restores the pinned versions."
                )


def _drive(name: str, curvature: float, braking: float) -> Drive:
    """For 7.5 s along one lane, 14 m behind a car that does the same. `braking` is in m/s²."""

    def along(arc_m: Array, left_m: float = 0.0) -> Array:
        yaws = curvature * arc_m
        x, y = np.sinc(yaws / np.pi), np.sin(yaws / 2) * np.sinc(yaws / (2 * np.pi))
        return shifted(np.column_stack([arc_m * x, arc_m * y, yaws]), left_m=left_m)

    times_s = np.arange(76) * 0.1
    speeds, arc_m = 10 - braking * times_s, 10 * times_s - braking * times_s**2 / 2
    centre, left, right = (along(np.arange(-20.0, 160), side)[:, :2] for side in (0, 2, -2))
    size, kind, track = np.array([[4.0, 2.0, 1.5]]), np.array([BoxClass.VEHICLE]), np.array([0])
    ahead = zip(along(arc_m + 14)[:, None], speeds[:, None], strict=True)
    return Drive(
        name=f"made-up/{name}",
        vehicle=Vehicle(4.0, 2.0, 1.5, wheelbase_m=2.5, axle_to_centre_m=1.0),
        times_s=times_s,
        poses=along(arc_m),
        speeds=speeds,
        route=Polyline(centre),
        route_progress_m=arc_m + 20,
        traffic=Traffic(times_s, [Boxes(pose, size, speed, kind, track) for pose, speed in ahead]),
        road=RoadMap(lanes=[Lane(1, centre, left, right)], edges=[left, right]),
    )
