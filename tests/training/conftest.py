import caches
import pytest

from roadworks.logs.writer import write_log
from roadworks.scene.rendering import RenderedFootage
from roadworks.sim.world.scenes import CAMERA_TIMES_S, generate_drive


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    scenes = [generate_drive(0, *scene) for scene in (("train", 1), ("train", 2), ("val", 0))]
    logs = [write_log(folder, one, RenderedFootage(one, CAMERA_TIMES_S)) for one in scenes]
    return caches.indexed(logs, folder)
