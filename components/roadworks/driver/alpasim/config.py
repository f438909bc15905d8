from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from roadworks.scene.config import CameraName
from roadworks.settings import NonEmpty, Settings


class ServerConfig(Settings):
    host: NonEmpty[str] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 6789
    """0 takes a free one."""
    cameras: dict[CameraName, NonEmpty[tuple[str, ...]]] = {
        "front": ("camera_front_wide_120fov", "CAM_F0", "camera_front"),
        "front_left": ("camera_cross_left_120fov", "CAM_L0"),
        "front_right": ("camera_cross_right_120fov", "CAM_R0"),
        "rear": ("CAM_B0",),
    }
    """For each camera that it needs, the policy takes the first of these that a rollout offers."""
    replan_s: PositiveFloat = 0.5
    max_rollouts: PositiveInt = 32
    max_message_mb: Annotated[int, Field(ge=1, le=1024)] = 16
    abandoned_after_s: PositiveFloat = 600
    """A rollout that has been silent for so long gives up its place to a new one."""
