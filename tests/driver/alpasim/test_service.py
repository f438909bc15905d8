"""Limits, bad input, and rollouts side by side."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from alpasim_client import FRONT, Session, connect, encoded, grey
from carla_driver_interface import protocol as wire
from grpc import StatusCode

from roadworks.driver.alpasim.batching import Batcher
from roadworks.errors import RoadworksError, UsageError
from roadworks.scene.driving import Situation


@contextmanager
def refused(code, saying=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code() == code
    assert saying in caught.value.details()


@pytest.mark.fault(number=12)
def test_a_missing_camera_is_refused_at_the_start(serve):
    stub = connect(serve(cameras={"front": ("CAM_F0",)}, max_rollouts=1))
    with refused(StatusCode.FAILED_PRECONDITION, "CAM_F0. This rollout has: CAM_B0, CAM_L0"):
        Session(stub, cameras=("CAM_B0", "CAM_L0"))
    Session(stub, cameras=("CAM_F0",))


def test_each_of_several_cameras_must_be_on_offer_and_current(stub, witness):
    witness.cameras = "front", "front_left"
    with refused(StatusCode.FAILED_PRECONDITION, "needs the front_left camera"):
        Session(stub, cameras=("CAM_F0", "CAM_R0"))
    session = Session(stub, cameras=(FRONT, "CAM_L0"))
    session.step(0)
    assert witness.seen == []  # it waits for the left one to fire
    with refused(StatusCode.FAILED_PRECONDITION, "a current frame of CAM_L0"):
        session.step(1)


def test_open_rollouts_are_limited(serve):
    stub = connect(serve(max_rollouts=2))
    first, second = Session(stub), Session(stub)
    with refused(StatusCode.RESOURCE_EXHAUSTED, "2 rollouts are open"):
        Session(stub)
    first.close()
    Session(stub).step(0)
    second.step(0)


def test_the_longest_abandoned_rollout_makes_room(serve):
    stub = connect(serve(max_rollouts=2, abandoned_after_s=1e-9))
    first, second = Session(stub), Session(stub)
    first.step(0)
    Session(stub)
    first.step(0.1)
    with refused(StatusCode.NOT_FOUND):
        second.step(0)


def test_message_size_is_limited(serve):
    session = Session(connect(serve(max_message_mb=5)))
    session.show(0, bytes(5 * 2**20 - 1000), "other")
    with refused(StatusCode.RESOURCE_EXHAUSTED):
        session.show(0, bytes(5 * 2**20), "other")


def test_a_session_is_open_from_its_start_to_its_close(stub):
    session = Session(stub, name="one")
    truth = wire.GroundTruthRequest(session_uuid="one")
    stub.submit_recording_ground_truth(truth)
    with refused(StatusCode.ALREADY_EXISTS):
        Session(stub, name="one")
    with refused(StatusCode.INVALID_ARGUMENT, "session_uuid"):
        Session(stub, name="")
    session.close()
    session.close()
    with refused(StatusCode.NOT_FOUND, "'one'"):
        stub.submit_recording_ground_truth(truth)


BAD_CALLS = {
    "not a readable JPEG": lambda session: session.show(0, b"no image"),
    "more than": lambda session: session.show(0, encoded(np.zeros((5000, 5000), bool))),
    "not finite": lambda session: session.place(0, xyz=(np.nan, 0, 0)),
    "is not finite": lambda session: session.place(0, velocities=[(np.inf, 0, 0)]),
    "2 dynamic states for 1": lambda session: session.place(0, velocities=[(0, 0, 0)] * 2),
    "before the newest pose": lambda session: (session.place(0.1), session.drive(0)),
}


@pytest.mark.parametrize("reason", BAD_CALLS)
def test_bad_input_is_refused_and_the_rollout_goes_on(stub, reason):
    session = Session(stub)
    with refused(StatusCode.INVALID_ARGUMENT, reason):
        BAD_CALLS[reason](session)
    assert session.step(1, speed=3)[10, 1] == pytest.approx(3)


def test_half_a_frame_is_not_driven_on(stub):
    jpeg = encoded(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), "JPEG")
    with refused(StatusCode.INVALID_ARGUMENT, "not a readable JPEG"):
        Session(stub).step(0, image=jpeg[: len(jpeg) // 2])


def test_bytes_that_are_no_message_are_refused(serve):
    call = grpc.insecure_channel(serve()).unary_unary("/egodriver.EgodriverService/drive")
    with refused(StatusCode.INVALID_ARGUMENT, "not this call's message"):
        call(b"\xff\xff\xff")


def test_driving_needs_a_current_pose_and_frame(stub):
    session = Session(stub, cameras=(FRONT, "other"))
    with refused(StatusCode.FAILED_PRECONDITION, "ego pose"):
        session.drive(0)
    session.place(0)
    with refused(StatusCode.FAILED_PRECONDITION, FRONT):
        session.drive(0)
    session.show(0, grey(0), "other")
    with refused(StatusCode.FAILED_PRECONDITION, FRONT):
        session.step(1, camera="other")
    session.step(2)
    with refused(StatusCode.FAILED_PRECONDITION, "ego pose"):
        session.drive(3)
    with refused(StatusCode.FAILED_PRECONDITION, FRONT):
        session.step(3, camera="other")


def test_a_plan_with_nan_is_an_error(stub):
    with refused(StatusCode.INTERNAL, "not finite"):
        Session(stub).step(0, speed=99)


def test_it_listens_on_loopback_and_shares_no_port(serve):
    host, port = serve().split(":")
    assert host == "127.0.0.1"
    with pytest.raises(UsageError, match="Cannot listen"):
        serve(port=int(port))


@pytest.mark.parametrize(
    ("speeds", "batches"), [([2, 3, 4], [1, 3]), ([2, 99, 4], [1, 3, 1, 1, 1])]
)
def test_those_who_wait_share_a_batch_and_no_fault(witness, speeds, batches):
    sizes, busy, plan = [], threading.Event(), witness.plan

    def slow_at_first(situations):
        sizes.append(len(situations))
        busy.set()
        while len(sizes) == 1 and len(batcher._waiting) < len(speeds):
            time.sleep(0.001)
        return plan(situations)

    def ask(speed):
        return threads.submit(batcher.plan, Situation(0, np.zeros(3), speed, None, 0, []))

    witness.plan, batcher = slow_at_first, Batcher(witness)
    with ThreadPoolExecutor(4) as threads:
        ask(1)
        busy.wait()
        answers = [ask(speed) for speed in speeds]
    assert sizes == batches
    for speed, answer in zip(speeds, answers, strict=True):
        if speed == 99:
            assert isinstance(answer.exception(), RoadworksError)
        else:
            assert answer.result().at(1.0)[0] == speed
