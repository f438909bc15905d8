"""One step as a subprocess, on a laptop or in a pod."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from roadworks.errors import RoadworksError
from roadworks.store.artifacts import Store
from roadworks.store.runs import Run, StepRecord

_GRACE_S = 100.0
_LOG_EVERY_S = 2.0
# Otherwise glibc hands each large tensor back to the kernel, which slows CPU training by a sixth.
_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def python_command(module: str, run: Run, *arguments: str) -> list[str]:
    """Runs one of the components' modules on a run."""
    return [*python_module(module), run.id, *arguments, *store_options(run.store)]


def python_module(module: str) -> list[str]:
    return [sys.executable, "-u", "-P", "-m", module]


def store_options(store: Store) -> list[str]:
    return [f"--store={store.config.uri}", f"--scratch={store.config.scratch}"]


def step_environment() -> dict[str, str]:
    return _ENVIRONMENT | dict(os.environ)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class StepProcess:
    """Keeps the step's log in the store, and records an end that the step could not."""

    def __init__(self, run: Run, step: str, cpus: int, echo: bool = False) -> None:
        self.cpus, self._run, self._step, self._echo = cpus, run, step, echo
        self._asked_to_stop = False
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._earlier_tries, self._log = run.read(step, "log.txt") or b"", b""
        self._logged_at = time.monotonic()
        run.note(step, StepRecord(status="running", started=time.time()))
        self._process = subprocess.Popen(
            python_command("roadworks.steps", run, step, f"--cpus={cpus}"),
            env=step_environment(),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C reaches it only as our orderly request to stop
        )

    def ended(self) -> bool:
        ended = self._process.poll() is not None
        if ended or time.monotonic() - self._logged_at > _LOG_EVERY_S:
            self._copy_log()
        if ended:
            self._output.close()
            if not (record := self._run.step(self._step)).finished:
                fields = {"status": "failed", "error": self._cause()}
                update = fields | {"interrupted": self._asked_to_stop}
                self._run.note(self._step, record.model_copy(update=update))
        return ended

    def ask_to_stop(self) -> None:
        self._asked_to_stop = True
        self._process.terminate()

    def wait(self) -> None:
        """After `ask_to_stop`."""
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self.ended()

    def _copy_log(self) -> None:
        self._logged_at, file = time.monotonic(), self._output.fileno()
        if new := os.pread(file, os.fstat(file).st_size - len(self._log), len(self._log)):
            self._log += new
            if self._echo:
                print(new.decode(errors="replace"), end="", flush=True)
            with suppress(RoadworksError):  # a store that is briefly away must not end the step
                self._run.write(self._step, "log.txt", self._earlier_tries + self._log)

    def _cause(self) -> str:
        if self._process.returncode == -9 and not self._asked_to_stop:
            return "The step was killed, perhaps for lack of memory."
        return f"The step ended with status {self._process.returncode}."
