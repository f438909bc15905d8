"""Whether a network can be driven as `driver.*` asks, and its config for that."""

from collections.abc import Collection, Iterator
from typing import Any

from roadworks.driver.config import DriverConfig
from roadworks.errors import UsageError
from roadworks.policies.config import NetworkConfig, PluginNetworkConfig
from roadworks.settings import validated

_NEEDS = {"selector": ("alternatives", "detect"), "veto": ("detect",)}
ABILITIES = {"alternatives": "draw other plans", "detect": "detect obstacles"}
"""Methods of `Network` that a subclass may lack. Our configs list theirs as `abilities`."""


def check_driver(model: NetworkConfig, driver: DriverConfig) -> None:
    """As far as the config tells. What a plug-in can do shows only once it is built."""
    resampled(model, driver)
    if not isinstance(model, PluginNetworkConfig):
        require_abilities(model, getattr(model, "abilities", ()), driver)


def require_abilities(model: NetworkConfig, has: Collection[str], driver: DriverConfig) -> None:
    for option, needs in _NEEDS.items():
        if getattr(driver, option) and (lacks := [need for need in needs if need not in has]):
            raise UsageError(
                f"driver.{option} needs a network that can {ABILITIES[lacks[0]]}, "
                f"and this {model.kind} network cannot."
            )


def resampled(model: NetworkConfig, driver: DriverConfig) -> NetworkConfig:
    """Each sampling setting replaces the one of that name, at any depth of the network's config."""
    if not driver.sampling:
        return model
    values = model.model_dump()
    for name, value in driver.sampling.items():
        holders = [section for section in _sections(values) if name in section]
        if len(holders) != 1:
            raise UsageError(
                f"driver.{name} needs one setting of that name in the network, "
                f"and this {model.kind} network has {len(holders) or 'none'}."
            )
        holders[0][name] = value
    return validated(type(model), values, "driver")


def _sections(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield values
    for value in values.values():
        if isinstance(value, dict):
            yield from _sections(value)
