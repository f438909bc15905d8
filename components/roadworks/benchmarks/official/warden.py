"""`python -m … PID GRACE_S` sees to it that a process, and all that it starts, ends.

It acts once that process has ended, or its own input closes, as it does if the step is killed.
A process group alone would not do: HUGSIM and Odyssey give each episode a session of its own.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

_LOOK_EVERY_S = 0.5
_POLL_S = 0.02


def watch(leader: psutil.Process, grace_s: float) -> None:
    """`leader` has a process group of its own."""
    family, is_due = {leader}, False
    while not is_due and _lives(leader):
        is_due = bool(select.select([sys.stdin], [], [], _LOOK_EVERY_S)[0])
        # Remembered, since a process whose parent has ended is nobody's descendant.
        family = set(filter(_lives, family)) | _descendants(leader)
    _signal_group(leader.pid, signal.SIGTERM)
    _await_end([leader], grace_s)
    family = family.union(*map(_descendants, family))
    _signal_group(leader.pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    _await_end(family, grace_s)  # so that the next shard finds their GPU memory free


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _descendants(process: psutil.Process) -> set[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return set(process.children(recursive=True))
    return set()


def _signal_group(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _await_end(processes: Iterable[psutil.Process], limit_s: float) -> None:
    deadline = time.monotonic() + limit_s
    while any(map(_lives, processes)) and time.monotonic() < deadline:
        time.sleep(_POLL_S)


if __name__ == "__main__":
    pid, grace_s = int(sys.argv[1]), float(sys.argv[2])
    try:
        watch(psutil.Process(pid), grace_s)
    except psutil.NoSuchProcess:  # it was quicker than this interpreter's start
        _signal_group(pid, signal.SIGKILL)
