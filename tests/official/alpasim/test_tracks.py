"""Both tracks, from `roadworks evaluate` to the report."""

import sys
from pathlib import Path

import pytest
import yaml
from simulators import WITH_PLUGINS, evaluate, steady_checkpoint

SCENES = {
    "alpasim-physical-ai": ["clipgt-left", "clipgt-right"],
    "alpasim-nuplan": ["2021.05.25_veh-35_00083-left", "2021.05.25_veh-35_00083-right"],
}


def install(root, track):
    """A checkout with the peer in it, and the overrides that name it."""
    for name in ("e2e_challenge/dev.yaml", "e2e_challenge_nuplan/full.yaml"):
        (preset := root / "src/wizard/configs" / name).parent.mkdir(parents=True)
        preset.touch()
    for name in ("navtest/assets", "navtest/configs", "nuplan_test"):
        (root / name).mkdir(parents=True)
    python, peer = root / "python", Path(__file__).with_name("peer.py")
    path = WITH_PLUGINS["PYTHONPATH"]
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{path}" exec "{sys.executable}" "{peer}" "$@"\n')
    python.chmod(0o755)
    (root / "broken.txt").touch()

    scene_list = root / "scenes"
    settings = {"simulator.python": python, "simulator.root": root, "data": root, "shards": 1}
    settings |= {"scene_list": scene_list, "expected_scenes": 2, "rollouts": 2}
    if track == "alpasim-nuplan":
        scene_list.write_text(yaml.dump({"scenes": {"scene_ids": SCENES[track]}}))
    else:
        rows = ["test_suite_id,scene_id", "nurec_curated_train,clipgt-other"]
        scene_list.write_text("\n".join(rows + [f"nurec_curated_val,{n}" for n in SCENES[track]]))
        settings |= {"renderer.python": python, "renderer.root": root, "ego_hoods": root}
    return [f"benchmarks=[{track}]"] + [
        f"++benchmarks.{track}.{name}={value}" for name, value in settings.items()
    ]


@pytest.fixture(scope="module")
def turning_left(tmp_path_factory):
    return steady_checkpoint(tmp_path_factory.mktemp("left") / "model", speed=5, curvature=0.05)


def assert_scored(done, track):
    """Ten metres of 25 earn half the points where the road bends left, and none elsewhere."""
    left, right = SCENES[track]
    rows, score = done.rows(track).set_index("scene"), done.score(track)
    assert rows.loc[left, "scene_score"].tolist() == pytest.approx([50, 50], abs=0.5)
    assert rows.loc[left, "progress_score"].tolist() == pytest.approx([0.5, 0.5], abs=0.005)
    assert rows.loc[right, "failure"].tolist() == ["left_corridor_laterally"] * 2
    assert rows["navigation"].str.contains("40 to 80 m").all()
    assert score["mean"] == pytest.approx(25, abs=0.25)
    assert not score["official"]
    assert track in done.report


@pytest.mark.fault(number=13)
def test_physical_ai(tmp_path, turning_left):
    track = "alpasim-physical-ai"
    done = evaluate(tmp_path, turning_left, *install(tmp_path / "sim", track))
    assert_scored(done, track)
    assert set(done.rows(track)["log"]) == {"left", "right"}  # the clips' ids


def test_nuplan_after_a_crash(tmp_path, turning_left):
    track = "alpasim-nuplan"
    overrides, (left, right) = install(tmp_path / "sim", track), SCENES[track]
    (tmp_path / "sim/broken.txt").write_text(right)
    partial = evaluate(tmp_path, turning_left, *overrides, status=1)
    assert "no frame" in partial.error(track)
    assert all(score["mean"] is None for score in partial.outcome["scores"])

    (tmp_path / "sim/broken.txt").write_text(left)  # which is done, and must not be driven again
    done = evaluate(tmp_path, turning_left, *overrides)
    assert_scored(done, track)
    assert set(done.rows(track)["log"]) == {"2021.05.25_veh-35_00083"}
