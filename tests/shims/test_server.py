import pickle
import socket
import struct
from contextlib import ExitStack, closing

import numpy as np
import pytest
from shimmed import Arc

from roadworks.driver import shim_server
from roadworks.shims import wire
from roadworks.shims.client import Policy

IMAGE = np.zeros((2, 4, 3), np.uint8)


@pytest.fixture
def served(new_folder):
    folder, driver = new_folder(), Arc()
    with shim_server.serve_shims(driver, folder, {"front": "F"}):
        yield folder, driver


def ask(policy, time_s=0.0, **changes):
    usual = {"pose": [0, 0, 0], "speed": 5.0, "frames": {time_s: {"F": IMAGE}}, "ahead_s": [1.0]}
    return policy.plan(time_s, **usual | changes)


def test_episodes_share_neither_frames_nor_plans(served):
    folder, driver = served
    with closing(Policy(folder)) as one, closing(Policy(folder)) as other:
        ask(one)
        assert ask(other, 0.1) == pytest.approx(driver.at([1.0]))
        assert ask(one, 0.1) == pytest.approx(driver.at([1.1]))
    assert [[frame.time_s for frame in now.frames] for now in driver.seen] == [[0.0], [0.1]]


def test_a_long_episode_keeps_only_the_frames_in_reach(served):
    folder, driver = served
    with closing(Policy(folder)) as policy:
        for time_s in np.arange(21) * 0.25:
            ask(policy, time_s)
    assert [frame.time_s for frame in driver.seen[-1].frames] == list(np.arange(14, 21) * 0.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"speed": np.nan}, "finite"),
        ({"pose": [0, 0]}, "pose"),
        ({"frames": {}}, "no front camera frame for 0 s"),
        ({"frames": {0.0: {"F": IMAGE.astype(float)}}}, "not 8-bit RGB"),
    ],
)
def test_a_bad_request_gets_a_reason_and_no_plan(served, changes, message):
    folder, driver = served
    with closing(Policy(folder)) as policy, pytest.raises(RuntimeError, match=message):
        ask(policy, **changes)
    assert driver.seen == []


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (struct.pack("!II", 2, 2**31), "too large"),
        (struct.pack("!II", 2**31, 0), "too large"),
        (struct.pack("!II", 5, 0) + pickle.dumps(1, protocol=2), "decode"),
    ],
)
def test_a_bad_message_ends_only_its_own_connection(served, sent, message):
    folder, driver = served
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.connect(str(folder / wire.SOCKET_NAME))
        connection.sendall(sent)
        wire.receive(stream)
        assert message in wire.receive(stream)[0]["error"]
    with closing(Policy(folder)) as policy:
        assert ask(policy) == pytest.approx(driver.at([1.0]))


def test_open_episodes_are_limited(served):
    with ExitStack() as stack:
        for _ in range(shim_server.MOST_EPISODES):
            stack.enter_context(closing(Policy(served[0])))
        with pytest.raises(RuntimeError, match="episodes are open already"):
            Policy(served[0])
