"""The gRPC server, and the rollouts that are open on it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from typing import NoReturn

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from roadworks.driver.alpasim.batching import Batcher
from roadworks.driver.alpasim.config import ServerConfig
from roadworks.driver.alpasim.protocol import (
    API_VERSION,
    CALLS,
    SERVICE,
    Message,
    Refusal,
    messages,
)
from roadworks.driver.alpasim.rollout import Rollout
from roadworks.errors import RoadworksError, UsageError
from roadworks.scene.driving import Driver

_log = logging.getLogger(__name__)
_GRACE_S = 1.0
_SPARE_THREADS = 8  # for observations, while every rollout waits for a plan
_CALLS_PER_ROLLOUT = 16  # a step's eight cameras, pose and route arrive together
_LONGEST_ID = 256


class Egodriver:
    """A method for each of `CALLS`. None stands for an empty reply."""

    def __init__(self, driver: Driver, config: ServerConfig, model_id: str) -> None:
        self._batcher, self._config, self._model_id = Batcher(driver), config, model_id
        self._rollouts: dict[str, Rollout] = {}
        self._admission = threading.Lock()

    def get_version(self, _: Message) -> Message:
        """Nothing of the process goes in: AlpaSim stops unless all replicas answer alike."""
        name = f"roadworks-{version('roadworks')}"
        return messages.Version(
            version_id=name, git_hash=self._model_id, grpc_api_version=API_VERSION
        )

    def start_session(self, request: Message) -> None:
        if not 0 < len(session := request.session_uuid) <= _LONGEST_ID:
            raise Refusal(f"A session_uuid needs 1 to {_LONGEST_ID} characters.")
        cameras = [camera.logical_id for camera in request.rollout_spec.vehicle.available_cameras]
        rollout = Rollout(cameras, self._batcher, self._config)
        with self._admission:
            if session in self._rollouts:
                raise Refusal(f"The session {session} is already open.", StatusCode.ALREADY_EXISTS)
            if len(self._rollouts) >= self._config.max_rollouts:
                self._make_room()
            self._rollouts[session] = rollout

    def close_session(self, request: Message) -> None:
        """Of any id, since an error here would hide the one that ended the rollout."""
        with self._admission:
            self._rollouts.pop(request.session_uuid, None)

    def submit_image_observation(self, request: Message) -> None:
        with self._rollout(request) as rollout:
            rollout.add_image(request.camera_image)

    def submit_egomotion_observation(self, request: Message) -> None:
        with self._rollout(request) as rollout:
            rollout.add_states(request.trajectory.poses, request.dynamic_states)

    def submit_route(self, request: Message) -> None:
        with self._rollout(request) as rollout:
            rollout.set_route(request.route)

    def submit_recording_ground_truth(self, request: Message) -> None:
        """A policy never sees the recording's future."""
        with self._rollout(request):
            pass

    def drive(self, request: Message) -> Message:
        with self._rollout(request) as rollout:
            return messages.DriveReply(trajectory=rollout.drive(request.time_now_us))

    @contextmanager
    def _rollout(self, request: Message) -> Iterator[Rollout]:
        if (rollout := self._rollouts.get(request.session_uuid)) is None:
            session = request.session_uuid[:_LONGEST_ID]
            raise Refusal(f"No session {session!r} is open.", StatusCode.NOT_FOUND)
        with rollout.lock:
            rollout.last_called_s = time.monotonic()
            yield rollout

    def _make_room(self) -> None:
        """A simulator that dies closes nothing."""
        session, quietest = min(self._rollouts.items(), key=lambda item: item[1].last_called_s)
        if time.monotonic() - quietest.last_called_s < self._config.abandoned_after_s:
            reason = f"{len(self._rollouts)} rollouts are open, which is the server's limit."
            raise Refusal(reason, StatusCode.RESOURCE_EXHAUSTED)
        del self._rollouts[session]


@contextmanager
def serving(driver: Driver, config: ServerConfig, model_id: str = "") -> Iterator[str]:
    """Listens, in threads of its own, and gives the address as `host:port`."""
    service = Egodriver(driver, config, model_id)
    handlers = {name: _handler(name, getattr(service, name)) for name in CALLS}
    host = f"[{config.host}]" if config.host.count(":") > 1 else config.host
    with ThreadPoolExecutor(config.max_rollouts + _SPARE_THREADS) as threads:
        server = grpc.server(
            threads,
            [grpc.method_handlers_generic_handler(SERVICE, handlers)],
            options=[
                ("grpc.max_receive_message_length", config.max_message_mb * 2**20),
                ("grpc.so_reuseport", 0),  # or else two servers would split one rollout's calls
            ],
            maximum_concurrent_rpcs=config.max_rollouts * _CALLS_PER_ROLLOUT,
        )
        try:
            port = server.add_insecure_port(f"{host}:{config.port}")
        except RuntimeError:
            where = f"{host}:{config.port}"
            raise UsageError(f"Cannot listen on {where}: it is taken, or not ours.") from None
        server.start()
        try:
            yield f"{host}:{port}"
        finally:
            server.stop(_GRACE_S).wait()


def _handler(
    name: str, method: Callable[[Message], Message]
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    request_class = getattr(messages, CALLS[name])

    def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
        def fail(code: StatusCode, reason: str) -> NoReturn:
            _log.warning("%s: %s", name, reason)
            context.abort(code, reason)

        try:
            reply = method(request_class.FromString(request))
        except DecodeError:
            fail(StatusCode.INVALID_ARGUMENT, "The request is not this call's message.")
        except RoadworksError as error:
            fail(error.code if isinstance(error, Refusal) else StatusCode.INTERNAL, str(error))
        return b"" if reply is None else bytes(reply.SerializeToString())

    return grpc.unary_unary_rpc_method_handler(handle)
