"""One seed's network on its way through a stage."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.flop_counter import FlopCounterMode

from roadworks.errors import UsageError
from roadworks.policies.batch import Batch
from roadworks.policies.device import mixed_precision, placed
from roadworks.policies.network import Network
from roadworks.policies.sharing import Share, sharing
from roadworks.store.results import Curves
from roadworks.training import processes
from roadworks.training.config import StageConfig
from roadworks.training.optimisers import build_optimisers
from roadworks.training.preference import Preference

Losses = dict[str, Tensor]
LossesOf = Callable[[Batch], Losses]


def reseed(device: torch.device, *numbers: int) -> None:
    """Ties what is drawn next to these numbers, and not to other seeds or to an interruption."""
    seed = _mixed(*numbers)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _mixed(*numbers: int) -> int:
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0])


class Trainee:
    def __init__(
        self, network: Network, seed: int, stage: StageConfig, device: torch.device
    ) -> None:
        self.network = placed(network, device)
        self.seed, self.stage, self.device = seed, stage, device
        self._frozen = [_submodule(network, name) for name in stage.frozen_modules]
        for module in self._frozen:
            module.requires_grad_(False)
        self.objective: LossesOf = network.losses
        if stage.preferring:
            self.objective = Preference(network, self._frozen, stage.preferring).losses
        if stage.frozen_statistics:
            self._frozen += [one for one in network.modules() if isinstance(one, _BatchNorm)]
        self.noise, self.dropout = torch.Generator(device), torch.Generator(device)
        """A CUDA graph takes `dropout` for the device's generator, which all seeds would share."""
        self._share = Share(processes.rank(), processes.count(), stage.batch_size, self.noise)
        self._optimisers = build_optimisers(network, stage)
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._train_mode()
        self.step, self.diverged = 0, False
        self.curves: dict[str, dict[int, float]] = {}
        self._sums: dict[str, Tensor] = {}  # of the losses since the last point of the curves
        self._summed_steps = 0

    @torch.no_grad()
    def fit(self, batches: Iterable[Batch]) -> None:
        with mixed_precision(self.device):
            self.network.eval().fit(batch.to(self.device) for batch in batches)
        self._train_mode()

    def draw_for_step(self) -> None:
        """Seeds the noise and the dropout."""
        reseed(self.device, self.seed, self.step, processes.rank())
        self.dropout.manual_seed(_mixed(self.seed, self.step, processes.rank()))
        self.noise.manual_seed(_mixed(self.seed, self.step))

    def backward(self, batch: Batch, named_losses: LossesOf | None = None) -> Losses:
        """Leaves gradients on the weights. `batch` holds this process's rows."""
        for weight in self._trained:
            weight.grad = None
        with sharing(self._share):
            losses = self._losses(batch, named_losses or self.objective)
        losses["loss"].backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self._trained if weight.grad is not None]

    def update(self, losses: Losses, learning_rate: float) -> None:
        """Ends the step that `backward` began."""
        processes.average([*self.gradients(), *losses.values()])
        norm = nn.utils.clip_grad_norm_(self._trained, self.stage.clip_norm, foreach=True)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate
            optimiser.step()
        values = losses | {"gradient_norm": norm}
        self._sums = {name: self._sums.get(name, 0) + value for name, value in values.items()}
        self.step, self._summed_steps = self.step + 1, self._summed_steps + 1

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """Passes that must not count in batch normalisation's running statistics."""
        kept = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        yield
        for buffer, before in kept:
            buffer.copy_(before)

    def flops_per_sample(self, batch: Batch) -> float:
        """Of the matrix products and convolutions in a forward and a backward pass."""
        with self.on_trial(), FlopCounterMode(display=False) as counter:
            self.backward(batch)
        return float(counter.get_total_flops()) / len(batch.waypoints)

    def log(self) -> None:
        """Adds a point to the training curves. Reading the losses waits for the device."""
        means = {name: float(total) / self._summed_steps for name, total in self._sums.items()}
        self._add_points("train", means)
        self._sums, self._summed_steps = {}, 0
        self.diverged = not np.isfinite(list(means.values())).all()

    @torch.no_grad()
    def validate(self, batches: Iterable[Batch]) -> None:
        self.network.eval()
        reseed(self.device, 0)  # the same noise at every validation, and for every seed
        values, sizes = defaultdict(list), []
        for batch in batches:
            sizes.append(len(batch.waypoints))
            for name, loss in self._losses(batch, self.network.losses).items():
                values[name].append(float(loss))
        means = {name: float(np.average(losses, weights=sizes)) for name, losses in values.items()}
        self._add_points("val", means)
        self._train_mode()

    def saved(self) -> bytes:
        """All that it takes to go on as if nothing had happened."""
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"sums/{name}": total for name, total in self._sums.items()}
        for number, optimiser in enumerate(self._optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{name}": value for name, value in state.items()}
        notes = json.dumps([self.step, self._summed_steps, list(self._sums), self.curves]).encode()
        tensors["notes/json"] = torch.frombuffer(bytearray(notes), dtype=torch.uint8)
        return safetensors.torch.save({name: value.contiguous() for name, value in tensors.items()})

    def restore(self, saved: bytes) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for path, tensor in safetensors.torch.load(saved).items():
            group, name = path.split("/", 1)
            groups[group][name] = tensor
        self.network.load_state_dict(groups["network"])
        for number, optimiser in enumerate(self._optimisers):
            parameters = [item for group in optimiser.param_groups for item in group["params"]]
            state: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for path, tensor in groups[str(number)].items():
                index, name = path.split("/")
                # Fused kernels need their state laid out in memory as the parameter is.
                parameter = parameters[int(index)]
                like = parameter if tensor.shape == parameter.shape else tensor
                state[int(index)][name] = torch.empty_like(like).copy_(tensor)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        notes = json.loads(groups["notes"]["json"].numpy().tobytes())
        self.step, self._summed_steps, summed, curves = notes
        self._sums = {name: groups["sums"][name].to(self.device) for name in summed}
        self.curves = Curves(seeds={self.seed: curves}).seeds[self.seed]

    def _losses(self, batch: Batch, named_losses: LossesOf) -> Losses:
        with mixed_precision(self.device):
            losses = named_losses(batch.to(self.device))
        weights = self.stage.loss_weights
        if unknown := sorted(weights.keys() - losses.keys()):
            raise UsageError(
                f"loss_weights names {unknown[0]}. The losses are: {', '.join(losses)}."
            )
        weighted = [weights.get(name, 1.0) * loss for name, loss in losses.items()]
        return {"loss": torch.stack(weighted).mean(), **losses}

    def _add_points(self, split: str, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.curves.setdefault(f"{split}/{name}", {})[self.step] = value

    def _train_mode(self) -> None:
        self.network.train()
        for module in self._frozen:
            module.eval()


def _submodule(network: Network, name: str) -> nn.Module:
    try:
        return network.get_submodule(name)
    except AttributeError:
        known = ", ".join(name for name, _ in network.named_children())
        raise UsageError(f"frozen_modules names {name}. The modules are: {known}.") from None
