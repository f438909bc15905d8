"""A version of the data: which logs there are, and a digest of each one's content."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from roadworks.errors import UsageError
from roadworks.logs.catalog import FoundLog, Rejection, files_in, find_logs, source_roots
from roadworks.logs.config import DataConfig, Role
from roadworks.store.hashing import hash_file, hash_json
from roadworks.store.results import JsonFile


class LogVersion(BaseModel, frozen=True):
    name: str  # split/log
    source: str
    roles: tuple[Role, ...]
    digest: str

    def checked_folder(self, roots: Mapping[str, Path]) -> Path:
        """Where the log is, provided that it still holds what it held in this version."""
        folder = roots[self.source] / "logs" / self.name
        if not folder.is_dir() or log_digest(folder, _hash_once) != self.digest:
            raise UsageError(
                f"{folder} has changed or gone since the snapshot. `roadworks run` takes a new one."
            )
        return folder


class Snapshot(JsonFile):
    file_name = "logs.json"
    logs: list[LogVersion]
    rejected: list[Rejection]

    def having(self, *roles: Role) -> list[LogVersion]:
        return [log for log in self.logs if set(roles) & set(log.roles)]


def map_file(folder: Path) -> Path | None:
    """The log's own map, or else its city's."""
    maps = folder.parents[2] / "maps"
    if (folder / "map.arrow").exists():
        return folder / "map.arrow"
    if not maps.is_dir():
        return None
    # Slow to import, and most data has no city maps.
    from py123d.api.scene.arrow.arrow_scene_api import ArrowSceneAPI

    try:
        log = ArrowSceneAPI(folder).get_log_metadata()
    except ValueError:
        return None  # reading the log will reject it as damaged
    city = maps / log.dataset / f"{log.dataset}_{log.location}.arrow"
    return city if city.exists() else None


def log_digest(folder: Path, hash_of: Callable[[Path], str]) -> str:
    files = {path.relative_to(folder).as_posix(): path for path in files_in(folder)}
    if (road := map_file(folder)) is not None:
        files["map.arrow"] = road
    return hash_json({name: hash_of(path) for name, path in files.items()})


def stamp(path: Path) -> str:
    """Changes whenever the file does, even if its modification time is put back."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hash_once(path: Path) -> str:
    return _hash_as_stamped(path, stamp(path))


@cache
def _hash_as_stamped(path: Path, _stamp: str) -> str:
    return hash_file(path)


def fingerprint(data: DataConfig) -> str:
    """Tells, without reading any file, whether the user's logs may have changed."""
    roots = source_roots(data, generated=None)
    found, rejected = find_logs(data, roots)
    folders = [log.folder for log in found] + [root / "maps" for root in roots.values()]
    stamps = [(str(path), stamp(path)) for folder in folders for path in files_in(folder)]
    return hash_json([stamps, [rejection.model_dump() for rejection in rejected]])


def version_of(log: FoundLog, hash_of: Callable[[Path], str]) -> LogVersion:
    digest = log_digest(log.folder, hash_of)
    return LogVersion(name=log.name, source=log.source, roles=log.roles, digest=digest)


def refuse_leaks(snapshot: Snapshot) -> None:
    """No training log may be an evaluation log under another name or split."""
    held_out = {log.digest: log.name for log in snapshot.having("val", "eval")}
    for log in snapshot.having("train"):
        if log.digest in held_out:
            raise UsageError(
                f"The training log {log.name} is a copy of the evaluation log "
                f"{held_out[log.digest]}. Remove it, or add it to its source's `exclude`."
            )
