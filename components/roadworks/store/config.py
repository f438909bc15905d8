import os
from pathlib import Path

from pydantic import Field, field_validator

from roadworks.settings import Settings


def home() -> Path:
    return Path(os.environ.get("ROADWORKS_HOME") or ".roadworks").expanduser().absolute()


class StoreConfig(Settings):
    uri: str | None = Field(None, validate_default=True)
    """A folder. By default `$ROADWORKS_HOME/store`."""
    scratch: str | None = Field(None, validate_default=True)
    """A folder on the node's own disk, for copies of artifacts. It can be emptied between runs."""

    @field_validator("uri")
    @classmethod
    def _locate_store(cls, uri: str | None) -> str:
        if uri is not None and "://" in uri:
            raise ValueError("a store is a folder")
        return str(Path(uri).expanduser().absolute() if uri else home() / "store")

    @field_validator("scratch")
    @classmethod
    def _locate_scratch(cls, folder: str | None) -> str:
        return str(Path(folder).expanduser().absolute() if folder else home() / "scratch")
