"""What a pod runs, on either engine. Exit status 2 means that trying again cannot help."""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from roadworks.errors import RoadworksError, UsageError
from roadworks.steps.gate import reuse
from roadworks.store.artifacts import Store
from roadworks.store.config import StoreConfig
from roadworks.store.identity import changed_fields
from roadworks.store.runs import EngineJob, Run, StepRecord
from roadworks_pipelines.backends.engine import close_record
from roadworks_pipelines.backends.pods import PARAMETERS, Compiled, shape_of
from roadworks_pipelines.backends.process import StepProcess, python_command
from roadworks_pipelines.cli.compose import amend_config
from roadworks_pipelines.cli.launching import (
    Launch,
    adopted,
    check_plug_ins,
    first_launch,
    relaunch,
)
from roadworks_pipelines.cli.outcome import Outcome, outcome_of

_POLL_S = 0.2
_MIRROR_EVERY_S = 60.0


def start(store: Store, options: argparse.Namespace) -> None:
    """Records the run that the parameters ask for, unless an earlier try of this pod has."""
    if store.files.read(f"jobs/{options.job}") is None:
        compiled = Compiled.model_validate_json(options.compiled)
        launch = _asked_for(store, compiled, options)
        if launch.config.store.uri != store.config.uri:
            raise UsageError("store.uri is fixed when the pipeline is compiled.")
        for field, change in changed_fields(compiled.shape, shape_of(launch.graph)).items():
            raise UsageError(
                f"This would change the shape of the compiled graph ({field}: {change}). "
                "Compile or submit a pipeline with these settings instead."
            )
        run = launch.record(store, compiled.backend, compiled.cluster)
        run.note_job(EngineJob(name=options.job_name))
        store.files.write(f"jobs/{options.job}", run.id.encode())
        if launch.rerun_of is None:
            # The logs are left to `list-logs`, since listing a large bucket is slow.
            with _blaming(run, "snapshot"):  # so that `roadworks status` tells of it
                check_plug_ins(launch.graph)
    run = _run_of(store, options.job)
    print(f"Run {run.id}")
    _mirror(run)


def _asked_for(store: Store, compiled: Compiled, options: argparse.Namespace) -> Launch:
    try:
        overrides = shlex.split(options.overrides)
    except ValueError as error:
        raise UsageError(f"Cannot read the overrides: {error}.") from None
    if options.run:
        if overrides or options.force or options.rerun:
            raise UsageError("`run` names a recorded run. Empty it to use the other parameters.")
        return adopted(Run.open(store, options.run))
    if options.rerun:
        if not options.force:
            raise UsageError("`rerun` needs a step in `force`.")
        return relaunch(Run.open(store, options.rerun), options.force, overrides, downstream=True)
    config = amend_config(compiled.config, overrides)
    return first_launch(config, [*compiled.overrides, *overrides], options.force or None)


def gate(store: Store, options: argparse.Namespace) -> None:
    needed = _is_needed(_run_of(store, options.job), options.step)
    _write(options.answer, json.dumps(needed).encode())


def step(store: Store, options: argparse.Namespace) -> None:
    run = _run_of(store, options.job)
    if _is_needed(run, options.step):
        _execute(run, options.step, options.cpus)
    record = run.step(options.step)
    print(f"{options.step}: {record.status}")
    if record.status == "failed":
        raise (UsageError if record.permanent else RoadworksError)(record.error)


def finish(store: Store, options: argparse.Namespace) -> None:
    run = _run_of(store, options.job)
    records = run.steps()
    if not any(record.interrupted for record in records.values()):
        # KFP starts nothing after a benchmark that is out of retries. The report is still due.
        for task in run.record.tasks:
            if (
                task.optional_inputs
                and not records[task.name].finished
                and _is_needed(run, task.name)
            ):
                _execute(run, task.name, options.cpus)
    failed = any(record.status == "failed" for record in records.values())
    close_record(run, interrupted=not failed)
    _mirror(run)
    _show(run, outcome_of(run), options)
    conclude(store, options)


def conclude(store: Store, options: argparse.Namespace) -> None:
    run = _run_of(store, options.job)
    undone = {
        name: record.error
        for name, record in run.steps().items()
        if record.artifact is None and name not in run.record.left_out
    }
    if undone:
        errors = [f"{name}: {error}" for name, error in undone.items() if error]
        raise UsageError("\n".join(errors) or f"These steps did not run: {', '.join(undone)}.")


def _run_of(store: Store, job: str) -> Run:
    if (run_id := store.files.read(f"jobs/{job}")) is None:
        raise UsageError("No run was recorded: see the log of `start`.")
    return Run.open(store, run_id.decode())


def _is_needed(run: Run, name: str) -> bool:
    """If it is not, the step's record says why."""
    task = run.task(name)
    if name in run.record.left_out or run.step(name).artifact:
        return False
    if any(run.step(before).artifact is None for before in task.inputs):
        run.note(name, StepRecord(status="skipped"))
        return False
    try:
        with _blaming(run, name):
            return not reuse(run, task)
    except UsageError:
        return False


@contextmanager
def _blaming(run: Run, step: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        run.note(step, StepRecord(status="failed", error=str(error), permanent=True))
        raise


def _execute(run: Run, name: str, cpus: int) -> None:
    process = StepProcess(run, name, cpus, echo=True)
    signal.signal(signal.SIGTERM, lambda *_: process.ask_to_stop())
    # Only training has curves to show as it goes.
    live, mirrored_at = run.task(name).kind == "train", time.monotonic()
    while not process.ended():
        time.sleep(_POLL_S)
        if live and time.monotonic() - mirrored_at > _MIRROR_EVERY_S:
            _mirror(run)
            mirrored_at = time.monotonic()


def _mirror(run: Run) -> None:
    """A failure is only a warning: the store has it all."""
    if run.record.config["tracking"]["enabled"] and os.environ.get("MLFLOW_TRACKING_URI"):
        subprocess.call(python_command("roadworks.tracking", run))


def _show(run: Run, outcome: Outcome, options: argparse.Namespace) -> None:
    """Writes the outputs that the engine's own pages display."""
    scores = {
        f"{score.benchmark}/{score.policy}/{score.metric}": score.mean
        for score in outcome.scores
        if score.mean is not None
    }
    page = "sweep" if run.record.variants else "report"
    lines = [f"# Run {run.id}: {outcome.status}", ""]
    lines += [f"- `{name}`: {mean:.2f}" for name, mean in scores.items()]
    lines += [f"- Report: `{one.uri}`" for one in outcome.steps if one.name == page and one.uri]
    if outcome.mlflow:
        lines.append(f"- [The run in MLflow, with its report]({outcome.mlflow})")
    print(summary := "\n".join(lines))
    _write(options.summary, summary.encode())
    _write(options.scores, json.dumps(scores).encode())
    _write(options.report, outcome.report.read_bytes() if outcome.report else b"No report.")
    if options.kfp_executor:
        outputs = json.loads(options.kfp_executor)["outputs"]
        [metrics] = outputs["artifacts"]["scores"]["artifacts"]
        shown = {"artifacts": {"scores": {"artifacts": [metrics | {"metadata": scores}]}}}
        _write(Path(outputs["outputFile"]), json.dumps(shown).encode())


def _write(path: Path | None, data: bytes) -> None:
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def main(arguments: Sequence[str] | None = None) -> int:
    commands = {command.__name__: command for command in (start, gate, step, finish, conclude)}
    parser = argparse.ArgumentParser("python -m roadworks_pipelines.pod", description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("step", nargs="?")
    for name in ("store", "scratch", "job"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("compiled", "job-name", "kfp-executor", *PARAMETERS):
        parser.add_argument(f"--{name}", default="")
    for name in ("answer", "summary", "scores", "report"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--exit-zero", action="store_true", help="if trying again cannot help")
    options = parser.parse_args(arguments)
    # As a container's first process, it would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        store = Store(StoreConfig(uri=options.store, scratch=options.scratch))
        commands[options.command](store, options)
    except RoadworksError as error:
        print(error, file=sys.stderr)
        return 0 if options.exit_zero and isinstance(error, UsageError) else error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
