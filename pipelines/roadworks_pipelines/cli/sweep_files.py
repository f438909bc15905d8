"""Reads a sweep: a YAML file that gives each variant's name and overrides."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from roadworks.errors import UsageError
from roadworks.settings import NonEmpty, Settings, validated
from roadworks_pipelines.recipes.variants import BASELINE

_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


class Written(Settings):
    overrides: NonEmpty[tuple[str, ...]]
    against: str = BASELINE


def find_sweep(name: str, folders: Sequence[Path]) -> Path:
    """`name` is a path, or that of a file in a config folder."""
    if "/" in name or name.endswith((".yaml", ".yml")):
        return Path(name).expanduser()
    known = {file.stem: file for folder in folders for file in folder.glob("sweep/*.yaml")}
    if name not in known:
        choices = ", ".join(sorted(known))
        raise UsageError(f"There is no sweep named {name}. Give a path, or one of: {choices}.")
    return known[name]


def read_sweep(file: Path) -> dict[str, Written]:
    try:  # OmegaConf, since plain YAML would drop one of two variants with the same name
        values = OmegaConf.to_container(OmegaConf.load(file))
    except (OSError, UnicodeError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise UsageError(f"Cannot read {file}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict) or not values:
        raise UsageError(f"{file} names no variants. Write NAME: [KEY=VALUE, …] for each.")
    variants = {}
    for name, value in values.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name == BASELINE:
            raise UsageError(
                f"{file}: {name!r} cannot name a variant. Use a word other than {BASELINE}, "
                "in lower case, with digits and single hyphens if you like."
            )
        entry = {"overrides": value} if isinstance(value, list) else value
        if not isinstance(entry, dict) or "overrides" not in entry:
            raise UsageError(f"{file}: {name} must be a list of overrides, such as [KEY=VALUE].")
        variants[name] = validated(Written, entry, name)
    for name, variant in variants.items():
        if variant.against not in (others := [BASELINE, *filter(name.__ne__, variants)]):
            raise UsageError(f"{name}.against must be one of: {', '.join(others)}.")
    return variants
