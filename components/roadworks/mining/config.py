from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from roadworks.benchmarks.config import ClosedLoopConfig, ReprojectedConfig
from roadworks.settings import NonEmpty, Runtime, Settings

Simulator = Annotated[ClosedLoopConfig | ReprojectedConfig, Field(discriminator="kind")]
Seconds = Annotated[float, Field(ge=0.1, le=60)]


class SearchConfig(Settings):
    """Where to look for mistakes, and how to judge a plan."""

    logs: PositiveInt | None
    """At most so many of the training logs are driven."""
    before_s: Seconds
    every_s: Seconds
    """States are taken this far apart, from `before_s` before each failure."""
    horizon_s: Seconds
    """For how long a plan has to hold in the simulator. A pair's winner holds 1 s longer."""
    shards: Runtime[PositiveInt]


class PairsConfig(SearchConfig):
    kind: Literal["pairs"] = "pairs"
    draws: PositiveInt
    """How many other plans the policy offers at a state."""
    braking: tuple[PositiveFloat, ...]
    """Its own plan is also tried with each of these decelerations, in m/s²."""


class RecoveriesConfig(SearchConfig):
    kind: Literal["recoveries"] = "recoveries"
    settle_s: NonEmpty[tuple[PositiveFloat, ...]]
    """The time constants with which a plan may return to the recording."""


Search = Annotated[PairsConfig | RecoveriesConfig, Field(discriminator="kind")]


class MiningConfig(Settings):
    simulator: Simulator
    pairs: PairsConfig
    recoveries: RecoveriesConfig
