"""A scene scores what its cache says if the plan ends to the left, and else leaves the road."""

import csv
import json
import os
import pickle
from pathlib import Path

import numpy as np
from navsim.common.dataloader import MetricCacheLoader
from overrides import options, out

BOTH = ["no_at_fault_collisions", "drivable_area_compliance", "driving_direction_compliance"]
BOTH += ["ego_progress", "time_to_collision_within_bound"]
V2 = ["traffic_light_compliance", "lane_keeping", "history_comfort", "two_frame_extended_comfort"]

cache = MetricCacheLoader(options["metric_cache_path"])
submission = pickle.loads(Path(options["submission_file_path"]).read_bytes())


def row_of(token, plan, parts, suffix=""):
    on_road = float(plan.poses[-1, 1] > 0)
    values = dict.fromkeys(parts, 1.0) | {"drivable_area_compliance": on_road}
    row = {"token": token, "valid": True, "score": on_road * cache.get_from_token(token).score}
    return row | {part + suffix: value for part, value in values.items()}


def start(token):
    axle = cache.get_from_token(token).ego_state.rear_axle
    return complex(axle.x, axle.y), axle.heading


def branch(first, plan, followers):
    place, yaw = start(first)
    end = place + complex(*plan.poses[-1, :2]) * np.exp(1j * yaw)
    weights = np.exp([-(abs(start(token)[0] - end) ** 2) / 0.2 for token in followers])
    scores = [rows[token]["score"] for token in followers]
    return rows[first]["score"] * np.average(
        scores, weights=weights if weights.sum() > 1e-8 else None
    )


if os.environ["VERSION"] == "1":
    (plans,) = submission["predictions"]
    rows = {token: row_of(token, plans[token], [*BOTH, "comfort"]) for token in cache.paths}
    closing, total = "average", np.mean([row["score"] for row in rows.values()])
else:
    (one,), (two,) = submission["first_stage_predictions"], submission["second_stage_predictions"]
    rows = {token: row_of(token, plan, BOTH + V2, "_stage_one") for token, plan in one.items()}
    rows |= {token: row_of(token, plan, BOTH + V2, "_stage_two") for token, plan in two.items()}
    split = json.loads(Path(os.environ["OPENSCENE_DATA_ROOT"], "split.yaml").read_text())
    products = [
        branch(first, one[first], followers)
        for *firsts, pairs in split["reactive_all_mapping"]
        if firsts[0] in one
        for first, followers in zip(firsts, zip(*pairs))
    ]
    closing, total = "extended_pdm_score_combined", np.mean(products)

table = [*rows.values(), {"token": closing, "valid": True, "score": total}]
with (out / "2026.01.01.00.00.00.csv").open("w", newline="") as file:
    writer = csv.DictWriter(file, ["", *{key: None for row in table for key in row}])
    writer.writeheader()
    writer.writerows({"": index, **row} for index, row in enumerate(table))
