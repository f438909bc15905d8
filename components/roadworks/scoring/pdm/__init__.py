"""NAVSIM's PDMS (v1) and EPDMS (v2), for batches of plans. `docs/pdm.md` is the manual."""

from roadworks.scoring.pdm.comfort import COMFORT_BOUNDS, extended_comfort
from roadworks.scoring.pdm.drives import Unscorable, scene_from_drive, scene_times
from roadworks.scoring.pdm.formula import Branch, TwoStageScore, two_stage_score
from roadworks.scoring.pdm.lane_map import lane_map_of
from roadworks.scoring.pdm.path import LanePath
from roadworks.scoring.pdm.planner import plan_reference
from roadworks.scoring.pdm.route import lay_route
from roadworks.scoring.pdm.scene import (
    NAVSIM_VEHICLE,
    PLAN_TIMES_S,
    Agents,
    LaneMap,
    MapLane,
    PdmScene,
    State,
    Version,
)
from roadworks.scoring.pdm.scorer import Scorer, Scores
from roadworks.scoring.pdm.traffic import IdmTraffic

__all__ = [
    "COMFORT_BOUNDS",
    "NAVSIM_VEHICLE",
    "PLAN_TIMES_S",
    "Agents",
    "Branch",
    "IdmTraffic",
    "LaneMap",
    "LanePath",
    "MapLane",
    "PdmScene",
    "Scorer",
    "Scores",
    "State",
    "TwoStageScore",
    "Unscorable",
    "Version",
    "extended_comfort",
    "lane_map_of",
    "lay_route",
    "plan_reference",
    "scene_from_drive",
    "scene_times",
    "two_stage_score",
]
