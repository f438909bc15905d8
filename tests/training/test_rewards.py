import drives
import numpy as np
from drives import Other

from roadworks.policies.vital.config import HardScenesConfig
from roadworks.scoring.pdm import PLAN_TIMES_S
from roadworks.training.rewards import rewards_of, split_scenes


def test_a_crash_earns_nothing_and_a_moment_without_a_future_has_no_reward():
    drive = drives.drive(8, speed=5, others=[Other(48)])
    plans = np.stack([np.outer(PLAN_TIMES_S, [speed, 0, 0]) for speed in (5, 15)])
    rewards = rewards_of(drive, np.array([2.0, 7.0]), np.stack([plans, plans]))
    assert rewards.scores[0, 0] > 0.7
    assert rewards.scores[0, 1] == 0
    assert np.isnan(rewards.scores[1]).all()
    assert rewards.unscorable == {"lacks 1.5 s of past or 5 s of future": 1}


def test_a_scene_is_hard_only_if_a_try_gains_enough():
    search = HardScenesConfig(
        logs=1, scenes_per_log=1, tries=2, min_gain=0.1, anchors_per_hard_scene=2
    )
    helped, hopeless, unscorable = [0.0, 0.0, 0.9], [0.0, 0.0, 0.0], [np.nan] * 3
    scores = np.array([helped, unscorable, hopeless, [0.9, 0.95, 0], [1, 0, 1], helped, hopeless])
    trains = np.arange(7) < 5
    hard, anchors = split_scenes(scores, trains, search, np.random.default_rng(0))
    assert np.flatnonzero(hard).tolist() == [0, 5]
    assert (anchors[:2].sum(), anchors[2:5].sum(), anchors[5:].tolist()) == (0, 2, [False, True])
