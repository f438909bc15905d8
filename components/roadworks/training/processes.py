"""Training on several GPUs: a process for each, started by torchrun's launcher."""

import multiprocessing
import os
import sys
import uuid
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, distributed
from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from roadworks.errors import Interrupted, RoadworksError, UsageError

_Result = TypeVar("_Result")
_SAVING_S = 90

SPAWN = multiprocessing.get_context("spawn")


def launch(work: Callable[[], _Result], processes: int, on_gpus: bool) -> _Result:
    """Runs `work`, which must be picklable, in every process. Returns the first one's result."""
    if processes == 1:
        return work()
    os.environ.setdefault("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", str(_SAVING_S))
    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=processes,
        run_id=uuid.uuid4().hex,
        rdzv_backend="c10d",
        rdzv_endpoint="127.0.0.1:0",
        local_addr="127.0.0.1",
        max_restarts=0,
    )
    try:
        outcome: _Result | RoadworksError = elastic_launch(config, _join)(work, on_gpus)[0]
    except SignalException:
        raise Interrupted(
            "Stopped by a signal. The next run resumes from the saved state."
        ) from None
    except ChildFailedError as error:
        raise RoadworksError(f"A training process failed.\n{error}") from None
    if isinstance(outcome, RoadworksError):
        raise outcome
    return outcome


def _join(work: Callable[[], _Result], on_gpus: bool) -> _Result | RoadworksError:
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # Flags go through gloo even on GPUs, where reading one would wait for the device.
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    outcome: _Result | RoadworksError
    try:
        outcome = work()
    except Interrupted as stop:
        distributed.destroy_process_group()
        sys.exit(stop.exit_status)  # the launcher is waiting for exits now, and not for results
    except UsageError as error:
        print(error)  # if it hit this process alone, the others' failure is all that is reported
        outcome = error
    # Not after a crash: NCCL would wait for the others, which may be waiting in a collective.
    distributed.destroy_process_group()
    return outcome


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def average(tensors: Sequence[Tensor]) -> None:
    """In place, in one exchange. Each is dense, and laid out alike in all processes."""
    if count() > 1:
        # In the order of memory, a few kernels copy them all, channels last or not.
        views = [tensor.as_strided([tensor.numel()], [1]) for tensor in tensors]
        flat = torch.cat(views).div_(count())
        distributed.all_reduce(flat)
        torch._foreach_copy_(views, flat.split([len(view) for view in views]))


def largest(number: int) -> int:
    if count() > 1:
        distributed.all_reduce(shared := torch.tensor([number]), distributed.ReduceOp.MAX)
        return int(shared)
    return number


def anyone(flag: bool) -> bool:
    return bool(largest(int(flag)))


def wait_for_all() -> None:
    anyone(False)


def from_first(read: Callable[[], _Result]) -> _Result:
    """What the first process reads, so that all go on from the same."""
    if count() == 1:
        return read()
    shared = [read() if rank() == 0 else None]
    distributed.broadcast_object_list(shared, device=torch.device("cpu"))
    return shared[0]  # type: ignore[return-value]
