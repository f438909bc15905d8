"""A pipeline as plain data. Recipes build it, and backends only translate it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from roadworks.errors import UsageError
from roadworks.settings import Settings
from roadworks.store.runs import Task, Variant


class Resources(Settings):
    cpus: PositiveInt
    memory_gb: PositiveFloat
    gpus: NonNegativeInt
    hours: PositiveFloat
    """After which a cluster stops the step."""


@dataclass(frozen=True)
class Step:
    name: str
    component: str
    """A module of `roadworks.steps`."""
    config: Settings
    resources: Resources
    inputs: Sequence[str] = ()
    optional_inputs: Sequence[str] = ()
    modules: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """What users call those of the config's fields that have another name here."""
    always_runs: bool = False
    known_as: Mapping[str, str] = field(default_factory=dict)
    """For each input that a sweep has renamed, its name in the recipe."""

    @property
    def task(self) -> Task:
        return Task(
            name=self.name,
            component=f"roadworks.steps.{self.component}",
            modules=tuple(sorted(set(self.modules))),
            config=self.config.model_dump(mode="json"),
            hashed_config=self.config.identity(),
            inputs=tuple(self.inputs),
            optional_inputs=tuple(self.optional_inputs),
            known_as=dict(self.known_as),
            always_runs=self.always_runs,
        )

    @property
    def after(self) -> tuple[str, ...]:
        return (*self.inputs, *self.optional_inputs)


class Graph:
    """Steps in an order in which each comes after its inputs."""

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.variants: dict[str, Variant] = {}
        """Those that a sweep joins."""

    def add(self, step: Step) -> str:
        assert step.name not in self.steps, f"two steps are named {step.name}"
        assert set(step.after) <= self.steps.keys(), f"{step.name} comes before an input"
        self.steps[step.name] = step
        return step.name

    def downstream(self, names: Iterable[str]) -> set[str]:
        """These, and all that depend on them."""
        reached = set(names)
        for step in self.steps.values():
            if reached.intersection(step.after):
                reached.add(step.name)
        return reached


def steps_named(name: str, steps: Collection[str]) -> list[str]:
    """One step, or all the shards of one."""
    shards = (f"{name}-{number}" for number in range(len(steps)))
    if not (names := [step for step in (name, *shards) if step in steps]):
        raise UsageError(f"There is no step {name}. The steps are: {', '.join(steps)}.")
    return names
