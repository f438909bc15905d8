"""Fills shapes that lie on the ground into a picture, through any projection."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import shapely

from roadworks.scene.geometry import Array, to_local

SUBPIXEL_BITS = 4
Colour = int | tuple[int, int, int]
Projection = Callable[[Array], Array]
"""From ego-frame points (..., 2) in m to pixels (..., 2) as (column, row)."""


def fixed_point(pixels: Array) -> Array:
    """Pixels as OpenCV's drawing calls take them, with `shift=SUBPIXEL_BITS`."""
    return np.asarray(np.rint(pixels * 2**SUBPIXEL_BITS), np.int32, order="C")


class GroundLayer:
    """Many outlines in one array, so that a frame costs one transform and one drawing call."""

    def __init__(self, outlines: Sequence[Array]) -> None:
        self._points = np.concatenate([np.empty((0, 2)), *outlines])
        self._sizes = np.array([len(outline) for outline in outlines], dtype=int)
        bounds = np.array([(line.min(0), line.max(0)) for line in outlines]).reshape(-1, 2, 2)
        self._centres = bounds.mean(axis=1)
        self._radii_m = np.linalg.norm(bounds[:, 1] - self._centres, axis=1)

    def __len__(self) -> int:
        return len(self._sizes)

    @classmethod
    def of_surface(cls, surface: shapely.Geometry, max_edge_m: float = 1000.0) -> "GroundLayer":
        """The polygons must not overlap: holes are made by the even-odd rule."""
        rings = shapely.get_rings(shapely.get_parts(surface))
        return cls(
            [shapely.get_coordinates(ring) for ring in shapely.segmentize(rings, max_edge_m)]
        )

    def project(self, pose: Array, reach_m: float, projection: Projection) -> list[Array]:
        """Fixed-point pixels of the outlines that come within `reach_m` ahead of `pose`."""
        centres = to_local(self._centres, pose)
        seen = (centres[:, 0] > -self._radii_m) & (np.hypot(*centres.T) < reach_m + self._radii_m)
        pixels = fixed_point(projection(to_local(self._points[seen.repeat(self._sizes)], pose)))
        ends = np.cumsum(self._sizes[seen]).tolist()
        return [pixels[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def fill(picture: Array, outlines: Sequence[Array], colour: Colour) -> None:
    cv2.fillPoly(picture, outlines, colour, shift=SUBPIXEL_BITS)


def caption(picture: Array, text: str) -> None:
    """Writes into its top 16 rows, which should be light."""
    font, grey = cv2.FONT_HERSHEY_SIMPLEX, (60, 60, 60)
    cv2.putText(picture, text, (2, 13), font, 0.42, grey, 1, cv2.LINE_AA)
