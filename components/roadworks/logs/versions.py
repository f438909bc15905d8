"""A version of the data: which logs there are, and a digest of each one's content."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from roadworks.errors import UsageError
from roadworks.logs.catalog import NamedLog, Rejection
from roadworks.logs.config import Role
from roadworks.logs.roots import DataRoot, is_data
from roadworks.store.files import Entry, entry_of
from roadworks.store.hashing import hash_file, hash_json
from roadworks.store.results import JsonFile

OWN_MAP, SYNC_FILE = "map.arrow", "sync.arrow"


class LogVersion(NamedLog, frozen=True):
    digest: str

    @classmethod
    def of(cls, log: NamedLog, hashes: Mapping[str, str]) -> "LogVersion":
        """`hashes` has each file's SHA-256, with a city's map under the name of a log's own."""
        return cls(name=log.name, source=log.source, roles=log.roles, digest=hash_json(hashes))

    def checked_folder(self, roots: Mapping[str, DataRoot]) -> Path:
        """Where the log is, provided that it still holds what it held in this version.

        A log from S3 stays on the local disk until the step ends.
        """
        root = roots[self.source]
        folder = root.fetch(self.name)
        if not (folder / OWN_MAP).exists() and (city := city_map(folder / SYNC_FILE)):
            root.fetch_map(city)
        if LogVersion.of(self, _hashes_in(folder)) != self:
            raise root.changed(f"logs/{self.name}")
        return folder

    @contextmanager
    def borrowed(self, roots: Mapping[str, DataRoot]) -> Iterator[Path]:
        """Its `checked_folder`, for a moment."""
        try:
            yield self.checked_folder(roots)
        finally:
            roots[self.source].release(self.name)


class Snapshot(JsonFile):
    file_name = "logs.json"
    logs: list[LogVersion]
    rejected: list[Rejection]

    def having(self, *roles: Role) -> list[LogVersion]:
        return [log for log in self.logs if set(roles) & set(log.roles)]

    @property
    def evaluates_on_validation(self) -> bool:
        """If so, whatever is chosen on the validation logs would flatter its score."""
        return any("val" in log.roles for log in self.having("eval"))


def map_file(folder: Path) -> Path | None:
    """The log's own map, or else its city's."""
    if (folder / OWN_MAP).exists():
        return folder / OWN_MAP
    maps = folder.parents[2] / "maps"
    city = city_map(folder / SYNC_FILE) if maps.is_dir() else None
    return maps / city if city is not None and (maps / city).exists() else None


def city_map(sync_file: Path) -> str | None:
    """The name within `maps/` of the map that a log shares with its city, if there is one."""
    if not sync_file.exists():
        return None
    # Slow to import, and most data has no city maps.
    from py123d.api.utils.arrow_helper import open_arrow_schema
    from py123d.api.utils.arrow_metadata_utils import get_metadata_from_arrow_schema
    from py123d.datatypes import LogMetadata

    try:
        log = get_metadata_from_arrow_schema(open_arrow_schema(sync_file), LogMetadata)
    except Exception as error:  # damaged bytes bring any kind out of Arrow and msgpack
        if isinstance(error, OSError) and error.errno is not None:
            raise
        return None  # reading the log will reject it as damaged
    name = f"{log.dataset}/{log.dataset}_{log.location}.arrow"
    return name if log.location is not None and is_data(name) else None


def _hashes_in(folder: Path) -> dict[str, str]:
    paths = {name: folder / name for name in DataRoot(str(folder)).listing("")}
    if (road := map_file(folder)) is not None:
        paths[OWN_MAP] = road
    return {name: _hash_once(path, entry_of(path.stat())) for name, path in paths.items()}


@lru_cache(maxsize=4096)
def _hash_once(path: Path, _entry: Entry) -> str:
    """Many logs share a city's map, which is large."""
    return hash_file(path)


def refuse_leaks(snapshot: Snapshot, reuse_log_names: Collection[str]) -> None:
    """No training log may be an evaluation log under another name or split."""
    held_out = snapshot.having("val", "eval")
    digests = {log.digest: log.name for log in held_out}
    names = {dataset_and_log(log.name): log.name for log in held_out}
    for log in snapshot.having("train"):
        if log.digest in digests:
            raise UsageError(
                f"The training log {log.name} is a copy of the evaluation log "
                f"{digests[log.digest]}. Remove it, or add it to its source's `exclude`."
            )
        dataset, _ = drive = dataset_and_log(log.name)
        if drive in names and dataset not in reuse_log_names:
            raise UsageError(
                f"The training log {log.name} has the name of the evaluation log {names[drive]}. "
                "Remove it, or add it to its source's `exclude`. If they are different drives, "
                f"add +data.reuse_log_names=[{dataset}]."
            )


def dataset_and_log(name: str) -> tuple[str, str]:
    """123D names a split `<dataset>_<part>`."""
    split, _, log = name.partition("/")
    return split.rpartition("_")[0], log
