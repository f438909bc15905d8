import pytest
import torch

from roadworks.policies.batch import Inputs
from roadworks.policies.ego import Command, command_of, ego_motion
from roadworks.policies.flow import euler, flow_times, noised
from roadworks.scene.config import HISTORY_AGES_S


@pytest.mark.parametrize(("steps", "shift"), [(1, 1), (4, 1), (10, 5)])
def test_the_taught_velocity_leads_from_the_noise_to_the_data(steps, shift):
    clean = torch.rand(3, 5)
    noise, velocity = noised(clean, torch.zeros(3, 1))
    torch.testing.assert_close(euler(lambda *_: velocity, noise, flow_times(steps, shift)), clean)


def test_a_shift_spends_the_steps_near_the_noise():
    assert flow_times(2, shift=5) == pytest.approx([0, 1 / 6, 1])


def test_a_point_on_the_left_commands_left():
    points = torch.tensor([[20, 3.0], [20, -1], [20, -3], [torch.nan, torch.nan]])
    assert command_of(points).tolist() == list(Command)


def test_the_acceleration_comes_from_the_history():
    times_s = -torch.tensor(HISTORY_AGES_S)[:, None]
    history = torch.tensor([8.0, 0, 0]) * times_s + torch.tensor([-2.0, 1, 0]) * times_s**2 / 2
    inputs = Inputs(torch.empty(0), torch.tensor([8.0]), torch.empty(0), history[None])
    torch.testing.assert_close(ego_motion(inputs), torch.tensor([[8.0, 0, -2, 1]]))
