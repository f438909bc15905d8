"""Where config files are found: ours, and those in the folder `$ROADWORKS_CONFIGS`."""

import os
import re
from pathlib import Path

from roadworks.errors import UsageError

OURS = (Path(__file__).parents[1] / "configs").resolve()
_GLOBAL_GROUPS = ("recipe", "profile", "preset")
_HEADER = "# @package _global_"


def own_folders() -> list[Path]:
    """The user's folder, if there is one. Hydra would pass over its faults without a word."""
    if not (name := os.environ.get("ROADWORKS_CONFIGS")):
        return []
    if not (folder := Path(name).expanduser().resolve()).is_dir():
        raise UsageError(f"ROADWORKS_CONFIGS is {name}, which is not a folder.")
    if folder == OURS:
        return []
    for file in folder.glob("*/**/*.yaml"):
        within = file.relative_to(folder)
        if (OURS / within).exists():
            raise UsageError(f"Roadworks has a {within} too. Give {file} another name.")
        if within.parts[0] in _GLOBAL_GROUPS and not _has_header(file):
            raise UsageError(f"The first line of {file} must be `{_HEADER}`, in plain UTF-8.")
    return [folder]


def _has_header(file: Path) -> bool:
    return re.match(rb"\s*#\s*@package\s+_global_\s", file.read_bytes()) is not None
