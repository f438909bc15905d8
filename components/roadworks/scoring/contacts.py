"""When the ego's box meets other boxes."""

import numpy as np
import shapely

from roadworks.scene.drive import Boxes
from roadworks.scene.geometry import Array, box_corners, to_local


def within_reach(centre: Array, size: Array, boxes: Boxes) -> Boxes:
    """The boxes that are near enough to touch one at `centre`, in that one's frame."""
    reach_m = (np.hypot(*size[:2]) + np.hypot(boxes.sizes[:, 0], boxes.sizes[:, 1])) / 2
    near = boxes[np.hypot(*(boxes.poses[:, :2] - centre[:2]).T) < reach_m]
    return Boxes(to_local(near.poses, centre), near.sizes, near.speeds, near.classes, near.tracks)


def footprints(centres: Array, sizes: Array) -> Array:
    """Shapely polygons (...) of boxes with poses (..., 3)."""
    return np.asarray(shapely.polygons(box_corners(centres, sizes)))


def overlaps(centre: Array, size: Array, boxes: Boxes) -> bool:
    near = within_reach(centre, size, boxes)
    if not near:
        return False
    others = footprints(near.poses, near.sizes)
    return bool(shapely.intersects(footprints(np.zeros(3), size), others).any())
