import os
import re
from pathlib import Path

from pydantic import Field, field_validator

from roadworks.settings import Settings


def home() -> Path:
    return Path(os.environ.get("ROADWORKS_HOME") or ".roadworks").expanduser().absolute()


def located(place: str) -> str:
    """A path or an S3 URI in one spelling, which means the same in any working directory."""
    scheme, is_uri, rest = place.partition("://")
    if not is_uri:
        return str(Path(place).expanduser().absolute())
    if scheme != "s3" or not re.fullmatch(r"[\w.-]+(/.*)?", rest):
        raise ValueError("write a path, or s3://bucket/prefix")
    return "s3://" + "/".join(filter(None, rest.split("/")))


class StoreConfig(Settings):
    uri: str | None = Field(None, validate_default=True)
    """A folder, or `s3://bucket/prefix`. By default `$ROADWORKS_HOME/store`."""
    scratch: str | None = Field(None, validate_default=True)
    """A folder on the node's own disk, for copies of artifacts. It can be emptied between runs."""

    @field_validator("uri")
    @classmethod
    def _locate_store(cls, uri: str | None) -> str:
        return located(uri or str(home() / "store"))

    @field_validator("scratch")
    @classmethod
    def _locate_scratch(cls, folder: str | None) -> str:
        if folder and "://" in folder:
            raise ValueError("scratch is a folder on the local disk")
        return located(folder or str(home() / "scratch"))
