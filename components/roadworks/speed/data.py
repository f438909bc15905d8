"""The rows that time the cache: building a log's store, and feeding training from it."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import cv2
import numpy as np
from py123d.api.scene.arrow.arrow_scene_api import ArrowSceneAPI
from py123d.api.utils.arrow_helper import open_arrow_table

from roadworks.cache.build import StoreRecipe, build_store
from roadworks.cache.database import stored_frames
from roadworks.cache.index import write_index
from roadworks.cache.loader import Samples
from roadworks.cache.summary import LogSummary
from roadworks.errors import UsageError
from roadworks.logs.footage import FRONT_CAMERAS
from roadworks.logs.versions import LogVersion, Snapshot
from roadworks.speed.config import Case, Setup, Size
from roadworks.speed.footage import log_to_time
from roadworks.speed.published_cache import PublishedCache
from roadworks.speed.timing import CPU, clock_of, hardware, race
from roadworks.store.artifacts import Artifact, Link, Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import Identity
from roadworks.training.data import StageData
from roadworks.training.feed import WINDOW_STEPS, feed

_EVERY_FRAME_HZ = 1000
_BATCH_SIZE = 32


def cache_build(setup: Setup, size: Size) -> Case:
    """Ours also resizes, labels and writes. The baseline only reads the frames."""
    with _log(setup, size) as (log, name, scratch):
        scene = ArrowSceneAPI(log)
        key = next(key for key in FRONT_CAMERAS if (log / f"{key}.mp4").exists())
        camera: Any = scene.get_all_modality_metadatas()[key]
        frames = stored_frames(_built(setup, log, scratch))
        times_us = np.unique(open_arrow_table(log / f"{key}.arrow")[f"{key}.timestamp_us"])[frames]

        def through_py123d() -> None:
            for time_us in times_us.tolist():
                seen = scene.get_camera_at_timestamp(time_us, camera.camera_id)
                assert seen is not None
                assert seen.image.size

        ours_s, baseline_s = race(lambda: _built(setup, log, scratch), through_py123d, rounds=1)
    return _case(f"{len(frames)} of {name}", len(frames), ours_s, baseline_s)


def loader(setup: Setup, size: Size) -> Case:
    with _log(setup, size) as (log, name, scratch):
        samples = _indexed(_built(setup, log, scratch), scratch)
        changes = {
            "batch_size": _BATCH_SIZE,
            "min_route_m": 0,
            "passes": 1e6,
            "max_steps": WINDOW_STEPS,
        }
        data = StageData(samples, setup.pretrain.model_copy(update=changes))
        everything = samples.read(np.arange(data.kept))
        published = PublishedCache(
            everything, setup.network.labels.birds_eye, scratch / "published"
        )

        def ours() -> None:
            deque(feed(data, setup.seeds, 0, 0, CPU), maxlen=0)

        def once_per_seed() -> None:
            deque((published.read(rows) for rows in data.order(0) for _ in setup.seeds), maxlen=0)

        ours_s, baseline_s = race(ours, once_per_seed, rounds=1)
    return _case(name, len(setup.seeds) * WINDOW_STEPS * _BATCH_SIZE, ours_s, baseline_s)


@contextmanager
def _log(setup: Setup, size: Size) -> Iterator[tuple[Path, str, Path]]:
    """A log, its name, and a scratch folder."""
    clock_of(CPU)
    cv2.setNumThreads(1)
    with TemporaryDirectory() as scratch:
        yield *log_to_time(setup.logs, size, Path(scratch)), Path(scratch)


def _built(setup: Setup, log: Path, scratch: Path) -> Path:
    recipe = StoreRecipe(
        observation=setup.network.observation,
        labels=setup.network.labels,
        cache=setup.cache.model_copy(update={"min_past_s": 0.0, "min_future_s": 0.1}),
        missing_camera="skip",
        reader="roadworks.logs.reader:read_log",
        rate_hz=_EVERY_FRAME_HZ,
        max_route_kink_deg=None,
    )
    build_store(log, recipe, out := Path(mkdtemp(dir=scratch)))
    if reason := _summary(out).unusable:
        raise UsageError(f"Cannot time {log}: {reason}.")
    return out


def _summary(folder: Path) -> LogSummary:
    return LogSummary.model_validate_json((folder / LogSummary.file_name).read_bytes())


def _indexed(folder: Path, scratch: Path) -> Samples:
    """A cache of this one store, which serves both for training and for validation."""
    store = Store(StoreConfig(uri=str(scratch / "store"), scratch=str(scratch / "copies")))

    def published(name: str, content: Path, parts: dict[str, Link]) -> Artifact:
        identity = Identity(kind=name, config={}, inputs={}, code={})
        return store.publish(identity, content, "bench", {}, parts)

    logs = [
        LogVersion(name=role, source="", roles=[role], digest=role) for role in ("train", "val")
    ]
    summary, link = _summary(folder), published("log", folder, {}).link
    with store.draft() as out:
        names = write_index(
            Snapshot(logs=logs, rejected=[]), {"train": summary, "val": summary}, out
        )
        return Samples(store, published("index", out, dict.fromkeys(names, link)))


def _case(name: str, count: int, ours_s: float, baseline_s: float) -> Case:
    return Case(input=name, ours=count / ours_s, baseline=count / baseline_s, hardware=hardware())
