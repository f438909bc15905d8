"""The base of every config class."""

import pkgutil
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from roadworks.errors import UsageError
from roadworks.imports import long_import

_T = TypeVar("_T")
_Config = TypeVar("_Config", bound="Settings")

Runtime = Annotated[_T, "runtime"]
"""A setting that says where or how fast a result is made, and so stays out of its key."""

Share = Annotated[float, Field(ge=0, le=1)]
NonEmpty = Annotated[_T, Field(min_length=1)]
ImportPath = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]
"""`package.module:Name`"""


class Settings(BaseModel):
    """Frozen, and strict about unknown keys.

    A `config.py` holds values and their checks, and no logic that shapes a result: keys hash
    the values, and leave these modules' code out.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def identity(self) -> dict[str, Any]:
        """Every setting but the runtime ones, as JSON."""
        return self.model_dump(mode="json", context="identity")

    @model_validator(mode="wrap")
    @classmethod
    def _no_truth_as_number(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        settings = validate(given)
        for name, value in given.items() if isinstance(given, dict) else ():
            if isinstance(value, bool) and not isinstance(getattr(settings, name), bool):
                raise ValueError(f"{name} should be a number, and not {str(value).lower()}")
        return settings

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        values = dump(self)
        if info.context != "identity":
            return values
        fields = type(self).model_fields
        return {
            key: value for key, value in values.items() if "runtime" not in fields[key].metadata
        }


def validated(kind: type[_Config], values: object, *within: str) -> _Config:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        where = ".".join(dict.fromkeys(map(str, (*within, *fault["loc"]))))
        private = isinstance(fault["input"], dict) or "@" in str(fault["input"])
        got = "" if private else f" (got {fault['input']!r})"
        raise UsageError(f"{where}: {message}{got}." if where else f"{message}.") from None


def module_of(path: str) -> str:
    """The module in an `ImportPath`."""
    return path.partition(":")[0]


def imported(path: str) -> Any:
    """What an `ImportPath` names."""
    try:
        with long_import():
            return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"Cannot import {path}: {error}") from error
