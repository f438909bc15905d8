"""Tells what a run would reuse, and why the rest would run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from roadworks.steps.gate import identify
from roadworks.store.artifacts import Artifact, Store
from roadworks.store.identity import Identity, changed_fields
from roadworks.store.runs import Run
from roadworks_pipelines.graph import Graph, Step

_RUNS_TO_SEARCH = 20


@dataclass(frozen=True)
class Forecast:
    name: str
    inputs: tuple[str, ...]
    reused: bool
    key: str | None
    """Unknown until its inputs exist."""
    reasons: list[str]


def forecast(store: Store, graph: Graph) -> list[Forecast]:
    runs, forecasts = Run.newest(store, _RUNS_TO_SEARCH), []
    found: dict[str, Artifact] = {}
    alone = {name: own for one in graph.variants.values() for own, name in one.steps.items()}
    for step in graph.steps.values():
        if step.always_runs:
            forecasts.append(Forecast(step.name, step.after, False, None, ["is never reused"]))
            continue
        awaited = [name for name in step.after if name not in found]
        inputs = {
            step.known_as.get(name, name): found[name] for name in step.after if name in found
        }
        identity = identify(step.task, inputs)
        if not awaited and (artifact := store.find(identity)):
            found[step.name] = artifact
            forecasts.append(Forecast(step.name, step.after, True, identity.key, []))
            continue
        # Against the earlier result that is most alike, which need not be the newest.
        earlier = _earlier(runs, alone.get(step.name, step.name))
        explanations = [list(_changes(step, old, identity)) for old in earlier]
        reasons = min(explanations, key=len, default=["has not run yet"])
        if awaited and not reasons:
            reasons = [f"if the result of {' or '.join(awaited)} changes"]
        key = None if awaited else identity.key
        reasons = reasons or ["its result is missing from the store"]
        forecasts.append(Forecast(step.name, step.after, False, key, reasons))
    return forecasts


def _earlier(runs: list[Run], step: str) -> Iterator[Identity]:
    for run in runs:
        if artifact := run.surviving_output(step):
            yield artifact.identity


def _changes(step: Step, old: Identity, new: Identity) -> Iterator[str]:
    yield from changed_settings(step, old.config)
    for name in new.inputs:
        if old.inputs.get(name) != new.inputs[name]:
            yield f"{name} changed"
    if code := changed_fields(old.code, new.code):
        yield f"code changed: {', '.join(code)}"


def changed_settings(step: Step, old: Mapping[str, object]) -> Iterator[str]:
    """Under the names that users type."""
    for field, change in changed_fields(old, step.config.identity()).items():
        first, dot, rest = field.partition(".")
        yield f"{step.aliases.get(first, first)}{dot}{rest}: {change}"
