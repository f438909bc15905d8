"""One token for each second of the future, and the scaffold of poses that the tokens decode to."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.backbones import ImageNetScale
from roadworks.policies.batch import Batch, Inputs, Prediction
from roadworks.policies.config import NetworkSpec
from roadworks.policies.device import full_precision
from roadworks.policies.network import Network
from roadworks.policies.sharing import masked_mean
from roadworks.policies.vital.config import TokenizerConfig, VitalTokenizerConfig
from roadworks.policies.vital.frames import Cnn
from roadworks.scene.config import LabelConfig

_RATE_BOUNDS = (40.0, 8.0, 1.5)  # forward and sideways in m/s, and yaw in rad/s
_USUAL_RATES = (5.0, 0.5, 0.2)
_FIRST_SPEED = 5.0  # m/s


def seconds_of(labels: LabelConfig) -> int:
    return round(labels.waypoints * labels.waypoint_step_s)


def integrated(rates: Tensor, step_s: float) -> Tensor:
    """Poses (..., K, 3) from each step's speeds and yaw rate (..., K, 3), in its own frame."""
    forward_m, left_m, turns = (rates * step_s).unbind(-1)
    headings = turns.cumsum(dim=-1) - turns / 2
    cos, sin = headings.cos(), headings.sin()
    steps = [forward_m * cos - left_m * sin, forward_m * sin + left_m * cos, turns]
    return torch.stack(steps, dim=-1).cumsum(dim=-2)


def rates_of(poses: Tensor, step_s: float) -> Tensor:
    """The inverse of `integrated`."""
    x_m, y_m, turns = poses.diff(dim=-2, prepend=torch.zeros_like(poses[..., :1, :])).unbind(-1)
    headings = poses[..., 2] - turns / 2
    cos, sin = headings.cos(), headings.sin()
    return torch.stack([x_m * cos + y_m * sin, y_m * cos - x_m * sin, turns], dim=-1) / step_s


class _FromFrames(nn.Module):
    """Sees the frames from the start of each second to its end, and never a pose."""

    def __init__(self, config: TokenizerConfig, spec: NetworkSpec) -> None:
        super().__init__()
        seen = spec.observation
        self.now = len(seen.past_s)  # among the observation's views
        self.per_second = len(spec.labels.future_s) // seconds_of(spec.labels)
        self.scale = ImageNetScale(seen.width_px)
        self.cnn = Cnn(config.cnn, (3 * (self.per_second + 1), seen.height_px, seen.width_px))
        features = math.prod(self.cnn.shape)
        self.head = nn.Sequential(nn.LayerNorm(features), *_mlp(features, config))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        assert batch.future is not None
        assert batch.has_future is not None
        now = batch.inputs.image.split(batch.future.shape[-2], dim=2)[self.now]
        clip = torch.cat([now[:, None], batch.future], dim=1)
        clip = self.scale(clip.flatten(0, 1)).unflatten(0, clip.shape[:2])
        seconds = clip.unfold(1, self.per_second + 1, self.per_second)  # (B, S, 3, H, W, frames)
        stacked = seconds.permute(0, 1, 3, 4, 5, 2).flatten(4).flatten(0, 1).permute(0, 3, 1, 2)
        tokens = self.head(self.cnn(stacked).flatten(1))
        filmed = batch.has_future.unflatten(1, (-1, self.per_second)).all(dim=2)
        return tokens.unflatten(0, filmed.shape), filmed


class _FromPoses(nn.Module):
    """The control, which sees each second's motion and no frame."""

    usual: Tensor

    def __init__(self, config: TokenizerConfig, spec: NetworkSpec) -> None:
        super().__init__()
        self.seconds, self.step_s = seconds_of(spec.labels), spec.labels.waypoint_step_s
        self.head = _mlp(3 * spec.labels.waypoints // self.seconds, config)
        self.register_buffer("usual", torch.tensor(_USUAL_RATES), persistent=False)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rates = rates_of(batch.waypoints, self.step_s) / self.usual
        rates = rates.unflatten(1, (self.seconds, -1)).flatten(2)
        with full_precision():
            return self.head(rates.nan_to_num()), rates.isfinite().all(dim=2)


def _mlp(inputs: int, config: TokenizerConfig) -> nn.Sequential:
    hidden = nn.Linear(inputs, config.width)
    return nn.Sequential(hidden, nn.SiLU(), nn.Linear(config.width, config.token_size))


class Tokenizer(nn.Module):
    bounds: Tensor
    usual: Tensor
    first: Tensor

    def __init__(self, config: TokenizerConfig, spec: NetworkSpec, visual: bool) -> None:
        super().__init__()
        self.size, width, labels = config.token_size, config.width, spec.labels
        self.step_s, seconds = labels.waypoint_step_s, seconds_of(labels)
        self.source = (_FromFrames if visual else _FromPoses)(config, spec)
        self.projection = nn.Linear(self.size, width)
        self.second_embedding = nn.Parameter(0.02 * torch.randn(seconds, 1, width))
        self.step_embedding = nn.Parameter(0.02 * torch.randn(labels.waypoints // seconds, width))
        self.mlp = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 3))
        constants = {"bounds": _RATE_BOUNDS, "usual": _USUAL_RATES, "first": (_FIRST_SPEED, 0, 0)}
        for name, constant in constants.items():
            self.register_buffer(name, torch.tensor(constant), persistent=False)

    def tokens(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(B, S, C), and whether the log tells each second and all before it, (B, S)."""
        tokens, seen = self.source(batch)
        logged = batch.waypoints.isfinite().unflatten(1, (seen.shape[1], -1)).flatten(2).all(dim=2)
        known = (~(seen & logged)).cumsum(dim=1) == 0
        return functional.layer_norm(tokens.float(), (self.size,)), known

    def rates(self, tokens: Tensor) -> Tensor:
        """Speeds and yaw rate (..., K, 3) from tokens (..., S, C)."""
        with full_precision():
            projected = self.projection(functional.layer_norm(tokens, (self.size,)))
            raw = self.mlp(projected[..., None, :] + self.second_embedding + self.step_embedding)
        unbounded = raw.flatten(-3, -2) * self.usual + self.first
        return self.bounds * torch.tanh(unbounded / self.bounds)

    def scaffold(self, tokens: Tensor) -> Tensor:
        return integrated(self.rates(tokens), self.step_s)


class TokenizerNetwork(Network):
    """What the first stage trains."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        assert isinstance(spec.model, VitalTokenizerConfig)
        self.tokenizer = Tokenizer(spec.model.tokenizer, spec, spec.model.action_target == "vital")

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        tokenizer, poses = self.tokenizer, batch.waypoints.nan_to_num()
        tokens, known = tokenizer.tokens(batch)
        rates, step_s = tokenizer.rates(tokens), tokenizer.step_s
        errors = {
            "trajectory": integrated(rates, step_s) - poses,
            "motion": (rates - rates_of(poses, step_s)) / tokenizer.usual,
        }
        return {
            name: masked_mean(error.abs().reshape(*known.shape, -1), known[..., None])
            for name, error in errors.items()
        }

    def predict(self, inputs: Inputs) -> Prediction:
        return Prediction()
