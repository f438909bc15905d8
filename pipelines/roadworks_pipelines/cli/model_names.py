"""What `MODEL` names: `RUN[:STAGE[:SEED]]`, a checkpoint folder, or a registry URI."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from roadworks.driver.config import DriverConfig
from roadworks.errors import UsageError
from roadworks.lineage.ancestry import snapshot_behind
from roadworks.policies.config import WEIGHTS_FILE, NetworkConfig, Provenance
from roadworks.policies.pilot.config import PilotConfig
from roadworks.settings import imported, module_of
from roadworks.steps.config import AdoptStep
from roadworks.steps.contest import choose_seed, tuning_loss
from roadworks.store.artifacts import Store
from roadworks.store.hashing import hash_file
from roadworks.store.identity import Identity, flattened
from roadworks.store.results import PREDICTIONS_FILE, Curves, Panel, seed_part
from roadworks.store.runs import Run
from roadworks.tracking.champions import champion_named
from roadworks_pipelines.cli import display
from roadworks_pipelines.cli.compose import compose_config

ModelName = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="RUN[:STAGE[:SEED]], a checkpoint folder, or models:/NAME@champion."
    ),
]
_RUNS_TO_SEARCH = 100


def model_to_drive(store: Store, name: str, overrides: Sequence[str]) -> tuple[Path, DriverConfig]:
    if others := [override for override in overrides if not override.startswith("driver.")]:
        raise UsageError(f"Only driver.* can be set here, and not {others[0]}.")
    driver = compose_config([*driver_overrides(store, name), *overrides]).driver
    return checkpoint_to_serve(store, name), driver


def checkpoint_to_serve(store: Store, name: str) -> Path:
    """A local folder. Of several seeds, the one that is best on tuning data.

    A folder is taken as it is, so the store need not exist or be writable.
    """
    if folder := _folder(store, name):
        return folder
    adopted, run = _of_run(store, name)
    checkpoints = adopted.checkpoints
    first, *others = checkpoints.values()
    if others and (snapshot := snapshot_behind(store, first)):
        losses = dict(tuning_loss(store, link) for link in checkpoints.values())
        seed, _ = choose_seed(losses, snapshot, _panel(run, adopted.stage))
        return store.open(checkpoints[seed_part(seed)])
    return store.open(first)


def _panel(run: Run, stage: str) -> Panel | None:
    tunings = (one.name for one in run.record.tasks if one.kind == "tune" and stage in one.inputs)
    result = next(map(run.surviving_output, tunings), None)
    return Panel.of(run.store, result) if result else None


def checkpoints_to_evaluate(store: Store, name: str) -> tuple[AdoptStep, Run | None]:
    """Every seed that `name` covers, and its run. A folder is copied into the store."""
    if (folder := _folder(store, name)) is None:
        return _of_run(store, name)
    provenance = provenance_in(folder)
    # The files of a stage's own artifact, so that a copy of one reuses the original's results.
    wanted = (WEIGHTS_FILE, Provenance.file_name, Curves.file_name, PREDICTIONS_FILE)
    files = [folder / file for file in wanted if (folder / file).is_file()]
    hashes = {file.name: hash_file(file) for file in files}
    identity = Identity(kind="imported", config={}, inputs=hashes, code={})
    if (artifact := store.find(identity)) is None:
        with store.draft() as draft:
            for file in files:
                shutil.copy(file, draft)
            artifact = store.publish(identity, draft, run="", inputs={}, parts={})
    adopted = AdoptStep(
        name=name,
        stage="checkpoint",
        checkpoints={seed_part(provenance.seed): artifact.link},
        networks=(module_of(provenance.network.model.target),),
    )
    return adopted, None


def driver_overrides(store: Store, name: str) -> list[str]:
    """All of a model's own `driver` settings, so that no recipe's take their place."""
    own = _own_driver(store, name)
    settings = flattened(own.model_dump(mode="json")) if own else {}
    return [f"driver.{key}={value}" for key, value in settings.items()]


def warn_of_lost_options(
    store: Store, name: str, model: NetworkConfig, driver: DriverConfig
) -> None:
    if isinstance(model, PilotConfig) and not driver.detects and not _own_driver(store, name):
        warning = (
            f"Warning: {name} carries no driver settings, so it drives with no selector and no "
            "veto. To drive as recipe=pilot does, add driver.selector=true driver.veto=true."
        )
        display.stderr.print(warning, style="yellow", soft_wrap=True)


def _own_driver(store: Store, name: str) -> DriverConfig | None:
    """Its run's, or that with which it won. A folder or a download has none."""
    if champion := champion_named(store, name):
        return DriverConfig.model_validate(champion.driver)
    if name.startswith("models:") or _folder(store, name):
        return None
    return DriverConfig.model_validate(_of_run(store, name)[1].record.config.get("driver", {}))


def _folder(store: Store, name: str) -> Path | None:
    """None if `name` is a run's."""
    if name.startswith("models:"):  # by name, since only a URI is worth loading MLflow for
        return Path(imported("roadworks.tracking.model_uri:checkpoint_folder")(store, name))
    folder = Path(name).expanduser()
    if "/" in name or (folder / Provenance.file_name).is_file():
        provenance_in(folder)
        return folder.absolute()
    return None


def provenance_in(folder: Path) -> Provenance:
    record = folder / Provenance.file_name
    if not record.is_file() or not (folder / WEIGHTS_FILE).is_file():
        raise UsageError(
            f"{folder} is not a checkpoint: it needs {record.name} and {WEIGHTS_FILE}."
        )
    try:
        return Provenance.model_validate_json(record.read_bytes())
    except ValidationError as error:
        raise UsageError(f"Cannot read {record}: {error.errors()[0]['msg']}.") from None


def _latest_training(store: Store) -> Run:
    """Evaluating a model must not change which one `latest` is."""
    runs = (
        run for run in Run.newest(store, _RUNS_TO_SEARCH) if not run.record.config.get("evaluated")
    )
    return next(runs, None) or Run.open(store, "latest")


def _of_run(store: Store, name: str) -> tuple[AdoptStep, Run]:
    run_name, stage, seed = (*name.split(":", 2), "", "")[:3]
    run = _latest_training(store) if run_name == "latest" else Run.open(store, run_name)
    run = run.members()[0]  # of a sweep, the baseline
    stage = run.stage(stage)
    if (output := run.output(stage)) is None:
        raise UsageError(f"The run {run.id} has not finished {stage}.")
    checkpoints = output.parts
    if seed:
        if not seed.isdecimal() or (part := seed_part(int(seed))) not in checkpoints:
            known = ", ".join(checkpoints)
            raise UsageError(f"{stage} of run {run.id} has no seed {seed}. It has: {known}.")
        checkpoints = {part: checkpoints[part]}
    exact = ":".join(filter(None, (run.id, stage, seed)))
    networks = run.task(stage).modules
    return AdoptStep(name=exact, stage=stage, checkpoints=checkpoints, networks=networks), run
