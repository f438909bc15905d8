"""`roadworks evaluate`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from roadworks.driver.fitting import check_driver
from roadworks.errors import UsageError
from roadworks.policies.config import Provenance
from roadworks.store.artifacts import Store
from roadworks.store.runs import Run
from roadworks_pipelines.cli.cluster import read_cluster, submit_launch
from roadworks_pipelines.cli.compose import amend_config, compose_config
from roadworks_pipelines.cli.launching import check_inputs, first_launch
from roadworks_pipelines.cli.model_names import (
    ModelName,
    checkpoints_to_evaluate,
    driver_overrides,
    warn_of_lost_options,
)
from roadworks_pipelines.cli.options import ClusterFile, EngineName, Json, Overrides, StoreUri
from roadworks_pipelines.cli.running import run_here
from roadworks_pipelines.recipes.config import RunConfig

app = typer.Typer()
_NO_PROMOTION = ("promote.enabled=false", "promote.warm_start=false")


@app.command()
def evaluate(
    model: ModelName,
    overrides: Overrides = None,
    backend: Annotated[EngineName | None, typer.Option(help="By default, this machine.")] = None,
    cluster: ClusterFile = None,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Score a model on every configured benchmark, such as benchmarks=[navsim-v1,hugsim]."""
    given = overrides or []
    overrides = [f"store.uri={store}", *given] if store else given
    defaults = compose_config(_about({"store"}, overrides))
    opened = Store(defaults.store)
    adopted, run = checkpoints_to_evaluate(opened, model)
    config = _config(run, [*driver_overrides(opened, model), *overrides])
    record = opened.read(next(iter(adopted.checkpoints.values())), Provenance.file_name)
    network = Provenance.model_validate_json(record).network.model
    check_driver(network, config.driver)
    warn_of_lost_options(opened, model, network, config.driver)
    if config.promote.enabled:
        raise UsageError("`evaluate` promotes nothing. `roadworks run promote.enabled=true` does.")
    if not any(config.benchmarks.values()):
        raise UsageError("No benchmark is configured. Add one, such as benchmarks=[open-loop].")
    # Official benchmarks bring their own data, so the training logs need not be here.
    data = config.data if config.scores_on_logs else defaults.data
    config = config.model_copy(update={"evaluated": adopted, "data": data})
    launch = first_launch(config, [f"evaluated.name={adopted.name}", *given])
    if backend is not None:
        submit_launch(launch, backend, read_cluster(cluster), as_json)
        return
    check_inputs(config, launch.graph)
    run_here(launch, as_json)


def _config(run: Run | None, overrides: Sequence[str]) -> RunConfig:
    """The run's own settings, where there is a run, with any group that is chosen anew."""
    chosen = {override.partition("=")[0] for override in overrides}
    if run is None or chosen & {"profile", "recipe"}:
        return compose_config(overrides)
    groups = chosen & {"benchmarks", "data"}
    regrouped = _about(groups, overrides)
    fresh = compose_config([f"profile={run.record.config['profile']}", *regrouped])
    recorded = run.record.config | fresh.model_dump(mode="json", include=groups)
    recorded |= {"store": run.store.config.model_dump(), "evaluated": None}
    others = [override for override in overrides if override not in regrouped]
    return amend_config(recorded, [*_NO_PROMOTION, *others])


def _about(sections: set[str], overrides: Sequence[str]) -> list[str]:
    keys = (override.lstrip("+~").partition("=")[0] for override in overrides)
    return [one for one, key in zip(overrides, keys, strict=True) if key.split(".")[0] in sections]
