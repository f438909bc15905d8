"""Several runs as one graph, in which they share equal steps, and a table at the end."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from roadworks.errors import UsageError
from roadworks.steps.config import ReportStep, SweepEntry, SweepStep
from roadworks.store.runs import Variant
from roadworks_pipelines.graph import Graph, Step
from roadworks_pipelines.recipes.config import RunConfig, SweepConfig
from roadworks_pipelines.recipes.variants import BASELINE, in_variant, members

_LONGEST_STEP = 50  # Kubernetes allows 63 characters, and a simulator's Job adds its own


def sweep(run: RunConfig, config: SweepConfig, build: Callable[[RunConfig], Graph]) -> Graph:
    graph, entries = Graph(), []
    for name, member in members(run).items():
        variant = config.variants.get(name)
        overrides, against = (variant.overrides, variant.against) if variant else ((), None)
        with in_variant(name):
            if member.promote.enabled:
                raise UsageError("A sweep promotes nothing. Leave promote.enabled off.")
            steps = _join(graph, name, alone := build(member))
            benchmarks = {key: steps[step] for key, step in _evaluations(alone).items()}
        values = member.model_dump(mode="json")
        graph.variants[name] = Variant(overrides=overrides, config=values, steps=steps)
        entries.append(
            SweepEntry(name=name, overrides=overrides, against=against, benchmarks=benchmarks)
        )
    title = f"Sweep {config.name}: {run.recipe}, {run.profile} profile"
    table = SweepStep(title=title, variants=tuple(entries))
    scored = dict.fromkeys(step for entry in entries for step in entry.benchmarks.values())
    reports = [name for name, step in graph.steps.items() if step.component == "report"]
    inputs = [*scored, *reports]  # a report knows the leaks
    graph.add(Step("sweep", "sweep", table, run.resources.other, optional_inputs=inputs))
    return graph


def _join(graph: Graph, variant: str, alone: Graph) -> dict[str, str]:
    """Adds the steps that no earlier variant has, and returns what each step is now called."""
    names: dict[str, str] = {}
    for own, step in alone.steps.items():
        step = _reading_from(step, names)
        earlier = (one.steps[own] for one in graph.variants.values() if own in one.steps)
        twins = (name for name in earlier if graph.steps[name] == replace(step, name=name))
        names[own] = next(twins, None) or graph.add(replace(step, name=_name(graph, variant, own)))
    return names


def _reading_from(step: Step, names: Mapping[str, str]) -> Step:
    """Its config and its key keep the recipe's names, so both are those of a run of its own."""
    return replace(
        step,
        inputs=[names[name] for name in step.inputs],
        optional_inputs=[names[name] for name in step.optional_inputs],
        known_as={names[name]: name for name in step.after if names[name] != name},
    )


def _name(graph: Graph, variant: str, step: str) -> str:
    name = step if variant == BASELINE else f"{variant}-{step}"
    if name in graph.steps:
        raise UsageError(f"Another step is named {name} too. Rename the variant.")
    if len(name) > _LONGEST_STEP:
        raise UsageError(f"{name} is longer than {_LONGEST_STEP} characters. Rename the variant.")
    return name


def _evaluations(graph: Graph) -> dict[str, str]:
    """The step that scores each benchmark."""
    reports = [step.config for step in graph.steps.values() if isinstance(step.config, ReportStep)]
    if not reports or not reports[-1].benchmarks:
        raise UsageError("A sweep needs a benchmark. Add one, such as benchmarks=[open-loop].")
    return reports[-1].benchmarks
