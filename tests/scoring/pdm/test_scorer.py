"""The rules and the API, on a made-up street."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scoring.pdm.street import JUNCTION_M, LANE_WIDTH_M, agent, plan, street

from roadworks.errors import RoadworksError, UsageError
from roadworks.scene.classes import BoxClass
from roadworks.scoring.pdm import Branch, Scorer, extended_comfort, plan_reference, two_stage_score

RED = {"through": np.ones(9)}
CRUISE, BRAKE = plan(), plan(acceleration=-3.0)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_cruising_down_an_empty_street_is_perfect(version):
    assert_allclose(Scorer(street(), version).score([CRUISE]).total, 1.0)


@pytest.mark.parametrize(
    ("scene", "driven", "part", "expected"),
    [
        pytest.param(street(agent(30)), CRUISE, "nc", 0, id="hits a standing car"),
        pytest.param(street(agent(35)), BRAKE, "nc", 1, id="stops for a standing car"),
        pytest.param(street(agent(30, kind=BoxClass.STATIC)), CRUISE, "nc", 0.5, id="hits a cone"),
        pytest.param(street(agent(-10, speed=15)), CRUISE, "nc", 1, id="is rear-ended"),
        pytest.param(street(agent(20, speed=10)), CRUISE, "ttc", 1, id="keeps its distance"),
        pytest.param(street(agent(30, speed=3)), CRUISE, "ttc", 0, id="closes in on a car"),
        pytest.param(street(), plan(left_m=-3), "dac", 0, id="leaves the road"),
        pytest.param(street(), plan(left_m=LANE_WIDTH_M), "ddc", 0, id="takes the wrong side"),
        pytest.param(street(), plan(left_m=0.3), "lk", 1, id="is a little off centre"),
        pytest.param(street(speed=6), plan(6, left_m=1.2), "lk", 0, id="stays off centre"),
        pytest.param(street(red_lights=RED), CRUISE, "tlc", 0, id="runs a red light"),
        pytest.param(street(red_lights=RED), BRAKE, "tlc", 1, id="stops at a red light"),
        pytest.param(street(), plan(acceleration=-9), "hc", 0, id="slams the brakes"),
    ],
)
def test_a_rule(scene, driven, part, expected):
    assert Scorer(scene, "v2").score([driven]).parts[part] == [expected]


def test_only_v2_forgives_what_the_human_does_too():
    scene, off_road = street(human=plan(left_m=-3)), [plan(left_m=-3)]
    scores = Scorer(scene, "v2").score(off_road)
    assert (scores.verdict.parts["dac"], scores.parts["dac"]) == (0, 1)
    assert scores.total > 0
    assert Scorer(scene, "v1").score(off_road).total == 0


def test_what_is_unknown_is_undefined_and_left_out():
    scores = Scorer(street(), "v2").score([plan(acceleration=-1)])
    assert np.isnan([scores.parts["tlc"], scores.parts["ec"]]).all()
    assert scores.parts["ep"] < 0.9
    assert_allclose(scores.total, (5 * scores.parts["ep"] + 9) / 14)


def test_a_change_of_mind_costs_extended_comfort():
    scores = Scorer(street(), "v2").score([CRUISE, CRUISE], previous_plans=[CRUISE, BRAKE])
    assert_array_equal(scores.parts["ec"], [1, 0])
    assert_allclose(scores.total, [1, 14 / 16])


@pytest.mark.parametrize(("version", "reactive"), [("v1", False), ("v2", False), ("v2", True)])
def test_a_score_does_not_depend_on_the_rest_of_the_batch(version, reactive):
    scorer = Scorer(street(agent(-14, speed=10), agent(60, speed=5)), version, reactive=reactive)
    plans = [plan(acceleration=1.5), CRUISE, BRAKE, plan(left_m=-3)]
    together = scorer.score(plans).total
    assert len(set(together)) > 2
    assert_allclose(together, [scorer.score([one]).total[0] for one in plans], atol=1e-12)
    assert scorer.score(np.empty((0, 8, 3))).total.shape == (0,)


def test_a_standing_plan_stays_put():
    scores = Scorer(street(speed=0), "v2").score(np.zeros((1, 8, 3), np.float32))
    assert_array_equal(scores.states, 0)
    assert scores.parts["ep"] == 0


def test_pdm_closed_stops_for_a_car_and_for_a_red_light():
    def front_m(scene):
        return plan_reference(scene, "v2")[-1, 0] + 4.05

    assert front_m(street()) > JUNCTION_M[1]
    assert 15 < front_m(street(agent(32))) < 32 - 2.25
    assert 15 < front_m(street(red_lights=RED)) < JUNCTION_M[0]


def test_two_stages_weigh_follow_ups_by_nearness_unless_all_are_far():
    starts, scores = np.array([[0.0, 0.0], [3.0, 0.0]]), np.array([1.0, 0.0])
    near, far = (Branch(0.8, np.array([0.0, y]), starts, scores) for y in (0, 5))
    assert two_stage_score([(near, far)]).combined == pytest.approx((0.8 + 0.4) / 2)
    assert np.isnan(two_stage_score([(near, replace(far, score=np.nan))]).combined)
    assert np.isnan(two_stage_score([]).combined)


@pytest.mark.parametrize("value", [np.nan, np.inf, 4e6])
def test_a_broken_plan_is_named(value):
    plans = np.array([CRUISE, CRUISE])
    plans[1, 3, 0] = value
    with pytest.raises(RoadworksError, match="Plan 1 is not finite"):
        Scorer(street(), "v1").score(plans)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Scorer(street(), "v1").score(CRUISE), r"\(N, 8, 3\), not \(8, 3\)"),
        (lambda: Scorer(street(), "v2").score([CRUISE] * 3, [CRUISE] * 2), "2 previous plans"),
        (lambda: Scorer(street(), "v1").score([CRUISE], [CRUISE]), "v2 only"),
        (lambda: Scorer(street(), "v1", reactive=True), "v2 only"),
        (lambda: Scorer(street(), "v3"), "version"),
        (lambda: Scorer(street(), "v1", reference=CRUISE), r"shape \(41, 3\)"),
        (lambda: street(human=CRUISE * np.nan), "must be finite"),
        (lambda: street(agent(10, y=np.nan)), "must be finite"),
        (lambda: replace(street(), route_lanes=["elsewhere"]), "No lane of the route"),
        (lambda: extended_comfort(*np.zeros((2, 1, 41, 11)), gap_s=1.0), "0.5 s apart"),
        (lambda: Branch(1.0, np.zeros(2), np.empty((0, 2)), np.empty(0)), "follow-up"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(UsageError, match=message):
        misuse()
