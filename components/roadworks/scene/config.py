from typing import Literal

from pydantic import PositiveFloat, PositiveInt, field_validator

from roadworks.settings import NonEmpty, Settings

HISTORY_AGES_S = tuple(tenths / 10 for tenths in range(15, 0, -1))
"""How old the ego's earlier poses in an observation are."""

CameraName = Literal["front", "front_left", "front_right", "rear"]
Cameras = tuple[CameraName, ...]
FRONT_ONLY: Cameras = ("front",)


class ObservationConfig(Settings):
    """What a policy is shown. It travels with the checkpoint."""

    width_px: PositiveInt
    height_px: PositiveInt
    past_s: tuple[PositiveFloat, ...]
    """How long ago each earlier frame was taken, from the top of the stack down."""
    target_distances_m: NonEmpty[tuple[PositiveFloat, ...]]
    """Where along the route the target points lie."""
    cameras: Cameras = FRONT_ONLY
    """Their stacks of frames stand one above another, in this order."""

    @property
    def views(self) -> int:
        """How many pictures an observation holds."""
        return len(self.cameras) * (len(self.past_s) + 1)

    @field_validator("cameras")
    @classmethod
    def _front_first(cls, cameras: Cameras) -> Cameras:
        if cameras[:1] != FRONT_ONLY or len(set(cameras)) < len(cameras):
            raise ValueError("front must come first, and each may be named only once")
        return cameras


class BirdsEyeConfig(Settings):
    """A grid on the ground ahead of the ego. Rows follow y, and columns x."""

    ahead_m: PositiveInt
    side_m: PositiveInt
    pixels_per_m: PositiveInt

    @property
    def shape_px(self) -> tuple[int, int]:
        return 2 * self.side_m * self.pixels_per_m, self.ahead_m * self.pixels_per_m


class LabelConfig(Settings):
    """What a policy learns to predict."""

    birds_eye: BirdsEyeConfig
    waypoints: PositiveInt
    waypoint_step_s: PositiveFloat
    path_points: PositiveInt
    path_step_m: PositiveFloat
    future_s: tuple[PositiveFloat, ...] = ()
    """How long after now each frame of the front camera's clip is taken."""

    @field_validator("future_s")
    @classmethod
    def _rising(cls, times_s: tuple[float, ...]) -> tuple[float, ...]:
        if list(times_s) != sorted(set(times_s)):
            raise ValueError("the times must rise")
        return times_s
