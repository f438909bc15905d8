"""From overrides to a checked config: Hydra composes, and pydantic validates."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from roadworks.driver.config import PLAIN
from roadworks.errors import UsageError
from roadworks.store.identity import flattened
from roadworks_pipelines.cli.config_folders import OURS, own_folders
from roadworks_pipelines.cli.sweep_files import find_sweep, read_sweep
from roadworks_pipelines.recipes.config import RunConfig, SweepConfig
from roadworks_pipelines.recipes.registry import run_config
from roadworks_pipelines.recipes.variants import in_variant, variant_config

_GROUPS = ("recipe", "profile", "data", "benchmarks", "sweep")
_SEARCH = "hydra.searchpath"
_PATH_KEYS = re.compile(r"\+{0,2}[\w.-]+\.(root|uri|scratch|exclude_file)")

# Python callers need these defaults too, so they live in the class, and config.yaml names them.
ConfigStore.instance().store("plain_driver", {"driver": PLAIN.model_dump(mode="json")})


def compose_config(overrides: Sequence[str]) -> RunConfig:
    sweeps = [override.partition("=")[2] for override in overrides if _key(override) == "sweep"]
    folders = own_folders()
    shared = [f"{_SEARCH}=[{_quoted(f'file://{folder}')}]" for folder in folders]
    shared += [override for override in overrides if _key(override) != "sweep"]
    baseline = _checked("config", shared)
    if not sweeps:
        return baseline
    if len(sweeps) > 1:
        raise UsageError("Name one sweep at a time.")
    file, variants = find_sweep(sweeps[0], [OURS, *folders]), {}
    for name, written in read_sweep(file).items():
        with in_variant(name):
            if any(_key(override) == "sweep" for override in written.overrides):
                raise UsageError("A variant cannot be a sweep.")
            config = _checked("config", [*shared, *written.overrides])
            variants[name] = variant_config(baseline, config, written.overrides, written.against)
    return baseline.model_copy(update={"sweep": SweepConfig(name=file.stem, variants=variants)})


def amend_config(recorded: Mapping[str, Any], overrides: Sequence[str]) -> RunConfig:
    """A run's recorded config with overrides, whatever the config files say today."""
    if groups := [override for override in overrides if _key(override) in _GROUPS]:
        raise UsageError(f"{groups[0]} makes a different experiment: use `roadworks run`.")
    values = _escaped(recorded)
    values.pop("sweep", None)
    if root := values["data"]["root"]:  # so that overriding it still moves what lies below it
        for source in values["data"]["sources"].values():
            for key in ("root", "exclude_file"):
                if f"{source[key]}/".startswith(f"{root}/"):
                    source[key] = "${data.root}" + source[key].removeprefix(root)
    ConfigStore.instance().store("recorded", values)
    sweep = recorded.get("sweep") and SweepConfig.model_validate(recorded["sweep"])
    return _checked("recorded", overrides).model_copy(update={"sweep": sweep})


def _checked(name: str, overrides: Sequence[str]) -> RunConfig:
    overrides = [_with_path_quoted(override) for override in overrides]
    with initialize_config_dir(str(OURS), version_base=None), _plain_errors():
        composed = _composed(name, overrides)
        values = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    return run_config(cast(dict[str, Any], values))


def _composed(name: str, overrides: Sequence[str]) -> DictConfig:
    if bare := [override for override in overrides if "=" not in override and override[:1] != "~"]:
        raise UsageError(f"Cannot read {bare[0]!r}. Write KEY=VALUE.")
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    if sweeps := [override.input_line for override in parsed if override.is_sweep_override()]:
        raise UsageError(f"{sweeps[0]} names several values. Write a list as [a,b].")
    try:
        return compose(name, list(overrides))
    except HydraException as error:
        # Hydra advises adding an unknown key, which is seldom what a typo needs.
        if (unknown := re.match(r"Could not override '([^']+)'", str(error))) is None:
            raise
        groups = [override for override in overrides if _key(override) in (*_GROUPS, _SEARCH)]
        known = flattened(OmegaConf.to_container(compose(name, groups)))  # type: ignore[arg-type]
        close = difflib.get_close_matches(unknown[1], [*known, *_GROUPS], n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(f"There is no setting {unknown[1]}.{hint}") from None


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise UsageError(f"{error.full_key} needs a value: add {error.full_key}=…") from None
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).partition("/")
        if group == "preset":
            raise UsageError(
                f"The recipe has no numbers for this profile: add preset/{name}.yaml."
            ) from None
        choices = ", ".join(error.options or ())
        raise UsageError(f"There is no {group} named {name}. Choose from: {choices}.") from None
    except OverrideParseException as error:
        raise UsageError(f"Cannot read {error.override!r}. Write KEY=VALUE.") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise UsageError(f"Cannot read a config file: {' '.join(str(error).split())}") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise UsageError(str(error).splitlines()[0]) from None


def _key(override: str) -> str:
    return override.partition("=")[0]


def _with_path_quoted(override: str) -> str:
    """Hydra's grammar would trip over brackets, commas and accents in a path."""
    key, _, value = override.partition("=")
    if not _PATH_KEYS.fullmatch(key) or value in ("", "null") or value[0] in "'\"":
        return override
    return f"{key}={_quoted(value)}"


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "\\'"))


def _escaped(value: Any) -> Any:
    """Recorded values are final: nothing in them is an interpolation."""
    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    return value.replace("${", "\\${") if isinstance(value, str) else value
