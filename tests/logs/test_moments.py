from dataclasses import replace

import drives
import numpy as np
import pytest

from roadworks.logs.moments import Window, choose_moments
from roadworks.scene.geometry import Polyline

WINDOW = Window(past_s=1, min_future_s=1, horizon_s=2)
ENDS = {"too near the start of its log": 1, "too near the end of its log": 1}


def seconds(drive, rate_hz=1, **options):
    frames, rejected = choose_moments(drive, drives.times(10), rate_hz, WINDOW, **options)
    return [frame / 10 for frame in frames], rejected


def test_a_moment_needs_a_past_and_a_future():
    assert seconds(drives.drive(10)) == (list(range(1, 10)), ENDS)


@pytest.mark.parametrize(("rate_hz", "count"), [(0.5, 6), (5, 51), (10, 101), (30, 101)])
def test_each_tick_is_chosen_or_counted_and_no_frame_comes_twice(rate_hz, count):
    chosen, rejected = seconds(drives.drive(10), rate_hz)
    assert len(set(chosen)) + rejected.total() == count


def test_a_jump_spoils_the_moments_that_look_across_it():
    drive = drives.drive(10)
    drive.poses[55:, 1] += 8
    assert seconds(drive) == ([1, 2, 3, 6, 7, 8, 9], ENDS | {"a jump in position": 2})


def test_a_gap_spoils_the_moments_that_look_across_it():
    drive, kept = drives.drive(10), np.r_[:52, 59:101]
    drive = replace(drive, times_s=drive.times_s[kept], poses=drive.poses[kept])
    assert seconds(drive) == ([1, 2, 3, 6, 7, 8, 9], ENDS | {"a gap in the ego states": 2})


def test_a_kink_counts_only_if_asked_for_and_within_60_m():
    drive = replace(drives.drive(10), route=Polyline(np.array([[0, 0], [125, 0], [125, 50.0]])))
    assert seconds(drive)[1] == ENDS
    assert seconds(drive, max_route_kink_deg=45) == (
        [1, 2, 3, 4, 5, 6],
        ENDS | {"a kink in the route": 3},
    )


def test_a_camera_without_frames_gives_no_moments():
    assert choose_moments(drives.drive(), np.empty(0), 1, WINDOW) == ([], {})
