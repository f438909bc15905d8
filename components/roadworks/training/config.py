from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from roadworks.settings import NonEmpty, Runtime, Settings


class PreferenceConfig(Settings):
    beta: PositiveFloat
    """Per unit of flow error. The higher it is, the sooner a pair counts as learnt."""
    weight: PositiveFloat


class StageConfig(Settings):
    passes: PositiveFloat
    max_steps: NonNegativeInt | None
    """A stage ends after `passes` over the data, or after this many steps if that is sooner.
    With 0, the network only takes its statistics from the data, and is validated."""
    batch_size: PositiveInt
    """For each seed."""

    optimiser: Literal["adamw", "muon"]
    lr: PositiveFloat
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat
    cycles: NonEmpty[tuple[PositiveFloat, ...]]
    """The relative lengths of the cosine cycles."""
    warm_up_share: Annotated[float, Field(ge=0, lt=1)]
    """Of each cycle."""
    hold_share: Annotated[float, Field(ge=0, lt=1)]
    """Of the rest of each cycle, the share before the rate starts to fall."""
    loss_weights: dict[str, NonNegativeFloat]
    """1 for a loss that is not named."""
    trained_on_metric_of: tuple[str, ...] = ()
    """The benchmarks whose metric these losses use. The leaderboard lists such a policy apart."""

    new_modules: tuple[str, ...]
    """Those that the previous stage's checkpoint may lack."""
    frozen_modules: tuple[str, ...]
    frozen_statistics: bool
    """Keeps batch normalisation's statistics, which each process otherwise takes from its rows."""

    min_route_m: NonNegativeFloat
    """Samples with less route ahead are left out."""
    braking_repeats: PositiveInt
    """How often a pass shows each sample in which the ego brakes or crawls."""
    future_frames: NonNegativeInt = 0
    """How many frames of `labels.future_s`, from the first, its batches carry."""
    mined_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Of the samples shown, the share that is mined, in a stage that is given any."""
    most_showings: PositiveFloat = 20.0
    """Of each mined sample. With few of them, their share is lower."""
    preferring: PreferenceConfig | None = None
    """Adds a loss on the samples that hold a rejected plan."""

    validations: PositiveInt
    validation_samples: PositiveInt
    validated_at_once: PositiveInt = 64
    """At most. One process validates for all."""

    processes: Runtime[PositiveInt | None]
    """How many share each batch: by default one per GPU, and at most one per GPU or core."""
    side_by_side: Runtime[bool] = True
    """Whether seeds train at once, which shares their reading and takes the memory of all."""
    workers: Runtime[NonNegativeInt]
    """Loader processes, for each training process."""
    feature_cache_gb: Runtime[NonNegativeFloat]
    """Local disk for each seed, to keep the tokens of a frozen encoder."""
    compile: Runtime[bool | None]
    """Whether to use `torch.compile`. By default, on a GPU."""
    cuda_graph: Runtime[bool]
    save_every_s: Runtime[NonNegativeFloat]
