"""The classes of boxes and of bird's-eye pixels."""

from enum import IntEnum


class BoxClass(IntEnum):
    VEHICLE = 0
    PEDESTRIAN = 1
    TWO_WHEELER = 2
    STATIC = 3


class PixelClass(IntEnum):
    """In painting order: a later class covers an earlier one."""

    BACKGROUND = 0
    ROAD = 1
    WALKWAY = 2
    CENTRELINE = 3
    STATIC = 4
    VEHICLE = 5
    PEDESTRIAN = 6


MAP_PIXELS = (PixelClass.ROAD, PixelClass.WALKWAY, PixelClass.CENTRELINE)
BOX_PIXELS = {
    BoxClass.STATIC: PixelClass.STATIC,
    BoxClass.VEHICLE: PixelClass.VEHICLE,
    BoxClass.PEDESTRIAN: PixelClass.PEDESTRIAN,
}
