"""Agreement with the official NAVSIM code, on every scene file in the test data."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scoring.pdm.golden import Golden, scene_files

from roadworks.scene.geometry import wrap_angle
from roadworks.scoring.pdm import Branch, lay_route, plan_reference, two_stage_score

TOLERANCE = 1e-6
FOLDER = "navsim-golden"
# Files are listed at collection, before any fixture, so that each is a test of its own.
ROOT = os.environ.get("ROADWORKS_TEST_DATA")
FILES = scene_files(Path(ROOT) / FOLDER) if ROOT else []

both_versions = pytest.mark.parametrize("version", ["v1", "v2"])


@pytest.fixture(scope="module", params=FILES or [None], ids=lambda path: path and path.name[:-8])
def golden(request, test_data):
    if request.param is None:
        pytest.skip(f"{test_data / FOLDER} holds no scene files")
    return Golden(request.param)


def assert_close(ours, official, name=""):
    assert_allclose(ours, official, rtol=0, atol=TOLERANCE, equal_nan=False, err_msg=name)


def assert_same_motion(ours, official):
    """For poses or states, with headings compared modulo a turn."""
    assert ours.shape == np.shape(official)
    difference = ours - official
    difference[..., 2] = wrap_angle(difference[..., 2])
    assert_close(difference, 0.0)


def assert_same_parts(parts, golden, *keys):
    for name, ours in parts.items():
        check = assert_close if name == "ep" else assert_array_equal
        check(ours, golden.column(*keys, name), name)


def assert_same_epdms(scorer, golden, key):
    scores = scorer.score(golden.plans, golden.previous_plans)
    assert set(scores.parts) == {"nc", "dac", "ddc", "tlc", "ep", "ttc", "lk", "hc", "ec"}
    assert_same_parts(scores.parts, golden, key)
    assert_close(scores.total, golden.column(key, "epdms"))
    assert_close(scores.with_extended_comfort(np.nan).total, golden.column(key, "epdms_without_ec"))


@both_versions
def test_official_parity_of_rollouts_and_details(golden, version):
    scores = golden.scorer(version).score(golden.plans)
    verdict = scores.verdict
    assert_same_motion(scores.states, golden.column("states"))
    for name in ("multiple_lanes", "off_road", "off_route"):
        official = [[flag == "1" for flag in flags] for flags in golden.column("areas", name)]
        assert_array_equal(getattr(verdict.areas, name), official, name)
    assert_close(verdict.progress_m, golden.column(version, "detail", "progress_m"))
    assert_array_equal(scores.comfort_checks, golden.column(version, "detail", "comfort_checks"))
    for name in ("first_at_fault_step", "first_ttc_step"):
        official = np.array(golden.column(version, "detail", name), dtype=float)
        assert_array_equal(getattr(verdict.collisions, name), official, name)


def test_official_parity_of_pdms(golden):
    scores = golden.scorer("v1").score(golden.plans)
    assert set(scores.parts) == {"nc", "dac", "ddc", "ep", "ttc", "comfort"}
    assert_same_parts(scores.parts, golden, "v1")
    assert_close(scores.total, golden.column("v1", "pdms"))


def test_official_parity_of_epdms(golden):
    assert_same_epdms(golden.scorer("v2"), golden, "v2")


def test_official_parity_of_the_human_filter(golden):
    scorer = golden.scorer("v2")
    assert set(scorer.forgiven) == {name for name, it in golden.file["human_v2"].items() if it == 0}
    assert_same_parts(scorer.score(golden.plans).verdict.parts, golden, "v2", "unfiltered")


def test_official_parity_of_two_stages(test_data):
    path = test_data / FOLDER / "two_stage.json"
    if not path.exists():
        pytest.skip(f"there is no {path}")
    official = json.loads(path.read_text())

    def branch(stored):
        arrays = (
            np.array(stored[key]) for key in ("stage1_endpoint", "stage2_starts", "stage2_scores")
        )
        ours = Branch(stored["stage1_score"], *arrays)
        assert_close(ours.weights, stored["weights"])
        return ours

    score = two_stage_score(
        [(branch(it["now"]), branch(it["previous"])) for it in official["groups"]]
    )
    assert_close(
        [score.combined, score.stage_one, score.stage_two],
        [official["combined"], official["stage1"], official["stage2"]],
    )


def test_the_route_and_centreline_are_the_stored_ones(golden):
    scene = golden.scene
    blocks = golden.file["route_block_ids"]
    lanes, centreline = lay_route(scene.map.lanes, blocks, scene.pose, scene.vehicle)
    assert set(lanes) == set(scene.route_lanes)
    assert_same_motion(centreline.poses, golden.file["centerline"])


@both_versions
def test_pdm_closed_plans_the_stored_reference(golden, version):
    assert_same_motion(plan_reference(golden.scene, version), golden.reference(version))


def test_reactive_traffic_gives_the_stored_scores(golden):
    if "v2_reactive" not in golden.candidates[0]:
        pytest.skip("the file has no results with reactive traffic")
    assert_same_epdms(golden.scorer("v2", reactive=True), golden, "v2_reactive")
