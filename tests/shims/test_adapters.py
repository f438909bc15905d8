"""What holds for every benchmark that reaches the policy through a shim."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from shimmed import CURVATURE, INSTALL, SPEED, Arc, adapter_for
from simulators import _in_hydra_syntax, evaluate, steady_checkpoint

import roadworks
from roadworks.benchmarks.official.scene_list import list_scenes, require_simulator
from roadworks.errors import UsageError
from roadworks.scene.config import ObservationConfig
from roadworks.scene.observation import pick_frames
from roadworks.settings import module_of

HALF_SECONDS = np.arange(1, 9) * 0.5
ONE_SCENE = {"navsim-v2": slice(6)}  # a group


@pytest.fixture(params=INSTALL)
def name(request):
    return request.param


@pytest.fixture
def settings(name, tmp_path):
    return INSTALL[name](tmp_path)


@pytest.fixture
def drive_one(drive, name, settings):
    return lambda *more: drive(settings, *more, scenes=ONE_SCENE.get(name, slice(1)))


def forward_and_left(name, plan):
    """(8, 2) at HALF_SECONDS, by each benchmark's own convention."""
    if name == "hugsim":
        return np.stack([plan[:, 1], -plan[:, 0]], axis=1)
    return plan[4::5, :2] if name == "odyssey" else plan[:, :2]


def test_a_left_turn_arrives_with_its_side_and_its_times(name, drive_one, python):
    driven = drive_one(driver := Arc(), python)
    received = forward_and_left(name, driven.plans[0])
    assert received[-1, 1] > 9
    assert received == pytest.approx(driver.at(HALF_SECONDS)[:, :2], abs=1e-5)
    if name != "hugsim":
        assert driven.plans[0][-1, 2] == pytest.approx(4 * SPEED * CURVATURE)
    assert len(driven.table) == len(driven.shard.scenes)

    now = driver.seen[-1]
    shown = ObservationConfig(width_px=1, height_px=1, past_s=[1.0], target_distances_m=[40])
    past, current = (
        now.frames[row] for row in pick_frames(np.array([f.time_s for f in now.frames]), shown)
    )
    assert (now.time_s - past.time_s, current.time_s) == pytest.approx((1.0, now.time_s))
    # The peers paint red, with green rising by 100 a second.
    assert (current.image == [200, 150, 0]).all()
    assert (past.image == [200, 50, 0]).all()
    assert now.speed == pytest.approx(5.0)
    assert (now.route.length_m > 0) == (driven.adapter.navigation != "none") == (name == "odyssey")


def test_a_driver_without_a_camera_can_stand_still(drive_one):
    plans = drive_one(driver := Arc(speed=0.0, frame_ages_s=())).plans
    assert plans == pytest.approx(np.zeros_like(plans), abs=1e-9)
    assert plans.size > 0
    assert driver.seen[-1].frames == []


def test_a_plan_with_nan_gives_no_score(drive_one):
    assert drive_one(Arc(speed=np.nan)).table.empty


def test_what_is_missing_is_named_before_any_rollout(settings):
    require_simulator(adapter_for(settings, sys.executable))
    elsewhere = settings | {"simulator": {"root": "/nowhere"}}
    with pytest.raises(UsageError, match=r"/nowhere/.* is missing. Install github.com/.* at peer"):
        require_simulator(adapter_for(elsewhere, sys.executable))
    with pytest.raises(UsageError, match="lack the camera roof"):
        list_scenes(adapter_for(settings, sys.executable, cameras={"front": "roof"}))


def test_a_shim_changes_the_key_of_its_own_benchmark(tmp_path):
    shutil.copytree(Path(roadworks.__file__).parent, tmp_path / "roadworks")
    modules = {
        name: module_of(adapter_for(install(tmp_path / name), "python").config.target)
        for name, install in INSTALL.items()
    }
    script = f"""
import json, pathlib
from roadworks.store.code import code_identity
keys = lambda: {{name: code_identity([module]) for name, module in {modules}.items()}}
changed = {{}}
for shim in pathlib.Path("roadworks/shims").glob("*.py"):
    before = keys()
    shim.write_text(shim.read_text() + "edited = True")
    changed[shim.stem] = [name for name, key in keys().items() if key != before[name]]
print(json.dumps(changed))
"""
    changed = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    navsim = ["navsim-v1", "navsim-v2"]
    assert changed == {key: list(INSTALL) for key in ["__init__", "client", "timing", "wire"]} | {
        "odyssey": ["odyssey"],
        "hugsim": ["hugsim"],
        "navsim_agent": navsim,
        "navsim_export": navsim,
    }


def test_one_command_takes_a_checkpoint_through_every_peer_to_the_report(tmp_path):
    installed = [install(tmp_path / name) for name, install in INSTALL.items()]
    overrides = [f"benchmarks=[{','.join(INSTALL)}]"]
    for settings in installed:
        settings["simulator"]["python"] = sys.executable
        overrides += [
            f"++benchmarks.{settings['kind']}={_in_hydra_syntax(settings | {'shards': 1})}"
        ]
    done = evaluate(tmp_path, steady_checkpoint(tmp_path / "model", SPEED, CURVATURE), *overrides)

    expected = {"odyssey-nonreactive": 100, "odyssey-reactive": 260 / 3, "hugsim": 75}
    expected |= {"navsim-v1": 75, "navsim-v2": (50 + 25 + 20 + 0) / 4}
    assert {name: done.score(name)["mean"] for name in expected} == pytest.approx(expected)
    assert all(name in done.report for name in expected)
    assert not any(done.score(name)["official"] for name in expected)  # the lists are made up
    assert len(done.rows("navsim-v2")) == 12
    assert set(done.rows("hugsim")["navigation"]) == {"none"}
    assert len(list(done.folder("navsim-v1").rglob("submission.pkl"))) == 1
