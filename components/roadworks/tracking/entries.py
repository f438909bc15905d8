"""Values in the forms that MLflow accepts."""

import re
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Param, RunTag

from roadworks.store.identity import flattened

_LONGEST_VALUE = 500
_LONGEST_KEY = 250


def key(name: str) -> str:
    """Users and plug-ins choose some names, and one bad character would lose a whole batch."""
    return re.sub(r"[^\w./ -]", "_", name)[:_LONGEST_KEY]


def params(config: Mapping[str, Any]) -> list[Param]:
    return [Param(key(name), text[:_LONGEST_VALUE]) for name, text in flattened(config).items()]


def tags(**values: str | None) -> list[RunTag]:
    known = {name: value for name, value in values.items() if value is not None}
    return [RunTag(f"roadworks.{name}", value[:_LONGEST_VALUE]) for name, value in known.items()]


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)
