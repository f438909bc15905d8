"""Between a variant's whole config, and its difference from the baseline's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from roadworks.errors import UsageError
from roadworks_pipelines.recipes.config import RunConfig, VariantConfig
from roadworks_pipelines.recipes.registry import run_config

BASELINE = "baseline"
_OF_THE_WHOLE_SWEEP = ("store", "tracking")


def variant_config(
    baseline: RunConfig, variant: RunConfig, overrides: Sequence[str], against: str
) -> VariantConfig:
    old, new = _values(baseline), _values(variant)
    changed = _changed(old, new)
    if fixed := [section for section in _OF_THE_WHOLE_SWEEP if section in changed]:
        raise UsageError(f"{fixed[0]} is the same for a whole sweep. Set it on the command line.")
    removed = tuple(_removed(old, new))
    return VariantConfig(overrides=overrides, against=against, changed=changed, removed=removed)


def members(run: RunConfig) -> dict[str, RunConfig]:
    """The baseline and each variant, as it would run alone."""
    configs = {BASELINE: run.model_copy(update={"sweep": None})}
    for name, variant in run.sweep.variants.items() if run.sweep else ():
        with in_variant(name):
            configs[name] = run_config(_applied(_values(run), variant.changed, variant.removed))
    return configs


@contextmanager
def in_variant(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise error if name == BASELINE else UsageError(f"Variant {name}: {error}") from None


def _values(run: RunConfig) -> dict[str, Any]:
    return run.model_dump(mode="json", exclude={"sweep"})


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(old[key], value) if _are_sections(old.get(key), value) else value
        for key, value in new.items()
        if key not in old or old[key] != value
    }


def _removed(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, value in old.items():
        if key not in new:
            yield (key,)
        elif _are_sections(value, new[key]):
            yield from ((key, *path) for path in _removed(value, new[key]))


def _applied(
    old: Mapping[str, Any], changed: Mapping[str, Any], removed: Sequence[tuple[str, ...]]
) -> dict[str, Any]:
    values = {key: value for key, value in old.items() if (key,) not in removed}
    for key, value in changed.items():
        if _are_sections(old.get(key), value):
            value = _applied(old[key], value, [path[1:] for path in removed if path[0] == key])
        values[key] = value
    return values


def _are_sections(*values: object) -> bool:
    return all(isinstance(value, dict) for value in values)
