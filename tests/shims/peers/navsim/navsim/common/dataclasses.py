from dataclasses import dataclass


@dataclass
class SensorConfig:
    cam_f0: list
    cam_l0: list
    cam_r0: list
    cam_b0: list

    @classmethod
    def build_no_sensors(cls):
        return cls(False, False, False, False)


@dataclass
class Trajectory:
    poses: object

    def __post_init__(self):
        assert (self.poses.shape, self.poses.dtype) == ((8, 3), "float32")
