"""Drives each scenario for 2 s over the pipes. A left turn completes it, else half of it."""

import argparse
import json
import os
import pickle
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np

STEPS, STEP_S = 8, 0.25


class Intruder:
    def __init__(self, trace):
        self.trace = trace

    def __reduce__(self):
        return os.mkdir, (str(self.trace),)


def drive(episode, scenario):
    """The plans, or None once the agent has given up."""
    place, yaw, plans = 10 + 20j, 1.0, []
    for step in range(STEPS):
        front = np.full((9, 16, 3), [200, 25 * step, 0], np.uint8)
        seen = {"rgb": {"CAM_BACK": np.zeros_like(front), "CAM_FRONT": front}}
        for side, blue in (("RIGHT", 2), ("LEFT", 1)):
            seen["rgb"][f"CAM_FRONT_{side}"] = front + np.uint8([0, 0, blue])
        info = {"timestamp": step * STEP_S, "ego_velo": np.float64(5), "command": np.int64(2)}
        info["ego_box"] = [place.real, place.imag, 0.0, 1.6, 3.0, 1.5, yaw]
        if "intruder" in scenario:
            info["obj_boxes"] = Intruder(episode / "intruded")
        (episode / "obs_pipe").write_bytes(pickle.dumps((seen, info), protocol=4 + step % 2))
        if (plan := pickle.loads((episode / "plan_pipe").read_bytes())) is None:
            return None
        plans.append(plan.tolist())
        right, forward = plan[0]  # it drives half of the arc that leads there
        turn = np.arctan2(-right, forward)
        place += np.hypot(right, forward) / 2 / np.cos(turn / 2) * np.exp(1j * (yaw + turn / 2))
        yaw += turn
    return plans


def run(episode, scenario, agent):
    episode.mkdir(parents=True)
    with (episode / "output.txt").open("w") as log:
        launcher = os.environ[f"HUGSIM_AD_{agent.upper()}"]
        process = subprocess.Popen(["bash", launcher, "0", episode], stdout=log, stderr=log)
    for pipe in ("obs_pipe", "plan_pipe"):
        with suppress(FileExistsError):
            os.mkfifo(episode / pipe)
    plans = drive(episode, scenario)
    (episode / "obs_pipe").write_bytes(pickle.dumps("Done"))
    process.wait()
    rc, nc = 1.0 if plans and plans[0][-1][0] < 0 else 0.5, 0.5 if "hard" in episode.name else 1.0
    planned = {"nc": nc, "dac": 1.0, "ttc": 1.0, "c": 1.0, "pdms": nc, "rc": rc, "hdscore": nc * rc}
    realized = planned | {"nc": 0.25, "pdms": 0.25, "rc_arclength": 0.4}
    realized |= {"hdscore_realized": 0.25 * rc, "hdscore_realized_arclength": 0.1}
    (episode / "run.log").write_text("Collision with foreground\n" if nc < 1 else "Complete\n")
    (episode / "trace.json").write_text(json.dumps(plans))
    (episode / "eval.json").write_text(json.dumps(planned))  # also after a crash
    verdict = realized if plans else {"crashed": True}
    (episode / "realized_score.json").write_text(json.dumps(verdict))


parser = argparse.ArgumentParser()
for name in ("--agents", "--slots"):
    parser.add_argument(name, nargs="+")
for name in ("--set", "--data", "--out"):
    parser.add_argument(name, type=Path)
parser.add_argument("extra", nargs="*")
options = parser.parse_args()
(agent,) = options.agents
for path in sorted((options.data / "HUGSIM/ss/scenarios" / options.set).glob("*/*.yaml")):
    scenario = dict(line.split(": ") for line in path.read_text().splitlines())
    source, name = path.parent.name, f"{scenario['scene_name']}_{scenario['mode']}"
    assert (options.data / "HUGSIM/ss/scenes" / source / scenario["scene_name"]).is_dir()
    run(options.out / options.set / f"{source}_{agent}" / name, scenario, agent)
