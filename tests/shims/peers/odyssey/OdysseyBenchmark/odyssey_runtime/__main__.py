"""Drives each scene for 2 s along its plans. A left turn completes the route, else half of it."""

import argparse
import json
import pkgutil
import sys
from pathlib import Path

import numpy as np
from odyssey_bridge.route_sidecar import RouteExhausted

STEPS, START = 20, (100.0, 200.0, 3.0)  # a left turn takes the yaw past pi
BLUES = {"CAM_F0": 0, "CAM_L0": 1, "CAM_R0": 2}


class Bank:
    def __init__(self, cameras):
        self.images = {name: {} for name in cameras}

    def build(self):
        raise ModuleNotFoundError("navsim")


def load_planner(agent, route_file):
    model, cameras = agent["model"], agent["camera_times_s"]
    configs = Path(model["repo"], "navsim/planning/script/config/common/agent")
    assert (configs / f"{model['agent_config']}.yaml").is_file()
    assert (options.agent.parent / model["checkpoint"]).is_file()
    sys.path += model["extra_pythonpath"]
    rows = {name: list(map(agent["history_times_s"].index, at)) for name, at in cameras.items()}
    planner = pkgutil.resolve_name(model["adapter"])(model["repo"], route_file, rows)
    planner.build()
    asked = {name.upper(): at for name, at in vars(planner._sensor_config).items() if at}
    assert asked == rows
    assert agent["output"]["plan_dt"] == planner.PLAN_DT
    navigation = {"driving_command": planner.uses_driving_command, "sd_route": planner.SD_ROUTE}
    assert navigation == agent["navigation"]
    return planner


def drive(agent, scene):
    planner = load_planner(agent, options.scenes_root / scene / "route.npz")
    bank, (x, y, yaw), plans = Bank(agent["camera_times_s"]), START, []
    planner.input_builder = bank.build
    for step in range(STEPS):
        for name, by_step in bank.images.items():
            by_step[step] = np.full((9, 16, 3), [200, 10 * step, BLUES[name]], np.uint8)
        pose = np.eye(4)
        pose[:2] = [[np.cos(yaw), -np.sin(yaw), 0, x], [np.sin(yaw), np.cos(yaw), 0, y]]
        frame = {"frame_idx": step, "ego2global": pose, "ego_dynamic_state": [3.0, 4.0, 0, 0]}
        try:
            plan = planner.infer([frame])
        except RouteExhausted:
            break
        assert list(plan.shape) == agent["output"]["shape"]
        plans.append(plan.tolist())
        (x, y), yaw = pose[:2, :2] @ plan[0, :2] + [x, y], yaw + plan[0, 2]
    return plans, yaw > START[2]


def score(scene, steps, turned_left):
    number, completion = int(scene[-3:]), 1.0 if turned_left else 0.5
    collision = 0.6 if options.react == "r" and number == 1 else 1.0
    row = {"scene": scene, "react": options.react, "steps": steps, "term_reason": "time_limit"}
    row |= {"RouteDS": 100 * completion * collision, "RC": completion, "P_SD": 1.0}
    row |= {"P_col": collision, "P_off": 1.0, "P_TL": 1.0, "P_PLC": 1.0}
    row |= {"collision_count": int(collision < 1), "tl_violation_count": 0, "Comf": number % 2}
    eff, stops, reached, passed, late = [(50, 1, 1, 1, 0), (60, 9, 4, 2, 2), (400, 0, 0, 0, 0)][
        number - 1
    ]
    credit = passed - late / 2
    row |= {"PLCA": credit / reached if reached else "", "PLCS": credit / stops if stops else ""}
    row |= {"Eff": eff, "plc_stops": stops, "plc_reached": reached, "plc_pass": passed}
    row |= {"plc_late": late, "plc_fail": reached - passed, "tl_set": "a", "plc_rule": "plc"}
    return row | {"scoring_error": ""}


parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["eval"])
parser.add_argument("--react", choices=["nr", "r"])
for name in ("--scenes", "--gpus", "--map-slots"):
    parser.add_argument(name)
for name in ("--agent", "--scenes-root", "--output"):
    parser.add_argument(name, type=Path)
options = parser.parse_args()
for _, slot in zip(options.gpus.split(","), options.map_slots.split(",")):
    assert Path(slot, "nuplan-maps-v1.0.json").is_file()
    Path(slot, ".maplocks").mkdir()
(options.output / "jobs").mkdir(parents=True)
for scene in Path(options.scenes.removeprefix("@")).read_text().split():
    job = f"{scene}_{options.react}"
    record = {"status": "complete", "run_dir": f"runs/{job}/attempt_02", "failure": None}
    (out := options.output / record["run_dir"] / "odyssey_output").mkdir(parents=True)
    try:
        plans, turned_left = drive(json.loads(options.agent.read_text()), scene)
    except RuntimeError as error:
        record |= {"status": "model_fail", "failure": {"reason": str(error)}}
    else:
        row = score(scene, len(plans), turned_left)
        lines = [",".join(map(str, cells)) + "\n" for cells in (row, row.values())]
        (out / f"routeds_{options.react.upper()}.csv").write_text("".join(lines))
        (out / "trace.json").write_text(json.dumps(plans))
    (options.output / "jobs" / f"{job}.json").write_text(json.dumps(record))
