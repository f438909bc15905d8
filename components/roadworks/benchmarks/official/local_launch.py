"""Runs a shard as processes on this machine."""

import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from roadworks.benchmarks.official import warden
from roadworks.benchmarks.official.adapter import Process
from roadworks.benchmarks.official.config import Installation
from roadworks.benchmarks.official.order import POLICY, PORTS, Order, Place, open_adapter
from roadworks.benchmarks.official.scene_list import require_simulator
from roadworks.errors import UsageError
from roadworks.store.runs import Run

_POLL_S = 0.1
_GRACE_S = 10.0
_POLICY_GRACE_S = 600.0  # it still has to read and store the results
_LOG_TAIL_BYTES = 2048
# These describe our interpreter and this step's share of the cores, and not the makers'.
_ONLY_OURS = ("PYTHON", "VIRTUAL_ENV", "OMP_NUM", "OPENBLAS_NUM", "OPENCV_FOR", "MALLOC_")


class _Fault(Exception):
    pass


@dataclass(frozen=True)
class _Running:
    name: str
    popen: subprocess.Popen[bytes]
    log: Path

    def fault(self) -> _Fault:
        with self.log.open("rb") as log:
            log.seek(max(self.log.stat().st_size - _LOG_TAIL_BYTES, 0))
            tail = log.read().decode(errors="replace")
        return _Fault(f"{self.name} ended with status {self.popen.returncode}.\n{tail}".strip())


def launch_locally(run: Run, order: Order, slot: int, stop: Event) -> str | None:
    """Returns what went wrong, with the end of its log. Nothing that it starts outlives it."""
    require_simulator(adapter := open_adapter(order.benchmark))
    hours, gpus = order.benchmark.shard_hours, _gpus_of(slot, order.benchmark.shards_at_once)
    deadline, lasting = time.monotonic() + 3600 * hours, list[_Running]()

    def wait_until(condition: Callable[[], bool]) -> None:
        while not condition():
            for ended in (one for one in lasting if one.popen.poll() is not None):
                raise ended.fault()
            if time.monotonic() > deadline:
                raise _Fault(f"The shard took more than shard_hours={hours:g}.")
            if stop.wait(_POLL_S):
                raise _Fault("The shard was stopped.")

    # The stack ends the processes in reverse order, as a pod does: the policy is the last.
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roadworks-")))
        place = Place(root, stack.enter_context(_free_ports()))
        print(f"Shard {order.name} works and logs in {root}.")
        policy = Process(
            POLICY,
            Installation(python=sys.executable, root=str(Path.cwd())),
            order.policy_command(sys.executable, run, place),
            env=dict(os.environ) | gpus,
        )
        try:
            lasting.append(stack.enter_context(_started(policy, root, _POLICY_GRACE_S)))
            wait_until(place.ready.exists)
            for process in adapter.processes(order.shard(place)):
                process = replace(process, env=gpus | dict(process.env))
                one = stack.enter_context(_started(process, root, _GRACE_S))
                if process.role == "service":
                    lasting.append(one)
                    wait_until(partial(_listens, process.port))
                    continue
                wait_until(partial(_has_ended, one))
                if one.popen.returncode:
                    raise one.fault()
        except _Fault as fault:
            return str(fault)
    return None


@contextmanager
def _started(process: Process, logs: Path, grace_s: float) -> Iterator[_Running]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(_ONLY_OURS)}
    log = logs / f"{process.name}.log"
    try:
        with log.open("wb") as output:
            popen = subprocess.Popen(
                process.command,
                cwd=process.installation.root,
                env=inherited | dict(process.env) | process.installation.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # so that its children can be ended with it
            )
    except OSError as error:
        raise UsageError(f"Cannot start {process.name}: {error}.") from None
    watch = [sys.executable, "-P", "-m", warden.__name__, str(popen.pid), str(grace_s)]
    try:  # leaving closes the warden's input, and waits for it
        with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True):
            yield _Running(process.name, popen, log)
    finally:
        popen.kill()
        popen.wait()


def _has_ended(one: _Running) -> bool:
    return one.popen.poll() is not None


def _listens(port: int | None) -> bool:
    with socket.socket() as probe:
        return port is None or probe.connect_ex(("127.0.0.1", port)) == 0


def _gpus_of(slot: int, slots: int) -> dict[str, str]:
    """Shards that run at once divide the GPUs that the user has named."""
    if not (named := os.environ.get("CUDA_VISIBLE_DEVICES")):
        return {}
    gpus = named.split(",")
    return {"CUDA_VISIBLE_DEVICES": ",".join(gpus[slot % len(gpus) :: slots])}


@contextmanager
def _free_ports() -> Iterator[int]:
    """The first of a block. The port after it stays bound, which keeps other shards off it."""
    blocks = range(20000, 32000, PORTS + 1)  # below those that the kernel hands out
    for first in random.sample(blocks, len(blocks)):
        with socket.socket() as guard:
            try:
                guard.bind(("127.0.0.1", first + PORTS))
                for port in range(first, first + PORTS):
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield first
            return
    raise UsageError(f"This machine has no {PORTS} free ports in a row.")
