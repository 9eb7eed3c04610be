"""What the Transformer, the Conformer and SepFormer share. Sequences are `(B, T, size)`."""

import math

import torch
from torch import Tensor, nn

from enhkit.layers import SelfAttention, State, attend
from enhkit.separators.fast import Pointwise


class RelativeAttention(SelfAttention):
    """Self-attention that sees how far apart two frames are, by rotary embedding (Su et al., "RoFormer", 2021).

    Each rotation makes a whole number of turns in `PERIOD` frames, so a stream of any length keeps its precision.
    """

    PERIOD = 2**15
    turns: Tensor

    def __init__(self, size: int, heads: int, window: int | None = None) -> None:
        super().__init__(size, heads, window)
        if size % (2 * heads):
            raise ValueError(f"the size ({size}) must be a multiple of twice the number of heads ({heads})")
        radians = torch.logspace(0, -3, size // heads // 2)
        self.register_buffer("turns", (radians * self.PERIOD / math.tau).round().long(), persistent=False)

    def _angles(self, x: Tensor, state: State | None) -> Tensor:
        position = torch.arange(x.shape[1], device=x.device)
        if state is not None:
            weight = self.project_in.weight
            position = position + state.read((1,), weight).long()
            state.write(((position[-1:] + 1) % self.PERIOD).to(weight.dtype))
        return (position[:, None] * self.turns % self.PERIOD) * (math.tau / self.PERIOD)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        angles = self._angles(x, state)
        parts = self.project_in(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        cos, sin = angles.cos().to(parts.dtype), angles.sin().to(parts.dtype)
        first, second = parts[:2].chunk(2, -1)
        query, key = torch.cat([first * cos - second * sin, first * sin + second * cos], -1)
        return self.project_out(attend(query, key, parts[2], self.window, lengths, state).transpose(1, 2).flatten(2))


def feed_forward(size: int, hidden: int, activation: nn.Module, dropout: float) -> nn.Sequential:
    """The position-wise network, with its norm in front."""
    return nn.Sequential(
        nn.LayerNorm(size), Pointwise(size, hidden), activation, Pointwise(hidden, size), nn.Dropout(dropout)
    )


class TransformerLayer(nn.Module):
    """Self-attention and a feed-forward network, each after a norm and with a residual connection."""

    def __init__(self, attention: SelfAttention, size: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.attention, self.dropout = nn.LayerNorm(size), attention, nn.Dropout(dropout)
        self.feed_forward = feed_forward(size, hidden, nn.ReLU(), dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        x = x + self.dropout(self.attention(self.norm(x), lengths, state))
        return x + self.feed_forward(x)
