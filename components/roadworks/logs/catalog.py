"""Finds the logs that a data config names, without opening any."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import BaseModel

from roadworks.errors import RoadworksError, UsageError
from roadworks.logs.config import DataConfig, Role
from roadworks.logs.roots import DataRoot
from roadworks.store.files import Listing, in_s3, open_files
from roadworks.store.hashing import hash_json
from roadworks.store.results import JsonFile

TAGS_FILE = "tags.json"


class UnusableLog(RoadworksError):
    """`reason` is the same words for every log with that fault, so that they can be counted."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason, self.detail = reason, detail

    def rejection(self, log: str) -> "Rejection":
        return Rejection(log=log, reason=self.reason, detail=self.detail)


class Rejection(BaseModel, frozen=True):
    log: str
    reason: str
    detail: str = ""


class NamedLog(BaseModel, frozen=True):
    name: str  # split/log
    source: str
    roles: tuple[Role, ...]


class FoundLog(NamedLog, frozen=True):
    stamp: str


class Catalog(JsonFile):
    """The user's own logs, as they were at one moment."""

    file_name = "catalog.json"
    logs: list[FoundLog]
    rejected: list[Rejection]
    maps: dict[str, str]
    """The stamp of each source's city maps."""


_Log = TypeVar("_Log", bound=NamedLog)
_last_taken: dict[str, Catalog] = {}


def fingerprint(data: DataConfig) -> str:
    """Tells, without reading any file, whether the user's logs may have changed."""
    roots = source_roots(data, generated=None)
    logs, rejected = find_logs(data, roots)
    maps = {name: root.stamp(root.listing("maps")) for name, root in roots.items()}
    catalog = Catalog(logs=logs, rejected=rejected, maps=maps)
    _last_taken.clear()
    _last_taken[digest := hash_json(catalog.model_dump())] = catalog
    return digest


def catalog_behind(last_fingerprint: str) -> Catalog:
    """A second look might find other logs, which would then be kept under the first one's key."""
    return _last_taken[last_fingerprint]


def source_roots(
    data: DataConfig, generated: Path | None, copies: Path | None = None
) -> dict[str, DataRoot]:
    """Without `generated`, only those of the user's own logs."""
    places = {name: source.root or generated for name, source in data.sources.items()}
    return {name: DataRoot(str(place), copies) for name, place in places.items() if place}


def find_logs(
    data: DataConfig, roots: Mapping[str, DataRoot]
) -> tuple[list[FoundLog], list[Rejection]]:
    found, rejected = [], []
    for name, root in roots.items():
        source = data.sources[name]
        listed = _listed_logs(source.exclude_file)
        for log, roles, files in _folders(data, name, root):
            spellings = [log, log.partition("/")[2]]
            if listed.intersection(spellings) or _matches(spellings, source.exclude):
                rejected.append(Rejection(log=log, reason="excluded by the config"))
            elif source.marker not in files:
                rejected.append(Rejection(log=log, reason=f"no {source.marker}"))
            else:
                found.append(FoundLog(name=log, source=name, roles=roles, stamp=root.stamp(files)))
    return by_name(found), rejected


def by_name(logs: Iterable[_Log]) -> list[_Log]:
    """Sorted. A name may stand for only one log."""
    ordered = sorted(logs, key=lambda log: log.name)
    for one, other in pairwise(ordered):
        if one.name == other.name:
            both = f"{one.source} and {other.source}"
            raise UsageError(f"The sources {both} both hold the log {one.name}.")
    return ordered


def require_roles(roles: Iterable[Role], rejected: Sequence[Rejection]) -> None:
    if missing := sorted(set(get_args(Role)) - set(roles)):
        reasons = ", ".join(sorted({rejection.reason for rejection in rejected}))
        why = f"Logs were set aside for: {reasons}." if reasons else "No source names one."
        raise UsageError(f"The data has no usable {' or '.join(missing)} split. {why}")


def _folders(
    data: DataConfig, name: str, root: DataRoot
) -> Iterator[tuple[str, tuple[Role, ...], Listing]]:
    """Each `split/log` in the splits that a source names, with its roles and its files."""
    logs_in, marker = cache(partial(_logs_in, root)), data.sources[name].marker

    def has_logs(split: str) -> bool:
        return any(marker in files for files in logs_in(split).values())

    for split, roles in _splits(data, name, root, has_logs).items():
        yield from ((f"{split}/{log}", roles, files) for log, files in logs_in(split).items())


def _logs_in(root: DataRoot, split: str) -> dict[str, Listing]:
    logs: dict[str, Listing] = defaultdict(dict)
    for path, entry in root.listing(f"logs/{split}").items():
        log, _, name = path.partition("/")
        if name:
            logs[log][name] = entry
    return dict(sorted(logs.items()))


def _splits(
    data: DataConfig, name: str, root: DataRoot, has_logs: Callable[[str], bool]
) -> dict[str, tuple[Role, ...]]:
    if not (present := root.children("logs")):
        if not in_s3(root.uri) and not Path(root.uri).is_dir():
            raise UsageError(f"The data folder {root.uri} does not exist.")
        raise UsageError(
            f"{root.uri} is not a 123D data root: it has no logs/<split>/<log> folders."
        )
    roles: dict[str, tuple[Role, ...]] = defaultdict(tuple)
    for role in get_args(Role):
        for pattern in getattr(data.sources[name], role):
            splits = [split for split in present if fnmatchcase(split, pattern)]
            if not any(map(has_logs, splits)):
                raise UsageError(
                    f"data.sources.{name}.{role}: no logs in a split named {pattern!r}. "
                    f"The splits in {root.uri} are: {', '.join(present)}."
                )
            for split in splits:
                roles[split] = tuple(dict.fromkeys([*roles[split], role]))
    for split, its_roles in roles.items():
        if "train" in its_roles and (len(its_roles) > 1 or _matches([split], data.never_train_on)):
            raise UsageError(
                f"data.sources.{name}.train: {split} holds evaluation logs, "
                "so it cannot be trained on."
            )
    return roles


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _listed_logs(place: str | None) -> set[str]:
    if place is None:
        return set()
    folder, _, name = place.rpartition("/")
    try:
        if (data := open_files(folder or "/").read(name)) is None:
            raise FileNotFoundError("there is no such file")
        return {line.strip() for line in data.decode("utf-8-sig").splitlines()}
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read the list of excluded logs {place}: {error}") from error
