"""Measures the figures in docs/built-in-benchmarks.md, in CPU time.

ROADWORKS_TEST_DATA=FOLDER OMP_NUM_THREADS=1 python benchmarks/figures.py controls|speed|warp
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from roadworks.driver.controls import CONTROLS
from roadworks.logs.catalog import UnusableLog
from roadworks.logs.reader import read_log
from roadworks.logs.writer import write_log
from roadworks.scene.geometry import to_local, to_world
from roadworks.scene.rendering import CAMERA, RenderedFootage, Renderer
from roadworks.scene.reprojection import Reprojector
from roadworks.settings import imported
from roadworks.sim.world.scenes import CAMERA_TIMES_S, generate_drive
from roadworks.speed.simulator import LookingExpert
from roadworks_pipelines.cli.compose import compose_config

CLOSED_LOOPS = ["sim-closed-loop", "sim-reactive", "sim-reprojected"]
ALONG_M = (-3, -1.5, 0.5, 1, 3, 5, 8)
REAL = Path(os.environ["ROADWORKS_TEST_DATA"]) / "real-logs/logs"


def log_sets(folder):
    drives = (generate_drive(0, "test", index) for index in range(120))
    written = [write_log(folder, one, RenderedFootage(one, CAMERA_TIMES_S)) for one in drives]
    real = [read_log(log) for log in sorted(REAL.glob("*_val/*"))]
    return {
        "generated": [read_log(log) for log in written],
        "real maps": [log for log in real if log.camera is None],
        "KITTI": [log for log in real if log.camera is not None],
    }


def prepared(names, folder):
    overrides = [f"benchmarks.{name}.videos=0" for name in names if name in CLOSED_LOOPS]
    configs = compose_config([f"benchmarks=[{','.join(names)}]", *overrides]).benchmarks
    for data, logs in log_sets(folder).items():
        for name, config in configs.items():
            benchmark = imported(config.target)(config, "render")
            for log in logs:
                try:
                    benchmark.add(log)
                except UnusableLog as fault:
                    benchmark.left_out[fault.reason] += 1
            print(f"{data}, {name}: {len(benchmark.scenes)} scenes, {dict(benchmark.left_out)}")
            if benchmark.scenes:
                yield benchmark


def controls(folder):
    for benchmark in prepared([*CLOSED_LOOPS, "sim-pdms", "sim-epdms", "open-loop"], folder):
        for name, control in CONTROLS.items():
            table = benchmark.table(control(), folder)
            details = {key: f"{value:.2f}" for key, value in benchmark.details(table).items()}
            print(f"  {name}: {table[benchmark.metric].mean():.2f} {details}")


def speed(folder):
    for benchmark in prepared(CLOSED_LOOPS, folder):
        start_s = time.process_time()
        benchmark.table(LookingExpert(), folder)
        driven_s = sum(scene.end_s - scene.start_s for scene in benchmark.scenes.values())
        print(f"  {driven_s / (time.process_time() - start_s):.0f} times real time")


def error(one, other):
    """The mean difference in grey levels, at the size that the demo's policy sees."""
    small = [cv2.resize(it, (128, 64), interpolation=cv2.INTER_AREA) for it in (one, other)]
    return cv2.absdiff(*small).mean()


def warp(folder):
    log = read_log(REAL / "kitti-odometry_val/07")
    poses, reprojector = log.drive.poses_at(log.camera.times_s), Reprojector(log.calibration)
    frames, rows = list(log.camera.frames(range(len(poses)))), []
    for i, j in np.argwhere(np.abs(np.subtract.outer(*[np.arange(len(poses))] * 2)) <= 12):
        offset = to_local(poses[j], poses[i])
        errors = error(reprojector.warp(frames[i], offset), frames[j]), error(frames[i], frames[j])
        rows.append([offset[0], abs(np.degrees(offset[2])), *errors])
    along_m, turn_deg, *errors = np.transpose(rows)
    bins = {f"{m} m": (abs(along_m - m) < 0.25) & (turn_deg < 3) for m in ALONG_M}
    bins |= {f"{deg}°": (abs(turn_deg - deg) < 2) & (abs(along_m) < 2) for deg in (5, 10, 15)}
    for name, pairs in bins.items():
        print(f"KITTI, {name}, {pairs.sum()} pairs:", np.array(errors)[:, pairs].mean(1).round(1))
    print("KITTI, 8 s apart:", np.mean([*map(error, frames, frames[80:])]).round(1))

    reprojector, views = Reprojector(CAMERA.calibration), []
    for drive in (generate_drive(0, "test", index) for index in range(20)):
        renderer = Renderer(drive.road)
        views += [(renderer, drive.poses_at(at_s), drive.traffic.at(at_s)) for at_s in (2, 5, 8)]
    offsets = {f"{m} m along": [m, 0, 0] for m in ALONG_M}
    offsets |= {f"{m} m aside": [0, m, 0] for m in (0.5, 1, 2, 3)}
    offsets |= {f"{deg}°": [0, 0, np.radians(deg)] for deg in (5, 10, 15, 30)}
    for name, offset in offsets.items():
        errors = []
        for renderer, pose, boxes in views:
            frame = renderer.render(pose, boxes)
            for moved in np.multiply(offset, [[1, 1, 1], [1, -1, -1]]):
                true = renderer.render(to_world(moved, pose), boxes)
                errors.append([error(reprojector.warp(frame, moved), true), error(frame, true)])
        print(f"generated, {name}:", np.mean(errors, axis=0).round(1))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"controls": controls, "speed": speed, "warp": warp}[sys.argv[1]](Path(scratch))
