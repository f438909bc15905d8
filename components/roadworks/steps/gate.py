"""Works out a step's key and looks it up, without importing the step."""

import time
from collections.abc import Mapping

from roadworks.errors import UsageError
from roadworks.logs.catalog import fingerprint
from roadworks.steps.config import THE_LOGS, SnapshotStep
from roadworks.store.artifacts import Artifact
from roadworks.store.code import code_identity
from roadworks.store.identity import Identity
from roadworks.store.runs import Run, StepRecord, Task
from roadworks.store.threads import in_threads


def identify(task: Task, inputs: Mapping[str, Artifact]) -> Identity:
    digests = {name: artifact.digest for name, artifact in inputs.items()}
    if task.kind == "list_logs":  # its input lies outside the store
        digests[THE_LOGS] = fingerprint(SnapshotStep.model_validate(task.config).data)
    return Identity(
        kind=task.kind,
        config=task.hashed_config,
        inputs=digests,
        code=code_identity([task.component, *task.modules]),
    )


def inputs_of(run: Run, task: Task) -> dict[str, Artifact]:
    outputs = dict(zip(task.after, in_threads(run.output, task.after), strict=True))
    if missing := [name for name in task.inputs if outputs[name] is None]:
        raise UsageError(f"{task.name} needs {missing[0]}, which has no result in run {run.id}.")
    return {task.known_as.get(name, name): found for name, found in outputs.items() if found}


def reuse(run: Run, task: Task) -> bool:
    """Records the step as done if the store has its result."""
    started = time.time()
    if task.always_runs or task.name in run.record.forced:
        return False
    identity = identify(task, inputs_of(run, task))
    if (artifact := run.store.find(identity)) is None:
        return False
    record = StepRecord(
        status="cached",
        key=identity.key,
        artifact=artifact.path,
        started=started,
        seconds=time.time() - started,
    )
    run.note(task.name, record)
    return True
