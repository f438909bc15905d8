"""From a network's failures to a store, and through the loader into a stage."""

from dataclasses import replace

import caches
import cv2
import drives
import networks
import numpy as np
import pytest
import torch
from drives import Other

from roadworks.benchmarks.closed_loop import ClosedLoop
from roadworks.benchmarks.reprojected import Reprojected
from roadworks.cache.database import encode_frame
from roadworks.cache.loader import Samples
from roadworks.cache.summary import LogSummary
from roadworks.driver.neural import NeuralDriver
from roadworks.logs.log import Log
from roadworks.logs.reader import read_log
from roadworks.logs.writer import write_log
from roadworks.mining.miner import Findings, mine
from roadworks.scene.observation import stack_frames
from roadworks.store.identity import Identity
from roadworks.training.data import StageData
from roadworks.training.trainee import Trainee

PILOT = "recipe=pilot", "observation.cameras=[front,front_left]"
CONFIG = drives.config(*PILOT)
CRASH = drives.drive(8.0, 10.0, -1.25, others=[Other(48)])
CPU = torch.device("cpu")


class Watched(NeuralDriver):
    """Its network keeps the speed that it has."""

    def __init__(self):
        network = networks.network(*PILOT, model=lambda model: model.policy())
        network.planner.poses.std.fill_(1e-3)
        super().__init__(network, "cpu")
        self.seen = {}

    def plan(self, situations):
        self.seen |= {(now.recording.name, now.time_s): self.observe(now) for now in situations}
        return super().plan(situations)


def simulator(logs, kind=ClosedLoop, config=CONFIG.mining.simulator):
    made = kind(config, "render", CONFIG.observation.cameras)
    for log in logs:
        made.add(log)
    return made


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mining")
    logs = [
        write_log(folder, replace(CRASH, name=f"a_{split}/0"), None) for split in ("train", "val")
    ]
    return caches.indexed(logs, folder, observation=CONFIG.observation, labels=CONFIG.labels)


def mined(cache, search, driver, scenes):
    """The cache's samples with the mined ones, and what was found."""
    store, index = cache
    with store.draft() as out:
        mine(scenes, driver, search, 100, out)
        identity = Identity(kind="mined", config={}, inputs={}, code={})
        artifact = store.publish(identity, out, "run", {}, {})
    return Samples(store, index, mined=[artifact.link]), artifact


def two_crashes():
    other = drives.drive(8.0, 8.0, -1.0, others=[Other(39, 0.5)], name="made-up_train/other")
    return simulator([Log(drive, None) for drive in (CRASH, other)])


@pytest.fixture(scope="module")
def pairs(cache):
    search = CONFIG.mining.pairs.model_copy(update={"every_s": 0.5})
    return mined(cache, search, Watched(), two_crashes())[0]


def test_a_mined_sample_holds_what_the_driver_saw_in_every_camera(cache):
    driver = Watched()
    search = CONFIG.mining.recoveries.model_copy(update={"every_s": 0.5, "before_s": 9})
    samples, artifact = mined(cache, search, driver, two_crashes())
    counts = Findings.of(cache[0], artifact).samples
    assert len(counts) == 2
    assert min(counts.values()) >= 3
    logs = [scene.partition("@")[0] for scene, count in counts.items() for _ in range(count)]
    times_s = LogSummary.of(cache[0], artifact).times_s
    batch = samples.read(np.flatnonzero(samples.table["mined"]))
    for row, key in enumerate(zip(logs, times_s, strict=True)):
        seen, inputs = driver.seen[key], batch.inputs
        views = np.split(seen.image.transpose(1, 2, 0), CONFIG.observation.views)
        jpegs = [np.frombuffer(encode_frame(view, 100), np.uint8) for view in views]
        stored = stack_frames([cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB) for jpeg in jpegs])
        assert np.array_equal(inputs.image[row], stored)
        for name in ("speed", "target_points", "history"):
            found = getattr(inputs, name)[row].numpy()
            np.testing.assert_allclose(found, getattr(seen, name), atol=1e-4)
        assert batch.waypoints[row, :, 0].isfinite().sum() == min(50, round(80 - 10 * key[1]))
    assert batch.rejected.isnan().all()
    assert (batch.waypoints[:, 29, 0] < 2.7 * batch.inputs.speed).all()  # and not what it did


def test_a_pair_sets_a_plan_that_brakes_against_the_networks_own(pairs):
    rows = np.flatnonzero(pairs.table["mined"])
    batch = pairs.read(np.r_[0, rows])
    assert len(rows) >= 4
    assert batch.rejected[0].isnan().all()
    assert batch.rejected[1:, 29, 0] == pytest.approx(3 * batch.inputs.speed[1:], abs=0.1)
    assert (batch.waypoints[1:, 29, 0] < batch.rejected[1:, 29, 0] - 3).all()


def test_a_policy_that_does_not_fail_gives_no_samples_and_a_stage_goes_on_without(cache):
    cruise = simulator([Log(drives.drive(), None)])
    samples, artifact = mined(cache, CONFIG.mining.pairs, Watched(), cruise)
    assert Findings.of(cache[0], artifact) == Findings(scenes=1)
    data = StageData(samples, CONFIG.preference)
    assert (data.mined_share, data.steps) == (0, CONFIG.preference.max_steps)
    trainee = Trainee(Watched().network, 0, CONFIG.preference, CPU)
    assert "preference" not in trainee.backward(Samples(*cache).read(np.arange(8)))


@pytest.mark.parametrize(("most_showings", "limited"), [(1000, False), (20, True)])
def test_mined_samples_get_their_share_unless_they_are_too_few(pairs, most_showings, limited):
    changes = {"max_steps": 200, "passes": 1000, "most_showings": most_showings, "mined_share": 0.3}
    data = StageData(pairs, CONFIG.recovery.model_copy(update=changes))
    shown = pairs.table["mined"][np.concatenate(list(data.order(0)))]
    wanted = data.mined * most_showings if limited else 0.3 * len(shown)
    assert shown.sum() == pytest.approx(wanted, rel=0.15)
    assert not pairs.table["validation"][np.concatenate(list(data.order(0)))].any()


def test_preferring_starts_level_with_a_frozen_reference_and_then_pulls_the_pair_apart(pairs):
    network = networks.network(*PILOT, model=lambda model: model.policy())
    batch = pairs.read(np.r_[0, np.flatnonzero(pairs.table["mined"])[:3]])
    changes = {"batch_size": 4, "loss_weights": {"waypoints": 0}}
    stage, saved = CONFIG.preference.model_copy(update=changes), set(network.state_dict())
    trainee, losses = Trainee(networks.shaken(network), 0, stage, CPU), []
    draws = network.flow_draws(batch)

    def margin():
        plans = batch.rejected[:, None], batch.waypoints[:, None]
        worse, better = (network.flow_error(batch.inputs, plan, *draws) for plan in plans)
        return float((worse - better)[1:].mean().detach())

    before = margin()
    for _ in range(10):
        trainee.draw_for_step()
        losses.append(trainee.backward(batch))
        trainee.update(losses[-1], 3e-3)
    level = stage.preferring.weight * np.log(2)
    assert losses[0]["preference"] == pytest.approx(level, rel=1e-4)
    assert losses[-1]["preference"] < 0.8 * level
    assert margin() > before + 0.02
    assert set(network.state_dict()) == saved


def test_recorded_logs_are_mined_with_drawn_views(cache, test_data):
    logs = [read_log(folder) for folder in drives.real_logs(test_data, "map.arrow")[:3]]
    samples, _ = mined(cache, CONFIG.mining.recoveries, Watched(), simulator(logs))
    rows = np.flatnonzero(samples.table["mined"])
    assert len(rows) > 0
    assert samples.table["rendered"][rows].all()
    assert samples.read(rows).waypoints[:, 0].isfinite().all()


def test_recorded_video_is_mined_with_warped_views(cache):
    config = drives.config("benchmarks=[sim-reprojected]").benchmarks["sim-reprojected"]
    scenes = simulator([Log(CRASH, None)], Reprojected, config)
    samples, _ = mined(cache, CONFIG.mining.recoveries, Watched(), scenes)
    assert samples.table["mined"].any()
