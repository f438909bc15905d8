"""Building blocks that several networks use."""

from torch import Tensor


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    """(B, N, C) to (B, heads, N, C / heads)."""
    return tokens.reshape(*tokens.shape[:-1], heads, -1).transpose(1, 2)


def merge_heads(tokens: Tensor) -> Tensor:
    return tokens.transpose(1, 2).flatten(2)
