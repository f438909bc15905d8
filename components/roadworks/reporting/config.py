"""The settings of promotion, and what its steps are told."""

from typing import Annotated

from pydantic import Field

from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.settings import Settings

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]


class PromotionRule(Settings):
    primary: str
    """The benchmark on which a challenger must be better."""
    min_logs: Annotated[int, Field(ge=2)]
    """On each benchmark. An interval from a few logs can miss a rare failure."""
    scene_list: Name
    """The first run under this name pins its evaluation logs."""


class PromoteConfig(PromotionRule):
    enabled: bool
    model: Name
    """In the registry."""
    warm_start: bool


class ModelStep(Settings):
    model: Name


class ContestStep(ModelStep):
    stage: str
    driver: DriverConfig = PLAIN


class VerdictStep(ContestStep):
    rule: PromotionRule
    reuse_log_names: tuple[str, ...]
    benchmarks: dict[str, str]
    """For each, the step that should have scored it."""
