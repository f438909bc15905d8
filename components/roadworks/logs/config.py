from typing import Literal

from pydantic import PositiveFloat

from roadworks.settings import NonEmpty, Runtime, Settings

Role = Literal["train", "val", "eval"]
MissingCamera = Literal["skip", "render"]


class SourceConfig(Settings):
    """One 123D data root. Splits and logs are named by shell-style patterns."""

    root: Runtime[str | None]
    """The folder that holds `logs/`. None stands for the generated world."""
    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    """Splits that give validation losses."""
    eval: tuple[str, ...] = ()
    """Splits that benchmarks score."""
    exclude: tuple[str, ...] = ()
    """Logs to leave out, as `log` or `split/log`."""
    exclude_file: Runtime[str | None] = None
    """A text file with one more log to leave out on each line."""
    rate_hz: PositiveFloat = 2.0
    """Training samples per second of driving."""
    max_route_kink_deg: PositiveFloat | None = None


class DataConfig(Settings):
    root: Runtime[str | None]
    sources: NonEmpty[dict[str, SourceConfig]]
    missing_camera: MissingCamera
    never_train_on: tuple[str, ...]
    """Splits that official benchmarks score."""
