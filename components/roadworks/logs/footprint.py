"""Where a drive went, in a few bytes, so that drives can be compared without opening them."""

import hashlib

import numpy as np
import shapely
from pydantic import BaseModel

from roadworks.scene.drive import Drive
from roadworks.scene.geometry import Array
from roadworks.store.results import JsonFile

_TRACK_TOLERANCE_M = 0.5
_STANDING_M = 1.0


class Footprint(BaseModel, frozen=True):
    motion: str | None
    """A hash of how the ego and the others moved. Unlike a log's digest, it survives a new name
    or video codec. None if the ego stood still, as it does in many drives."""
    map_frame: str | None
    track: str | None
    """The ego's path in `map_frame`, as WKT in m."""

    @classmethod
    def of(cls, drive: Drive) -> "Footprint":
        track = track_of(drive, 0.0, drive.duration_s)
        return cls(motion=_motion(drive), map_frame=drive.map_frame, track=track)


class Footprints(JsonFile):
    """Those of a cache's training logs."""

    file_name = "footprints.json"
    logs: dict[str, Footprint]


def track_of(drive: Drive, start_s: float, end_s: float) -> str | None:
    """None where the coordinates mean nothing outside this drive."""
    if drive.map_frame is None:
        return None
    between = drive.times_s[(drive.times_s > start_s) & (drive.times_s < end_s)]
    line = shapely.LineString(drive.poses_at(np.r_[start_s, between, end_s])[:, :2])
    coarse = line.simplify(_TRACK_TOLERANCE_M, preserve_topology=False)
    return str(shapely.to_wkt(coarse, rounding_precision=1))


def _motion(drive: Drive) -> str | None:
    if np.ptp(drive.poses[:, :2], axis=0).max() < _STANDING_M:
        return None
    digest = hashlib.sha256(_in_cm(drive.poses))
    for boxes in drive.traffic.frames:
        digest.update(_in_cm(boxes.poses))
    return digest.hexdigest()[:16]


def _in_cm(poses: Array) -> bytes:
    return bytes(np.round(100 * poses[:, :2]).astype("<i8").tobytes())
