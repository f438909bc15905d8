from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from roadworks.settings import ImportPath, NonEmpty, Runtime, Settings
from roadworks.store.config import located

Role = Literal["train", "val", "eval"]
MissingCamera = Literal["skip", "render"]
Location = Annotated[str, Field(min_length=1), AfterValidator(located)]
"""An S3 URI, or a path made absolute so that a rerun finds it from any working directory."""


class SourceConfig(Settings):
    """One 123D data root. Splits and logs are named by shell-style patterns."""

    root: Runtime[Location | None]
    """The folder or S3 prefix that holds `logs/`. None stands for the generated world."""
    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    """Splits that give validation losses."""
    eval: tuple[str, ...] = ()
    """Splits that benchmarks score."""
    exclude: tuple[str, ...] = ()
    """Logs to leave out, as `log` or `split/log`."""
    exclude_file: Runtime[Location | None] = None
    """A text file with one more log to leave out on each line."""
    rate_hz: PositiveFloat = 2.0
    """Training samples per second of driving."""
    max_route_kink_deg: PositiveFloat | None = None
    reader: ImportPath = "roadworks.logs.reader:read_log"
    """A function from a log's folder to a `Log`, for formats other than 123D."""
    marker: str = "sync.arrow"
    """The file whose presence makes a folder a complete log."""

    @model_validator(mode="after")
    def _generated_logs_depend_on_no_file(self) -> Self:
        if self.root is None and self.exclude_file is not None:
            raise ValueError("generated logs are left out with `exclude`, not `exclude_file`")
        return self


class DataConfig(Settings):
    root: Runtime[Location | None]
    sources: NonEmpty[dict[str, SourceConfig]]
    missing_camera: MissingCamera
    never_train_on: tuple[str, ...]
    """Splits that official benchmarks score."""
    reuse_log_names: tuple[str, ...] = ("generated",)
    """Datasets that number each split's logs anew. In others, one name means one drive."""
