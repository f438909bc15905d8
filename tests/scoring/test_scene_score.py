from dataclasses import dataclass, field

import drives
import numpy as np
import pytest
from drives import Other

from roadworks.scene.classes import BoxClass
from roadworks.scoring.scene_score import score_scene

WALKER = {"kind": BoxClass.PEDESTRIAN, "size": (0.5, 0.5, 1.8)}
NARROW = 3.45  # a box of 2 m that drifts 1 m each second meets the edge after 2.45 s


@dataclass
class Case:
    """The recording goes along x for 6 s, by default at 10 m/s. The ego's box is 4 x 2 m."""

    title: str
    score: float
    failure: str | None = None
    ends_s: float = 6.0
    speed: float = 10.0
    drift: float = 0.0  # m/s to the left
    recording: dict = field(default_factory=dict)


CRASH, OFFROAD, CORRIDOR = "collision_at_fault", "offroad", "left_corridor_laterally"
CASES = [
    Case("drives as recorded", 1),
    Case("80 % of the way is enough", 1, speed=8),
    Case("half of the way", 0.5 / 0.8, speed=5),
    Case("stays where it is", 0, speed=0),
    Case("runs into a parked car", 0, CRASH, 2.6, recording={"others": [Other(30.5)]}),
    Case(
        "is hit from the front while standing",
        0, CRASH, 1.6, speed=0, recording={"others": [Other(20.5, speed=10, yaw=np.pi)]},
    ),
    Case(
        "drifts into the side of a pedestrian",
        0, CRASH, 1.8, drift=1, recording={"others": [Other(1, 3, speed=10, **WALKER)]},
    ),
    Case(
        "a hit from behind freezes progress",
        (15 / 60) / 0.8, None, 3.0, speed=5, recording={"others": [Other(-17.7, speed=10)]},
    ),
    Case(
        "a fault after a hit from behind does not count",
        (15 / 60) / 0.8, None, 3.0, speed=5,
        recording={"others": [Other(-17.7, speed=10), Other(25)]},
    ),
    Case(
        "of two contacts at once the last counts",
        (1 / 60) / 0.8, None, 0.1, recording={"others": [Other(5), Other(-1)]},
    ),
    Case("boxes shrink by 2 %", 1, recording={"others": [Other(30, 1.98)]}),
    Case("but by no more", 0, CRASH, 2.6, recording={"others": [Other(29.5, 1.95)]}),
    Case("corners are round", 1, recording={"others": [Other(4.8, 1.8, speed=10)]}),
    Case("unlabelled traffic is not hit", 1, recording={"others": None}),
    Case("leaves its lane but not the road", 1, drift=0.6),
    Case("touches the edge", 0, OFFROAD, 2.5, drift=1, recording={"road": drives.road(NARROW)}),
    Case("an edge inside a lane is no fault", 1, recording={"road": drives.road(0.5)}),
    Case(
        "leaves the drivable area of a map without edges",
        0, OFFROAD, 2.5, drift=-1, recording={"road": drives.road(NARROW, edges=False)},
    ),
    Case(
        "a map with neither has no off-road",
        1, drift=0.6, recording={"road": drives.road(NARROW, edges=False, areas=False)},
    ),
    Case("leaves the corridor to the left", 0, CORRIDOR, 3.7, drift=1.1),
    Case("leaves the corridor to the right", 0, CORRIDOR, 3.7, drift=-1.1),
    Case("outruns the recording along its ray", 1, None, 4.3, speed=15, drift=0.3),
    Case("a path under 5 m asks for no progress", 1, speed=0, recording={"speed": 0.8}),
    Case("a path over 5 m does", 0, speed=0, recording={"speed": 0.9}),
    Case("a standing recording has no ray", 0, CORRIDOR, 1.4, speed=3, recording={"speed": 0}),
    Case(
        "a collision is named before off-road",
        0, CRASH, 2.5, drift=1,
        recording={"road": drives.road(NARROW), "others": [Other(29.5, 2.5)]},
    ),
]  # fmt: skip


def scored(case, first_step=1):
    drive = drives.drive(**case.recording)
    poses = np.outer(drive.times_s, [case.speed, case.drift, 0])
    return score_scene(drive, drive.times_s, poses, first_step)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_case(case):
    result = scored(case)
    assert (result.failure, result.last_step / 10) == (case.failure, case.ends_s)
    assert result.score == pytest.approx(case.score)


def test_the_warm_up_counts_for_neither_faults_nor_distance():
    case = Case("starts on a car", 1, recording={"others": [Other(4)]})
    assert scored(case).failure == CRASH
    result = scored(case, first_step=11)
    assert (result.score, result.distance_m) == pytest.approx((1, 50))


def test_progress_along_a_short_path_is_undefined():
    assert np.isnan(scored(Case("stands", 1, speed=0, recording={"speed": 0})).progress)
