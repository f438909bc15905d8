"""Runs a graph on this machine: a subprocess per step, as many at once as there are cores."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from roadworks.errors import UsageError
from roadworks.steps.gate import reuse
from roadworks.store.runs import Run, StepRecord
from roadworks_pipelines.graph import STEP_ENVIRONMENT, Graph, Step

_POLL_S = 0.1
_GRACE_S = 60.0


def run_locally(run: Run, graph: Graph, on_tick: Callable[[], None]) -> bool:
    """Runs the pending steps. Returns whether one failed for a reason that lies in the config."""
    scheduler = _Scheduler(run, graph)
    try:
        while scheduler.advance():
            on_tick()
            time.sleep(_POLL_S)
    finally:
        scheduler.stop()
    return scheduler.misconfigured


class _Scheduler:
    def __init__(self, run: Run, graph: Graph) -> None:
        self._run, self._records = run, run.steps()
        self._waiting = [
            step for step in graph.steps.values() if not self._records[step.name].finished
        ]
        self._missed: set[str] = set()  # looked up in vain, and waiting for cores
        self._running: list[_Process] = []
        self._cores = usable_cores()
        self.misconfigured = False

    def advance(self) -> bool:
        """Returns whether there is more to wait for."""
        for process in list(self._running):
            if process.ended():
                self._running.remove(process)
                self._records[process.step.name] = self._run.step(process.step.name)
                self.misconfigured |= process.exit_status == UsageError.exit_status
        if self.misconfigured and not self._evaluating():
            return False
        for step in list(self._waiting):
            if all(self._records[name].finished for name in step.after) and self._begin(step):
                self._waiting.remove(step)
                self._records[step.name] = self._run.step(step.name)
        return bool(self._running or self._waiting)

    def _evaluating(self) -> bool:
        """Whether what is left can still end in a report, with the failed steps missing from it."""
        optional = {name for step in self._waiting for name in step.optional_inputs}
        failed = {name for name, record in self._records.items() if record.status == "failed"}
        return failed <= optional

    def _begin(self, step: Step) -> bool:
        if any(self._records[name].artifact is None for name in step.inputs):
            self._run.note(step.name, StepRecord(status="skipped"))
            return True
        if step.name not in self._missed and reuse(self._run, self._run.task(step.name)):
            return True
        self._missed.add(step.name)
        cpus = min(step.resources.cpus, self._cores)
        gpu_taken = step.resources.gpus and any(one.step.resources.gpus for one in self._running)
        if gpu_taken or sum(one.cpus for one in self._running) >= self._cores:
            return False
        self._running.append(_Process(self._run, step, cpus))
        return True

    def stop(self) -> None:
        """Asks all that run to stop, so that training saves its state, and skips the rest."""
        for process in self._running:
            process.ask_to_stop()
        for process in self._running:
            process.wait()
        for step in self._waiting:
            cut_short = not self.misconfigured
            self._run.note(step.name, StepRecord(status="skipped", interrupted=cut_short))
        if self.misconfigured:
            for process in self._running:
                if self._run.step(process.step.name).interrupted:
                    self._run.note(process.step.name, StepRecord(status="skipped"))


class _Process:
    def __init__(self, run: Run, step: Step, cpus: int) -> None:
        self.step, self.cpus, self._run, self._asked_to_stop = step, cpus, run, False
        self._log, self._log_size = tempfile.TemporaryFile(), 0  # noqa: SIM115
        store = run.store.config
        command = [sys.executable, "-u", "-P", "-m", "roadworks.steps", run.id, step.name]
        options = [f"--store={store.uri}", f"--scratch={store.scratch}", f"--cpus={cpus}"]
        run.note(step.name, StepRecord(status="running", started=time.time()))
        # In a session of its own, Ctrl-C reaches it only as our orderly request to stop.
        self._process = subprocess.Popen(
            command + options,
            env=STEP_ENVIRONMENT | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def exit_status(self) -> int | None:
        return self._process.returncode

    def ended(self) -> bool:
        """Also keeps the step's log in the store up to date."""
        ended = self._process.poll() is not None
        if (size := os.fstat(self._log.fileno()).st_size) != self._log_size:
            self._run.write(self.step.name, "log.txt", os.pread(self._log.fileno(), size, 0))
            self._log_size = size
        if ended:
            self._log.close()
            if not (record := self._run.step(self.step.name)).finished:
                outcome = {
                    "status": "failed",
                    "error": self._cause(),
                    "interrupted": self._asked_to_stop,
                }
                self._run.note(self.step.name, record.model_copy(update=outcome))
        return ended

    def _cause(self) -> str:
        if self.exit_status == -9 and not self._asked_to_stop:
            return "The step was killed, perhaps for lack of memory."
        return f"The step ended with status {self.exit_status}."

    def ask_to_stop(self) -> None:
        self._asked_to_stop = True
        self._process.terminate()

    def wait(self) -> None:
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self.ended()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
