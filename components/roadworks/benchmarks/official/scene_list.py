"""The scenes of an official benchmark, fixed and checked before any rollout."""

import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from roadworks.benchmarks.official.adapter import Adapter, Need, Scene
from roadworks.errors import UsageError
from roadworks.scene.config import FRONT_ONLY, Cameras
from roadworks.store.hashing import hash_json
from roadworks.store.results import JsonFile


class SceneList(JsonFile):
    file_name = "scenes.json"
    scenes: list[Scene]
    """Those to drive."""
    references: list[Scene]
    """Those that it takes to check `known_scores`."""
    official: bool

    @property
    def digest(self) -> str:
        return hash_json(self.model_dump(mode="json")["scenes"])


def complaint(need: Need) -> str:
    return f"{need.path} is missing. {need.remedy}"


def require_simulator(adapter: Adapter) -> None:
    """On this machine. A pod makes the same check in its first container."""
    missing = [
        need
        for need in adapter.needs()
        if not (Path(need.path).exists() or shutil.which(need.path))
    ]
    if missing:
        kind = adapter.config.kind
        raise UsageError("\n".join([f"{kind} cannot run here.", *map(complaint, missing)]))


def require_cameras(adapter: Adapter, scenes: Sequence[Scene], cameras: Cameras) -> None:
    config = adapter.config
    for camera in cameras:
        if (name := config.cameras.get(camera)) is None:
            raise UsageError(
                f"The policy needs the {camera} camera, but {config.kind}'s `cameras` names only: "
                f"{', '.join(config.cameras) or 'none'}."
            )
        if blind := [scene for scene in scenes if name not in scene.cameras]:
            raise UsageError(
                f"{len(blind)} of {len(scenes)} scenes lack the camera {name}, the policy's "
                f"{camera}. {blind[0].name} has: {', '.join(blind[0].cameras) or 'none'}."
            )


def list_scenes(adapter: Adapter, cameras: Cameras = FRONT_ONLY) -> SceneList:
    config = adapter.config
    if not Path(config.scene_list).exists():
        remedy = f"Set scene_list to the makers' list of scenes for {config.kind}."
        raise UsageError(complaint(Need(config.scene_list, remedy)))
    listed = list(adapter.scenes())
    names = Counter(scene.name for scene in listed)
    if twice := [name for name, count in names.items() if count > 1]:
        raise UsageError(f"{config.scene_list} names {twice[0]} more than once.")
    if len(listed) != config.expected_scenes:
        raise UsageError(
            f"{config.scene_list} names {len(listed)} scenes, but expected_scenes is "
            f"{config.expected_scenes}. Part of a split is no basis for a score."
        )
    if unknown := sorted(config.known_scores.keys() - names.keys()):
        raise UsageError(f"known_scores names {unknown[0]}, which is not in {config.scene_list}.")
    groups = groups_of(listed)
    scenes = _joined(groups[: config.limit])
    require_cameras(adapter, scenes, cameras)
    references = _joined(
        group for group in groups if any(scene.name in config.known_scores for scene in group)
    )
    official = len(scenes) == adapter.published_scenes
    return SceneList(scenes=scenes, references=references, official=official)


def groups_of(scenes: Iterable[Scene]) -> list[list[Scene]]:
    """A scene without a group is one of its own."""
    groups: dict[tuple[bool, str], list[Scene]] = {}
    for scene in scenes:
        groups.setdefault((scene.group is None, scene.group or scene.name), []).append(scene)
    return list(groups.values())


def deal(scenes: Sequence[Scene], shards: int) -> list[tuple[Scene, ...]]:
    """Runs of neighbours, since these share a log that the simulator has to load."""
    groups = groups_of(scenes)
    ends = [len(groups) * number // shards for number in range(shards + 1)]
    return [tuple(_joined(groups[start:end])) for start, end in pairwise(ends) if start < end]


def _joined(groups: Iterable[list[Scene]]) -> list[Scene]:
    return [scene for group in groups for scene in group]
