"""What a result is a function of, and how two such things differ."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from roadworks.store.hashing import hash_json


class Identity(BaseModel, frozen=True):
    kind: str
    config: dict[str, Any]
    inputs: dict[str, str]
    """The digest of each input's content."""
    code: dict[str, str]

    @property
    def key(self) -> str:
        return hash_json(self.model_dump())


def changed_fields(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """`old → new` for each dotted name at which two nested configs differ."""
    before, after = dict(_leaves(old)), dict(_leaves(new))
    return {
        name: f"{before.get(name, 'unset')} → {after.get(name, 'unset')}"
        for name in before | after
        if before.get(name) != after.get(name)
    }


def flattened(config: Mapping[str, Any]) -> dict[str, str]:
    return dict(_leaves(config))


def _leaves(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)
