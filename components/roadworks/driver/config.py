"""How a network is driven. None of it counts in a training step's key."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from roadworks.settings import NonEmpty, Settings

Horizon = Annotated[float, Field(ge=0.1, le=10)]


class SelectionConfig(Settings):
    stray_m: PositiveFloat = 0.5
    """A plan that gets so far from the route is set against others."""
    draws: Annotated[int, Field(ge=1, le=64)] = 8
    horizon_s: Horizon = 3.0
    """How much of each plan is judged."""
    stray_cost: NonNegativeFloat = 10.0
    """The metres of progress that each metre away from the route takes back."""


class BrakingConfig(Settings):
    below_speed: PositiveFloat = 8.0  # m/s
    horizon_s: Horizon = 1.5
    caps: NonEmpty[tuple[PositiveFloat, ...]] = (2.0, 3.5, 5.0, 7.0)  # m/s²


class ClearanceConfig(Settings):
    """The ego's box, and the room around it that no detection may enter."""

    length_m: PositiveFloat = 4.6
    width_m: PositiveFloat = 1.85
    axle_to_centre_m: NonNegativeFloat = 1.4
    ahead_m: NonNegativeFloat = 0.5
    aside_m: NonNegativeFloat = 0.0


class DriverConfig(Settings):
    euler_steps: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    samples: PositiveInt | None = None
    """These three replace the network's own settings of the same names. None keeps them."""
    selector: bool = False
    veto: bool = False
    selection: SelectionConfig = SelectionConfig()
    braking: BrakingConfig = BrakingConfig()
    clearance: ClearanceConfig = ClearanceConfig()

    @property
    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include={"euler_steps", "temperature", "samples"}, exclude_none=True)

    @property
    def changes(self) -> dict[str, Any]:
        """The settings in effect that are not the defaults, as JSON."""
        return self.in_effect().model_dump(mode="json", exclude_defaults=True)

    def in_effect(self) -> Self:
        """With defaults for the thresholds of what is off, so that those change no key."""
        used = {"selection": self.selector, "braking": self.veto, "clearance": self.detects}
        return self.model_copy(
            update={name: getattr(PLAIN, name) for name in used if not used[name]}
        )

    @property
    def detects(self) -> bool:
        return self.selector or self.veto


PLAIN = DriverConfig()
