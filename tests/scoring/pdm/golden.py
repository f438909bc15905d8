"""Reads the scene files that hold the official NAVSIM scorer's inputs and outputs."""

import gzip
import json

import numpy as np
import shapely

from roadworks.scene.classes import BoxClass
from roadworks.scoring.pdm import Agents, LaneMap, LanePath, MapLane, PdmScene, Scorer

DYNAMIC = {
    "vehicle": BoxClass.VEHICLE,
    "pedestrian": BoxClass.PEDESTRIAN,
    "bicycle": BoxClass.TWO_WHEELER,
}


def scene_files(folder):
    return sorted(folder.rglob("[!.]*.json.gz"))


class Golden:
    def __init__(self, path):
        self.file = file = json.loads(gzip.decompress(path.read_bytes()))
        self.candidates = file["candidates"]
        self.plans = np.array(self.column("poses"))
        self.previous_plans = np.array(self.column("previous_poses"))
        self.scene = PdmScene(
            history=np.array(file["ego_history"]),
            agents=_agents(file["agents"]),
            map=_lane_map(file["map"]),
            route_lanes=file["route_lane_ids"],
            centreline=LanePath(np.array(file["centerline"])),
            human=np.array(file["human"]),
            red_lights={light["lane_id"]: np.array(light["red"]) for light in file["red_lights"]},
        )

    def column(self, *keys):
        """One value of every candidate."""
        values = self.candidates
        for key in keys:
            values = [value[key] for value in values]
        return values

    def reference(self, version):
        return np.array(self.file["reference"][version]["poses"])

    def scorer(self, version, reactive=False):
        return Scorer(self.scene, version, reactive=reactive, reference=self.reference(version))


def _agents(agents):
    states = [[state or [np.nan] * 5 for state in agent["states"]] for agent in agents]
    return Agents(
        states=np.array(states, dtype=float).reshape(-1, 11, 5),
        sizes=np.array([[agent["length"], agent["width"]] for agent in agents]).reshape(-1, 2),
        classes=np.array([DYNAMIC.get(agent["type"], BoxClass.STATIC) for agent in agents], int),
    )


def _lane_map(stored):
    def of_type(*types):
        return {
            polygon["id"]: shapely.Polygon(polygon["exterior"], polygon["holes"])
            for polygon in stored["polygons"]
            if polygon["type"] in types
        }

    outlines, connectors = of_type("lane", "lane_connector"), of_type("lane_connector")
    return LaneMap(
        lanes={
            lane["id"]: MapLane(
                id=lane["id"],
                block=lane["block"],
                outline=outlines[lane["id"]],
                path=LanePath(np.array(lane["baseline"])),
                successors=tuple(lane["successors"]),
                speed_limit=lane["speed_limit"],
                connector=lane["id"] in connectors,
            )
            for lane in stored["lanes"]
        },
        drivable=list(of_type("roadblock", "drivable_area").values()),
        intersections=list(of_type("intersection").values()),
    )
