"""Plans and traffic between their timestamps."""

import drives
import numpy as np
import pytest

from roadworks.errors import RoadworksError
from roadworks.scene.drive import Traffic
from roadworks.scene.driving import Plan


@pytest.mark.parametrize("step_s", [0.1, 0.25, 0.5])
@pytest.mark.fault(number=9)
def test_resampling_a_plan_keeps_its_speed_and_waits_at_its_end(step_s):
    times_s = drives.times(2, step_s)[1:]
    plan = Plan(times_s, drives.arc(10 * times_s))
    assert plan.at([0, 0.05, 0.7, 2, 3])[:, 0] == pytest.approx([0, 0.5, 7, 20, 20])


@pytest.mark.parametrize(
    ("times_s", "shape"),
    [([], (0, 3)), ([2, 1], (2, 3)), ([0, 1], (2, 3)), ([1, np.nan], (2, 3)), ([1, 2], (2, 2))],
    ids=["empty", "backwards", "from now", "unknown time", "no yaw"],
)
def test_a_malformed_plan_is_refused(times_s, shape):
    with pytest.raises(RoadworksError, match="A plan needs rising times"):
        Plan(np.array(times_s), np.zeros(shape))


def test_boxes_are_carried_a_little_way_from_their_frame():
    traffic = Traffic(np.array([1.0]), [drives.boxes([drives.Other(20, speed=10)])])
    assert [traffic.at(t).poses[0, 0] for t in (0.8, 1, 1.25)] == pytest.approx([18, 20, 22.5])
    assert traffic.at(1.3) is None


def test_boxes_of_unknown_speed_do_not_label_the_next_frame():
    boxes = drives.boxes([drives.Other(20)])
    boxes.speeds[:] = np.nan
    traffic = Traffic(np.array([1.0]), [boxes])
    assert traffic.at(1.04).poses[0, 0] == 20
    assert traffic.at(1.1) is None
