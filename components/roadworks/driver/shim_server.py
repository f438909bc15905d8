"""Serves a driver to the shims on a Unix socket. Each connection is one episode."""

import socketserver
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from roadworks.driver.episode import Episode
from roadworks.scene.config import CameraName
from roadworks.scene.driving import Driver, Frame
from roadworks.scene.geometry import Array, Polyline, to_world
from roadworks.settings import NonEmpty, Settings
from roadworks.shims import wire

MOST_EPISODES = 64
_STOP_POLL_S = 0.05


class _Request(Settings):
    """What `shims.client.Policy.plan` sends."""

    time_s: float
    pose: tuple[float, float, float]
    speed: float
    frames: list[tuple[CameraName, float, PositiveInt, PositiveInt]]  # camera, time, height, width
    ahead_s: NonEmpty[list[PositiveFloat]]
    route: list[tuple[float, float]]
    trail: list[tuple[float, float, float, float]]


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = MOST_EPISODES

    def __init__(self, path: Path, driver: Driver, names: Mapping[CameraName, str]) -> None:
        super().__init__(str(path), _Connection)
        self.driver, self.driver_lock = driver, threading.Lock()
        cameras = {camera: names[camera] for camera in driver.cameras}
        self.greeting = {"frame_ages_s": list(driver.frame_ages_s), "cameras": cameras}
        self.free_places = threading.Semaphore(MOST_EPISODES)


class _Connection(socketserver.StreamRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            if not self.server.free_places.acquire(blocking=False):
                wire.send(self.wfile, {"error": f"{MOST_EPISODES} episodes are open already."})
                return
            try:
                self._drive()
            except EOFError:
                pass
            except Exception as error:  # the shim raises it where the simulator can see it
                wire.send(self.wfile, {"error": str(error) or repr(error)})
            finally:
                self.server.free_places.release()

    def _drive(self) -> None:
        episode = Episode(self.server.driver)
        wire.send(self.wfile, self.server.greeting)
        while True:
            fields, pixels = wire.receive(self.rfile)
            with self.server.driver_lock:
                poses = _answer(episode, _Request.model_validate(fields), pixels)
            wire.send(self.wfile, {"poses": poses.tolist()})


def _answer(episode: Episode, request: _Request, pixels: bytes) -> Array:
    sizes = [height * width * 3 for *_, height, width in request.frames]
    if sum(sizes) != len(pixels):
        raise ValueError("The images are not 8-bit RGB of the stated sizes.")
    images = np.split(np.frombuffer(pixels, np.uint8), np.cumsum(sizes))
    for (camera, time_s, height, width), image in zip(request.frames, images, strict=False):
        episode.see(Frame(time_s, image.reshape(height, width, 3), camera))
    for time_s, *earlier in request.trail:
        episode.pass_through(time_s, np.array(earlier))
    pose = np.array(request.pose)
    # A route of no length has no target points.
    route = Polyline(to_world(np.array(request.route or [(0.0, 0.0)]), pose))
    return episode.poses(request.time_s, pose, request.speed, route, np.array(request.ahead_s))


@contextmanager
def serve_shims(driver: Driver, folder: Path, names: Mapping[CameraName, str]) -> Iterator[None]:
    """`names` are the simulator's, for at least the driver's cameras."""
    path = folder / wire.SOCKET_NAME
    with _Server(path, driver, names) as server:
        path.chmod(0o666)  # a simulator's image has its own user, so the folder decides who may ask
        threading.Thread(target=server.serve_forever, args=[_STOP_POLL_S], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            path.unlink(missing_ok=True)
