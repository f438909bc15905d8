"""Reads a simulator's result files, and refuses one that was cut short."""

import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from roadworks.errors import RoadworksError


class DamagedResults(RoadworksError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"The result file {path} is cut short or damaged: {fault}.")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedResults(path, str(error)) from None


def read_csv(path: Path, columns: Iterable[str], text: Iterable[str] = ()) -> pd.DataFrame:
    """It must have `columns`. Those in `text` stay strings, as a token such as `12e4` must."""
    data = path.read_bytes()
    if not data.endswith(b"\n"):  # or else half a number would pass for a whole one
        raise DamagedResults(path, "its last line does not end")
    try:
        table = pd.read_csv(io.BytesIO(data), dtype=dict.fromkeys(text, str))
    except ValueError as error:
        raise DamagedResults(path, str(error).strip()) from None
    if missing := [column for column in columns if column not in table]:
        raise DamagedResults(path, f"it has no column {missing[0]}")
    return table
