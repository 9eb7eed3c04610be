"""Self-attention over time."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.padding import valid_mask, zero_padding
from enhkit.layers.state import State, with_history

#: Windowed attention takes at least this many queries at a time. Taking a few keeps its cost linear in the length.
_MIN_QUERIES = 128


def attend(
    query: Tensor, key: Tensor, value: Tensor, window: int | None, lengths: Tensor | None, state: State | None
) -> Tensor:
    """Attention on `(B, heads, T, size)`: over each item's whole length, or causally over the last `window` frames."""
    if window is not None:
        return _attend_to_past(query, key, value, window, state)
    if lengths is None:
        return F.scaled_dot_product_attention(query, key, value)
    valid = valid_mask(key, lengths.clamp(min=1), 2).transpose(2, 3)
    return F.scaled_dot_product_attention(query, zero_padding(key, lengths, 2), zero_padding(value, lengths, 2), valid)


def _attend_to_past(query: Tensor, key: Tensor, value: Tensor, window: int, state: State | None) -> Tensor:
    past = window - 1
    key = with_history(key, past, state, 2)
    value = with_history(value, past, state, 2)
    # Keys from before the start are not valid. Whole signals start together, and each stream at a time of its own.
    present = torch.ones_like(query[:1, 0, :, 0] if state is None else query[:, 0, :, 0])
    valid = (with_history(present, past, state) > 0)[:, None, None]

    def attend_span(query: Tensor, key: Tensor, value: Tensor, valid: Tensor) -> Tensor:
        steps = torch.arange(key.shape[2], device=key.device)
        offset = steps - steps[: query.shape[2], None]
        return F.scaled_dot_product_attention(query, key, value, (offset >= 0) & (offset <= past) & valid)

    if torch.compiler.is_exporting():
        return attend_span(query, key, value, valid)
    size = max(window, _MIN_QUERIES)
    results = []
    for start in range(0, query.shape[2], size):
        queries = slice(start, start + size)
        keys = slice(start, start + size + past)
        results.append(attend_span(query[:, :, queries], key[:, :, keys], value[:, :, keys], valid[..., keys]))
    return torch.cat(results, 2)


class SelfAttention(nn.Module):
    """Multi-head self-attention on `(B, T, size)`. With a `window` of frames it is causal and streams."""

    def __init__(self, size: int, heads: int, window: int | None = None) -> None:
        super().__init__()
        if heads < 1 or size % heads:
            raise ValueError(f"the size ({size}) must be a multiple of the number of heads ({heads})")
        if window is not None and window < 1:
            raise ValueError("the attention window must be at least 1 frame")
        self.heads = heads
        self.window = window
        self.project_in = nn.Linear(size, 3 * size)
        self.project_out = nn.Linear(size, size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        parts = self.project_in(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key = self._place(parts[:2], state)
        attended = attend(query, key, parts[2], self.window, lengths, state)
        return self.project_out(attended.transpose(1, 2).flatten(2))

    def _place(self, queries_and_keys: Tensor, state: State | None) -> Tensor:
        """Mark `(2, B, heads, T, size)` with the frames' positions. This attention sees none."""
        return queries_and_keys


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

    def _place(self, queries_and_keys: Tensor, state: State | None) -> Tensor:
        _, batch, _, steps, _ = queries_and_keys.shape
        weight = self.project_in.weight
        position = torch.arange(steps, device=weight.device)[None]
        if state is not None:
            state = state.scope()
            position = position + state.read((batch, 1), weight).long()
            state.write(((position[:, -1:] + 1) % self.PERIOD).to(weight.dtype))
        angles = (position[:, None, :, None] * self.turns % self.PERIOD) * (math.tau / self.PERIOD)
        cos = angles.cos().to(queries_and_keys.dtype)
        sin = angles.sin().to(queries_and_keys.dtype)
        first, second = queries_and_keys.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)
