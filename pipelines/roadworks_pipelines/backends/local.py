"""Runs a graph on this machine: a subprocess per step, as many at once as there are cores."""

import time
from collections.abc import Callable

from roadworks.steps.gate import reuse
from roadworks.store.runs import Run, StepRecord
from roadworks_pipelines.backends.process import StepProcess, usable_cores
from roadworks_pipelines.graph import Graph, Step

_POLL_S = 0.1


def run_locally(run: Run, graph: Graph, on_tick: Callable[[], None]) -> None:
    """Runs the steps that are pending."""
    scheduler = _Scheduler(run, graph)
    try:
        while scheduler.advance():
            on_tick()
            time.sleep(_POLL_S)
    except BaseException:
        scheduler.stop(interrupted=True)
        raise
    scheduler.stop(interrupted=False)


class _Scheduler:
    def __init__(self, run: Run, graph: Graph) -> None:
        self._run, self._records, self._cores = run, run.steps(), usable_cores()
        steps = graph.steps.values()
        self._waiting = [step for step in steps if not self._records[step.name].finished]
        optional = {name for step in steps for name in step.optional_inputs}
        variants = (variant.steps.values() for variant in graph.variants.values())
        self._vital = set(graph.steps).intersection(*variants) - optional
        self._missed: set[str] = set()  # looked up in vain, and waiting for cores
        self._running: dict[StepProcess, Step] = {}

    def advance(self) -> bool:
        """Returns whether there is more to wait for."""
        for process, step in list(self._running.items()):
            if process.ended():
                del self._running[process]
                self._records[step.name] = self._run.step(step.name)
                if self._records[step.name].permanent and step.name in self._vital:
                    return False  # the user will change the config, so do not keep them waiting
        for step in list(self._waiting):
            if all(self._records[name].finished for name in step.after) and self._begin(step):
                self._waiting.remove(step)
                if step not in self._running.values():
                    self._records[step.name] = self._run.step(step.name)
        return bool(self._running or self._waiting)

    def _begin(self, step: Step) -> bool:
        if any(self._records[name].artifact is None for name in step.inputs):
            self._run.note(step.name, StepRecord(status="skipped"))
            return True
        if step.name not in self._missed and reuse(self._run, self._run.task(step.name)):
            return True
        self._missed.add(step.name)
        gpus_taken = any(other.resources.gpus for other in self._running.values())
        cores_taken = sum(process.cpus for process in self._running) >= self._cores
        if cores_taken or (step.resources.gpus and gpus_taken):
            return False
        cpus = min(step.resources.cpus, self._cores)
        self._running[StepProcess(self._run, step.name, cpus)] = step
        return True

    def stop(self, interrupted: bool) -> None:
        """Asks all that run to stop, so that training saves its state, and skips the rest."""
        for process in self._running:
            process.ask_to_stop()
        for process, step in self._running.items():
            process.wait()
            if not interrupted and self._run.step(step.name).interrupted:
                self._waiting.append(step)
        for step in self._waiting:
            self._run.note(step.name, StepRecord(status="skipped", interrupted=interrupted))
