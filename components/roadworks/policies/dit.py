"""The layers of a diffusion transformer (Peebles and Xie, 2023), with QK-norm and SwiGLU.

Queries are (B, D, N, C): D noise draws of N tokens. All draws read one context.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadworks.policies.layers import merge_heads, split_heads

KeysAndValues = tuple[Tensor, Tensor]


def sinusoids(values: Tensor, width: int) -> Tensor:
    """(...) to (..., width), with wavelengths from 2π to 10,000 times that."""
    exponents = torch.arange(width // 2, device=values.device) / (width // 2)
    angles = values[..., None] * torch.exp(-math.log(10_000) * exponents)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


class ScalarEmbedding(nn.Module):
    """Embeds numbers between 0 and 1."""

    def __init__(self, width: int, start_at_zero: bool = True) -> None:
        super().__init__()
        self.width = width
        last = zero_linear if start_at_zero else nn.Linear
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.Mish(), last(4 * width, width))

    def forward(self, values: Tensor) -> Tensor:
        embedded: Tensor = self.mlp(sinusoids(1000 * values, self.width))
        return embedded


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        # Without these, logits grow until seeds diverge.
        self.query_norm, self.key_norm = nn.LayerNorm(width // heads), nn.LayerNorm(width // heads)
        self.projection = nn.Linear(width, width)

    def keys_and_values(self, tokens: Tensor) -> KeysAndValues:
        keys, values = self.key_value(tokens).chunk(2, dim=-1)
        return self._normalised(keys, self.key_norm), split_heads(values, self.heads)

    def forward(self, tokens: Tensor, source: KeysAndValues, mask: Tensor | None = None) -> Tensor:
        queries = self._normalised(self.query(tokens), self.query_norm)
        dropout = self.dropout if self.training else 0.0
        attended = functional.scaled_dot_product_attention(queries, *source, mask, dropout)
        projected: Tensor = self.projection(merge_heads(attended))
        return projected

    def _normalised(self, tokens: Tensor, norm: nn.LayerNorm) -> Tensor:
        per_head: Tensor = norm(tokens.unflatten(-1, (self.heads, -1)))
        return per_head.transpose(1, 2).to(tokens.dtype)


class Layer(nn.Module):
    """Starts as a plain pre-norm layer. The flow time then shifts, scales and gates each part."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        hidden = 16 * width // 3
        self.self_attention = Attention(width, heads, dropout)
        self.cross_attention = Attention(width, heads, dropout)
        self.up, self.down = nn.Linear(width, 2 * hidden), nn.Linear(hidden, width)
        self.modulation = zero_linear(width, 9 * width)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, tokens: Tensor, context: KeysAndValues, flow_time: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        """`flow_time` is embedded, (B, D, 1, C). `mask` (N, N) says who may read whom."""

        def among_themselves(normed: Tensor) -> Tensor:
            draws = normed.flatten(0, 1)
            source = self.self_attention.keys_and_values(draws)
            return torch.reshape(self.self_attention(draws, source, mask), normed.shape)

        def from_context(normed: Tensor) -> Tensor:
            return torch.reshape(self.cross_attention(normed.flatten(1, 2), context), normed.shape)

        def feed_forward(normed: Tensor) -> Tensor:
            gate, value = self.up(normed).chunk(2, dim=-1)
            mixed: Tensor = self.down(functional.silu(gate) * value)
            return mixed

        modulations = self.modulation(functional.silu(flow_time)).chunk(9, dim=-1)
        for index, part in enumerate((among_themselves, from_context, feed_forward)):
            shift, scale, gate = modulations[3 * index : 3 * index + 3]
            normed = torch.addcmul(
                shift, functional.layer_norm(tokens, tokens.shape[-1:]), 1 + scale
            )
            tokens = torch.addcmul(tokens, 1 + gate, self.dropout(part(normed)))
        return tokens
