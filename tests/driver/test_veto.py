"""The veto, and its judge. The random cases are seeded."""

import drives
import numpy as np
import pytest
import shapely
from drives import Other

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.driver.config import ClearanceConfig, DriverConfig
from roadworks.driver.conflicts import in_conflict
from roadworks.driver.veto import slowed, vetoed
from roadworks.logs.log import Log
from roadworks.scene.driving import Plan
from roadworks.scene.geometry import Polyline, shifted, to_local
from roadworks.scoring.contacts import footprints

EGO = ClearanceConfig(length_m=4, width_m=2, axle_to_centre_m=1, ahead_m=0, aside_m=0)
CONFIG = DriverConfig(veto=True, clearance=EGO, braking={"horizon_s": 1.5})
CAPS = CONFIG.braking.caps


def detected(*others):
    """Padded, as a network's are."""
    rows = [[o.x, o.y, o.yaw, *o.size[:2], o.speed, o.kind] for o in others]
    return np.array([*rows, [np.nan] * 7])


def steady(speed):
    return drives.Steady(speed).plan([None])[0]


def path_of(plan):
    return np.r_[np.zeros((1, 3)), plan.poses]


def speeds_of(plan):
    steps_m = np.linalg.norm(np.diff(path_of(plan)[:, :2], axis=0), axis=1)
    return steps_m / np.diff(plan.times_s, prepend=0)


@pytest.fixture(scope="module")
def cases():
    """Plans that bend, speed up, slow down and stop, among others that head anywhere."""
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        step_s, speed = rng.choice([0.1, 0.5]), rng.uniform(0, 8)
        times_s = drives.times(4, step_s)[1:]
        speeds = np.maximum(speed + rng.uniform(-3, 2) * times_s + rng.normal(0, 0.2), 0)
        plan = Plan(times_s, drives.arc(speeds.cumsum() * step_s, rng.uniform(-0.06, 0.06)))
        ranges = [5, -3, 0, -3], [16, 3, 3, 3]
        boxes = detected(*(Other(*rng.uniform(*ranges)) for _ in range(2)))
        found.append((plan, speed, boxes, vetoed(plan, speed, boxes, CONFIG)))
    return found


@pytest.fixture(scope="module")
def braked(cases):
    found = [case for case in cases if not np.array_equal(case[0].poses, case[3].poses)]
    assert 60 < len(found) < 240
    return found


def test_it_keeps_the_path_and_the_times(braked):
    for plan, _, _, result in braked:
        line = Polyline(path_of(plan)[:, :2])
        arcs_m, offsets_m = line.project(result.poses[:, :2])
        assert np.abs(offsets_m).max() < 1e-9
        assert (np.diff(arcs_m) > -1e-9).all()
        yaws = np.interp(arcs_m, line.arc_m, path_of(plan)[: len(line.arc_m), 2])
        assert result.poses[:, 2] == pytest.approx(yaws, abs=1e-6)
        assert np.array_equal(result.times_s, plan.times_s)
        assert result.before_veto is plan


def test_it_never_speeds_up(cases):
    for plan, _, _, result in cases:
        assert (speeds_of(result) <= speeds_of(plan) + 1e-9).all()


@pytest.mark.parametrize("cap", CAPS)
def test_it_brakes_no_harder_than_its_cap_unless_the_plan_did(cases, cap):
    def hardest(plan, speed, cap=None):
        driven = slowed(plan, speed, cap) if cap else plan
        arcs_m = Polyline(path_of(plan)[:, :2]).project(path_of(driven)[:, :2])[0]
        speeds, middles_s = np.diff(arcs_m) / plan.times_s[0], plan.times_s - plan.times_s[0] / 2
        return -(np.diff(speeds, prepend=speed) / np.diff(middles_s, prepend=0)).min()

    for plan, speed, _, _ in cases:
        assert hardest(plan, speed, cap) < max(cap, hardest(plan, speed)) + 1e-3
    assert hardest(steady(7), 7, cap) == pytest.approx(cap)


def test_it_takes_the_gentlest_cap_that_is_enough(braked):
    used = set()
    for plan, speed, boxes, result in braked:
        for cap in CAPS:
            slower = slowed(plan, speed, cap)
            if not in_conflict([slower], boxes, 4, EGO)[0]:
                break
        assert np.array_equal(result.poses, slower.poses)
        used.add(cap)
    assert used == set(CAPS)


@pytest.mark.parametrize(("gap_m", "cap"), [(8.5, 3.5), (5, 5), (3, 7), (1, 7)])
def test_it_stops_short_of_a_parked_car_if_any_cap_can(gap_m, cap):
    """From 6 m/s the caps need 9, 5.1, 3.6 and 2.6 m."""
    shuffled = CONFIG.model_copy(
        update={"braking": CONFIG.braking.model_copy(update={"caps": CAPS[::-1]})}
    )
    result = vetoed(steady(6), 6, detected(Other(3 + gap_m + 2)), shuffled)
    assert result.poses[-1] == pytest.approx([6**2 / 2 / cap, 0, 0])


@pytest.mark.parametrize(
    ("speed", "other", "brakes"),
    [
        pytest.param(6, Other(15), False, id="1.7 s away"),
        pytest.param(6, Other(8, 2.1), False, id="in the next lane"),
        pytest.param(6, Other(6, speed=6), False, id="a leader that is as fast"),
        pytest.param(6, Other(8, speed=3), True, id="a slower leader"),
        pytest.param(3, Other(-5, speed=12), False, id="a faster follower"),
        pytest.param(6, Other(9, -6, 5, np.pi / 2), True, id="crossing"),
        pytest.param(6, Other(9, -6, 5, -np.pi / 2), False, id="leaving"),
        pytest.param(0, Other(9, speed=6, yaw=np.pi), False, id="the ego stands"),
    ],
)
def test_what_it_brakes_for(speed, other, brakes):
    plan = steady(speed)
    assert np.array_equal(vetoed(plan, speed, detected(other), CONFIG).poses, plan.poses) != brakes


def test_a_conflict_is_an_overlap_of_the_boxes_with_their_clearance():
    rng, plan = np.random.default_rng(1), Plan(np.array([0.1]), np.array([[0.5, 0.1, 0.3]]))
    roomy = EGO.model_copy(update={"ahead_m": 1.0, "aside_m": 0.25})
    ego = footprints(shifted(plan.poses[0], 1.5), np.array([5, 2.5]))
    for x, y, yaw, *size in rng.uniform([1, -4, -3, 0.3, 0.3], [8, 5, 3, 6, 2], (200, 5)):
        touches = shapely.intersects(ego, footprints(np.array([x, y, yaw]), np.array(size)))
        other = Other(x, y, yaw=yaw, size=size)
        assert in_conflict([plan], detected(other), 1, roomy)[0] == touches


class Believer(drives.Steady):
    """Its veto is told of a parked car at a place of the world, or of none."""

    def __init__(self, *believed):
        super().__init__(6)
        self.believed = believed

    def plan(self, situations):
        [now], [plan] = situations, super().plan(situations)
        places = [to_local(np.array([x, 0, 0.0]), now.pose) for x in self.believed]
        return [vetoed(plan, now.speed, detected(*(Other(x, y) for x, y, _ in places)), CONFIG)]


def judged(driver, others, tmp_path):
    benchmark = ClosedLoop(drives.config().benchmarks["sim-closed-loop"], "render")
    benchmark.add(Log(drives.drive(8, 6, others=others), camera=None))
    table = benchmark.table(driver, tmp_path)
    return table.iloc[0], benchmark.details(table)


def test_brakes_for_a_real_car_are_not_needless(tmp_path):
    row, details = judged(Believer(30), [Other(30)], tmp_path)
    assert row["failure"] is None
    assert row["brakes"] > 3
    assert (details["needless_share"], details["missed_share"]) == (0, 0)


def test_brakes_for_a_ghost_are_needless(tmp_path):
    row, details = judged(Believer(30), [], tmp_path)
    assert row["needless_brakes"] == row["brakes"] > 3
    assert details["needless_share"] == 1
    assert np.isnan(details["missed_share"])


def test_an_unseen_car_is_missed_until_the_crash_and_no_longer(tmp_path):
    row, details = judged(Believer(), [Other(30)], tmp_path)
    assert row["failure"] == "collision_at_fault"
    assert (row["brakes"], row["conflicts"], details["missed_share"]) == (0, 3, 1)


def test_a_brake_too_near_the_end_to_judge_is_not_counted(tmp_path):
    row, _ = judged(Believer(53), [Other(53)], tmp_path)
    assert row["distance_m"] < 7 * 6 - 1
    assert row["brakes"] == 0


def test_without_a_veto_nothing_is_counted(tmp_path):
    row, details = judged(drives.Steady(6), [Other(30)], tmp_path)
    assert "conflicts" not in {*row.index, *details}
