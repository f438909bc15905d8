"""Stands in for AlpaSim's interpreter and for NuRec: `peer.py -m MODULE …`, or `serve-grpc …`.

Every road bends left, except in a scene with `right` in its name. The ego follows its plans
exactly for two seconds. The renderer fails on a scene that `broken.txt` names.
"""

import json
import os
import socket
import sys
from pathlib import Path

import yaml

CURVATURE, RECORDED_M = 0.05, 25.0
OPTIONS = dict(word.split("=", 1) for word in sys.argv if "=" in word)


def wizard():
    settings = yaml.safe_load(Path(OPTIONS["--config-dir"], "roadworks/shard.yaml").read_text())
    folder, nurec = Path(settings["wizard"]["log_dir"]), "+e2e_challenge" in OPTIONS
    user = settings["runtime"] | {
        "scenes": settings["scenes"]["scene_ids"],
        "data_dir": "/mnt/nre-data" if nurec else settings["defines"]["worldengine_root"],
        "camera": "camera_front_wide_120fov" if nurec else "CAM_F0",
        "step_s": 0.1 if nurec else 0.5,
    }
    (folder / "generated-user-config-0.yaml").write_text(yaml.dump(user))
    addresses = settings["wizard"]["external_services"]
    (folder / "generated-network-config.yaml").write_text(yaml.dump(addresses))


def service():
    with socket.create_server((OPTIONS["--host"], int(OPTIONS["--port"]))) as server:
        while True:
            server.accept()[0].close()


def runtime():
    user = yaml.safe_load(Path(OPTIONS["--user-config"]).read_text())
    network = yaml.safe_load(Path(OPTIONS["--network-config"]).read_text())
    assert Path(user["data_dir"]).is_dir()
    for (address,) in network.values():
        socket.create_connection(address.split(":")).close()
    rollouts = [
        rollout(scene, network["driver"][0], user["camera"], user["step_s"])
        for scene in user["scenes"]
        for _ in range(user["simulation_config"]["n_rollouts"])
    ]
    (aggregate := Path(OPTIONS["--log-dir"], "aggregate")).mkdir()
    summary = {"schema_version": 1, "rollouts": rollouts}
    (aggregate / "results-summary.json").write_text(json.dumps(summary))


def rollout(scene, address, camera, step_s):
    import numpy as np
    from alpasim_client import Session, bend, challenge_route, connect

    from roadworks.scene.geometry import Polyline

    if scene in Path("broken.txt").read_text().split():
        crash = {"metrics": {"error": "no frame"}, "score_metrics": {"progress_score": 0.0}}
        return {"clipgt_id": scene, "score": 0.0, "failure_reason": "no frame", **crash}
    curvature = -CURVATURE if "right" in scene else CURVATURE
    session, route = Session(connect(address), ("rear", camera)), challenge_route(curvature)
    xyz, yaw = np.zeros(3), 0.0
    for time_s in np.arange(0, 2, step_s):
        plan = session.step(time_s, speed=5, route=route, camera=camera, xyz=xyz, yaw=yaw)
        *xyz, yaw = (np.interp(time_s + step_s, plan[:, 0], column) for column in plan.T[1:])
    session.close()

    road = Polyline(bend(np.linspace(0, RECORDED_M, 200), curvature))
    (along_m,), (aside_m,) = road.project(np.array([xyz[:2]]))
    left, progress_score = bool(abs(aside_m) >= 4), min(along_m / RECORDED_M / 0.8, 1.0)
    return {
        "clipgt_id": scene,
        "score": 0.0 if left else progress_score,
        "failure_reason": "left_corridor_laterally" if left else None,
        "metrics": {"dist_traveled_m": 10.0, "offroad_or_collision_at_fault": 0.0},
        "score_metrics": {"progress_score": progress_score, "left_corridor_laterally": left + 0.0},
    }


if sys.argv[1] == "-c":
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
{"alpasim_wizard": wizard, "alpasim_runtime.simulate": runtime}.get(sys.argv[2], service)()
