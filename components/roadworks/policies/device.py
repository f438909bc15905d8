"""Where a network runs, and in which precision."""

import os
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch

from roadworks.errors import UsageError
from roadworks.policies.batch import Batch

_Module = TypeVar("_Module", bound=torch.nn.Module)


def choose_device(name: str) -> torch.device:
    """`auto` takes a GPU if there is one."""
    in_gpu_pod = "KUBERNETES_SERVICE_HOST" in os.environ and Path("/dev/nvidiactl").exists()
    if name != "cpu" and in_gpu_pod and not torch.cuda.is_available():
        raise UsageError("This pod has GPUs that PyTorch cannot use. Is the node's driver too old?")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UsageError("device=cuda, but PyTorch finds no GPU here. device=auto takes the CPU.")
    torch.set_float32_matmul_precision("high")
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", torch.cuda.current_device())


def placed(network: _Module, device: torch.device) -> _Module:
    """With its 2D kernels channels last. `Module.to` would fail on a 3D convolution's."""
    for tensor in (*network.to(device).parameters(), *network.buffers()):
        if tensor.ndim == 4:
            tensor.data = tensor.data.to(memory_format=torch.channels_last)
    return network


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def full_precision() -> torch.autocast:
    return torch.autocast("cuda", enabled=False)


def moved_aside(batch: Batch, device: torch.device) -> Batch:
    """On a GPU, the copy runs beside the work that is already queued."""
    if device.type != "cuda":
        return batch
    with torch.cuda.stream(_copying_stream()):
        batch = batch.to(device)
    torch.cuda.current_stream().wait_stream(_copying_stream())
    for tensor in batch.tensors():
        tensor.record_stream(torch.cuda.current_stream())
    return batch


@cache
def _copying_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()
