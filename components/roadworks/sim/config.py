from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from roadworks.settings import Settings


class WorldConfig(Settings):
    """How many scenes to generate. Each split draws from a random stream of its own."""

    seed: NonNegativeInt
    train_scenes: PositiveInt
    val_scenes: PositiveInt
    test_scenes: PositiveInt


class SimulatorConfig(Settings):
    warm_up_s: NonNegativeFloat
    """How long the recording drives before the driver takes over."""
    replan_s: PositiveFloat


class WarpRange(Settings):
    """How far the ego may be from where and when a frame was taken, for that to be warped."""

    aside_m: PositiveFloat
    ahead_m: PositiveFloat
    behind_m: PositiveFloat
    """Less than ahead, since a frame does not show the road that lay under and behind it."""
    turn_deg: PositiveFloat
    time_shift_s: PositiveFloat
