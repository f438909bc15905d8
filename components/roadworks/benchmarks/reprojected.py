"""`sim-reprojected`: closed loop on recorded video, for as long as the ego stays near it."""

from typing import Any, get_args

import pandas as pd

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.benchmarks.config import ReprojectedConfig
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.log import Log
from roadworks.logs.rig import Rig
from roadworks.scene.config import CameraName
from roadworks.scoring.scene_score import SceneScore
from roadworks.sim.closed_loop import Rollout
from roadworks.sim.reprojected import FilmedScene, OutOfRange


class Reprojected(ClosedLoop):
    scorer = "scene-score-reprojected/1"
    at_once = 8  # each holds a decoder and its latest frames, for every camera
    config: ReprojectedConfig

    def add(self, log: Log) -> None:
        drive, footage = log.drive, log.footage(self.missing_camera, self.cameras)
        for camera in footage.cameras:
            _require_warpable(footage, camera)
        stretches = self._stretches(drive)
        footage.check(range(len(footage.times_s)))
        for name, stretch in stretches.items():
            scene = FilmedScene(drive, *stretch, footage, self.config.valid)
            if scene.fully_filmed:
                self.scenes[name] = scene
            else:
                self.left_out["frames too far apart"] += 1

    def details(self, table: pd.DataFrame) -> dict[str, float]:
        faults = {name: table[name].mean() for name in ("collision_at_fault", "offroad")}
        ends = {end: (table["out_of_range"] == end).mean() for end in get_args(OutOfRange)}
        return faults | ends | {"km": table["distance_m"].sum() / 1000}

    def _columns(self, rollout: Rollout, result: SceneScore) -> dict[str, Any]:
        scene, hit = rollout.scene, result.failure == "collision_at_fault"
        driven = rollout.boxes[rollout.first_driven_step : result.last_step + 1]
        labelled = hit or all(boxes is not None for boxes in driven)
        mapped = scene.drive.road is not None
        # Passing the recording's end is finishing, and an earlier contact ends it first.
        cut_short = result.last_step == len(rollout.poses) - 1 and not result.progress > 1 - 1e-6
        return super()._columns(rollout, result) | {
            "out_of_range": rollout.out_of_range if cut_short else None,
            "collision_at_fault": float(hit) if labelled else float("nan"),
            "offroad": float(result.failure == "offroad") if mapped else float("nan"),
        }


def _require_warpable(footage: Rig, camera: CameraName) -> None:
    if (calibration := footage.calibrations[camera]) is None:
        raise UnusableLog(f"no {camera} camera calibration")
    sizes = {frame.shape[:2] for frame in footage.frames(range(len(footage.times_s))[:1], camera)}
    if sizes - {(calibration.height_px, calibration.width_px)}:
        raise UnusableLog(f"{camera} frames of another size than their calibration")
