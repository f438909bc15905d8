"""Finds the logs that a data config names, without opening any."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from roadworks.errors import RoadworksError, UsageError
from roadworks.logs.config import DataConfig, Role, SourceConfig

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


@dataclass(frozen=True)
class FoundLog:
    source: str
    root: Path
    name: str  # split/log
    roles: tuple[Role, ...]

    @property
    def folder(self) -> Path:
        return self.root / "logs" / self.name


def source_roots(data: DataConfig, generated: Path | None) -> dict[str, Path]:
    """Each source's folder. Without `generated`, only those of the user's own logs."""
    roots = {name: source.root or generated for name, source in data.sources.items()}
    return {name: Path(root) for name, root in roots.items() if root is not None}


def find_logs(
    data: DataConfig, roots: Mapping[str, Path]
) -> tuple[list[FoundLog], list[Rejection]]:
    found: dict[str, FoundLog] = {}
    rejected = []
    for name, root in roots.items():
        source = data.sources[name]
        listed = _listed_logs(source.exclude_file)
        for split, roles in _splits(name, source, root, data.never_train_on).items():
            for log in _folders(root / "logs" / split):
                entry = FoundLog(name, root, f"{split}/{log}", roles)
                if {log, entry.name} & listed or _matches([log, entry.name], source.exclude):
                    rejected.append(Rejection(log=entry.name, reason="excluded by the config"))
                elif not (entry.folder / source.marker).exists():
                    rejected.append(Rejection(log=entry.name, reason=f"no {source.marker}"))
                elif found.setdefault(entry.name, entry) is not entry:
                    both = f"{found[entry.name].source} and {name}"
                    raise UsageError(f"The sources {both} both hold the log {entry.name}.")
    return sorted(found.values(), key=lambda log: log.name), rejected


def require_roles(roles: Iterable[Role], rejected: Sequence[Rejection]) -> None:
    if missing := sorted(set(get_args(Role)) - set(roles)):
        reasons = ", ".join(sorted({rejection.reason for rejection in rejected}))
        why = f"Logs were set aside for: {reasons}." if reasons else "No source names one."
        raise UsageError(f"The data has no usable {' or '.join(missing)} split. {why}")


def files_in(folder: Path) -> list[Path]:
    """Without hidden files, which file managers and copy tools leave behind."""
    paths = sorted(folder.rglob("[!.]*"))
    return [path for path in paths if path.is_file()]


def _splits(
    name: str, source: SourceConfig, root: Path, never_train_on: Sequence[str]
) -> dict[str, tuple[Role, ...]]:
    if not root.is_dir():
        raise UsageError(f"The data folder {root} does not exist.")
    if not (root / "logs").is_dir():
        raise UsageError(f"{root} is not a 123D data root: it has no logs/<split>/<log> folders.")
    present = _folders(root / "logs")
    roles: dict[str, tuple[Role, ...]] = defaultdict(tuple)
    for role in get_args(Role):
        for pattern in getattr(source, role):
            splits = [split for split in present if fnmatchcase(split, pattern)]
            markers = ((root / "logs" / split).glob(f"*/{source.marker}") for split in splits)
            if not any(map(any, markers)):
                raise UsageError(
                    f"data.sources.{name}.{role}: no logs in a split named {pattern!r}. "
                    f"The splits in {root} are: {', '.join(present) or 'none'}."
                )
            for split in splits:
                roles[split] = tuple(dict.fromkeys([*roles[split], role]))
    for split, its_roles in roles.items():
        if "train" in its_roles and (len(its_roles) > 1 or _matches([split], never_train_on)):
            raise UsageError(
                f"data.sources.{name}.train: {split} holds evaluation logs, "
                "so it cannot be trained on."
            )
    return roles


def _folders(parent: Path) -> list[str]:
    with os.scandir(parent) as entries:
        return sorted(item.name for item in entries if item.is_dir() and item.name[0] != ".")


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _listed_logs(path: str | None) -> set[str]:
    if path is None:
        return set()
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read the list of excluded logs {path}: {error}") from error
    return {line.strip() for line in lines}
