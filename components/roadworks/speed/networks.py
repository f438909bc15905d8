"""The rows that time a network: training steps, and a plan. Their samples are random."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from roadworks.driver.inference import planning
from roadworks.policies.batch import Batch, Inputs
from roadworks.policies.config import NetworkConfig, NetworkSpec
from roadworks.policies.device import choose_device, mixed_precision
from roadworks.policies.network import build_network
from roadworks.policies.transfuser.config import TransFuserConfig
from roadworks.scene.classes import BoxClass, PixelClass
from roadworks.scene.config import HISTORY_AGES_S
from roadworks.speed.config import Case, Setup, Size
from roadworks.speed.plain import plain_network
from roadworks.speed.timing import clock_of, hardware, race, seconds_of
from roadworks.training.config import StageConfig
from roadworks.training.passes import Passes, compiles
from roadworks.training.trainee import Trainee

_BATCH_SIZES = {"cpu": {"small": 2, "large": 8}, "cuda": {"small": 8, "large": 32}}
_PLANS = {"small": 1, "large": 8}
_ROUNDS = {"cpu": 2, "cuda": 20}
_BOXES = 20


def pretrain_step(setup: Setup, size: Size) -> Case:
    return _training(setup, size, _model(setup).perception(), setup.pretrain)


def midtrain_step(setup: Setup, size: Size) -> Case:
    return _training(setup, size, _model(setup).without_navigation(), setup.midtrain)


def posttrain_stage(setup: Setup, size: Size) -> Case:
    """A pass costs a step on kept tokens, and its share of encoding them once."""
    device = choose_device(setup.device)
    stage = _sized(setup.posttrain, size, device)
    clock, seeds = clock_of(device), _seeds(setup, device)
    batch = random_batch(setup.network, stage.batch_size).to(device)
    keeping, plain = (_Steps(setup.network, stage, seeds, device) for _ in range(2))

    @torch.no_grad()
    def encode() -> list[Tensor]:
        with mixed_precision(device):
            return [one.network.encode(batch.inputs.image) for one in keeping.trainees]

    kept = [batch._replace(inputs=batch.inputs._replace(encoded=tokens)) for tokens in encode()]
    first_step_s = seconds_of(partial(keeping.take, kept), clock)
    rivals = encode, partial(keeping.take, kept), partial(plain.take, [batch] * len(seeds))
    encode_s, step_s, plain_s = race(*rivals, rounds=_ROUNDS[device.type], clock=clock)
    return keeping.case(batch, step_s + encode_s / stage.passes, plain_s, first_step_s)


def driver(setup: Setup, size: Size) -> Case:
    device, plans = choose_device(setup.device), _PLANS[size]
    inputs, plain = random_batch(setup.network, plans).inputs, plain_network(setup.network)
    plain.to(device).eval()

    @torch.inference_mode()
    def eager() -> Tensor:
        with mixed_precision(device):
            return plain.plan(inputs.to(device)).cpu()

    ours = partial(planning(build_network(setup.network), device), inputs)
    ours_s, plain_s = race(ours, eager, rounds=_ROUNDS[device.type], clock=clock_of(device))
    return Case(
        input=f"{plans} at once",
        ours=plans / ours_s,
        baseline=plans / plain_s,
        hardware=hardware(device),
    )


def random_batch(spec: NetworkSpec, samples: int) -> Batch:
    torch.manual_seed(0)
    seen, labels, grid = spec.observation, spec.labels, spec.labels.birds_eye
    pixels = samples, seen.views * seen.height_px, seen.width_px, 3
    inputs = Inputs(
        image=torch.randint(256, pixels, dtype=torch.uint8).permute(0, 3, 1, 2),
        speed=15 * torch.rand(samples),
        target_points=30 * torch.rand(samples, len(seen.target_distances_m), 2),
        history=torch.randn(samples, len(HISTORY_AGES_S), 3),
    )
    highest = torch.tensor([grid.ahead_m, grid.side_m, 3, 5, 2, 10, len(BoxClass)])
    return Batch(
        inputs,
        waypoints=torch.randn(samples, labels.waypoints, 3),
        actions=0.01 * torch.randn(samples, labels.waypoints, 2),
        path=torch.randn(samples, labels.path_points, 3),
        semantics=torch.randint(len(PixelClass), (samples, *grid.shape_px), dtype=torch.uint8),
        boxes=highest * torch.rand(samples, _BOXES, 7),
        has_map=torch.ones(samples, dtype=torch.bool),
        has_boxes=torch.ones(samples, dtype=torch.bool),
    )


class _Steps:
    """As the training loop takes them."""

    def __init__(
        self, spec: NetworkSpec, stage: StageConfig, seeds: tuple[int, ...], device: torch.device
    ) -> None:
        self.trainees = [Trainee(build_network(spec), seed, stage, device) for seed in seeds]
        self._passes, self._stage, self._device = Passes(stage, device), stage, device
        self._tries_fast_path = self._passes.is_fast

    def take(self, batches: list[Batch]) -> None:
        losses = self._passes(self.trainees, batches)
        for trainee, own in zip(self.trainees, losses, strict=True):
            trainee.update(own, self._stage.lr)

    def case(self, batch: Batch, ours_s: float, plain_s: float, first_step_s: float) -> Case:
        seeds, samples = len(self.trainees), len(batch.waypoints)
        return Case(
            input=f"{seeds} x {samples} samples",
            ours=seeds * samples / ours_s,
            baseline=seeds * samples / plain_s,
            hardware=hardware(self._device),
            fast_path=self._passes.is_fast if self._tries_fast_path else None,
            first_step_s=first_step_s,
        )


def _training(setup: Setup, size: Size, model: NetworkConfig, stage: StageConfig) -> Case:
    spec, device = setup.network.model_copy(update={"model": model}), choose_device(setup.device)
    clock, seeds = clock_of(device), _seeds(setup, device)
    stage = _sized(stage, size, device)
    batch = random_batch(spec, stage.batch_size).to(device)
    steps, plain = (
        _Steps(spec, stage, seeds, device),
        [_plain_step(spec, stage, batch) for _ in seeds],
    )
    ours = partial(steps.take, [batch] * len(seeds))
    first_step_s, rounds = seconds_of(ours, clock), _ROUNDS[device.type]
    ours_s, plain_s = race(ours, lambda: [step() for step in plain], rounds=rounds, clock=clock)
    return steps.case(batch, ours_s, plain_s, first_step_s)


def _plain_step(spec: NetworkSpec, stage: StageConfig, batch: Batch) -> Callable[[], None]:
    """With PyTorch's own defaults for the weights' layout and the optimiser."""
    device = batch.waypoints.device
    network = plain_network(spec).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), stage.lr)
    losses = torch.compile(network.losses, dynamic=False, disable=not compiles(stage, device))

    def step() -> None:
        optimiser.zero_grad()
        with mixed_precision(device):
            loss = torch.stack(list(losses(batch).values())).mean()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), stage.clip_norm)
        optimiser.step()

    return step


def _model(setup: Setup) -> TransFuserConfig:
    assert isinstance(setup.network.model, TransFuserConfig)
    return setup.network.model


def _sized(stage: StageConfig, size: Size, device: torch.device) -> StageConfig:
    return stage.model_copy(update={"batch_size": _BATCH_SIZES[device.type][size]})


def _seeds(setup: Setup, device: torch.device) -> tuple[int, ...]:
    """On a CPU seeds only take turns, so one will do."""
    return setup.seeds if device.type == "cuda" else setup.seeds[:1]
