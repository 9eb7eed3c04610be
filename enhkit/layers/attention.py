"""Self-attention over time."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.padding import valid_mask, zero_padding
from enhkit.layers.state import State, with_history

#: Windowed attention runs on spans of at least this many queries. Working in spans keeps its cost linear in the length.
_MIN_QUERIES = 128


def attend(
    query: Tensor, key: Tensor, value: Tensor, window: int | None, lengths: Tensor | None, state: State | None
) -> Tensor:
    """Scaled dot-product attention over each item's whole length, or causally over a window.

    Args:
        query: The queries, `(B, heads, T, size)`.
        key: The keys, `(B, heads, T, size)`.
        value: The values, `(B, heads, T, value_size)`.
        window: How many frames each query sees, its own and those before it; or `None` for all, which cannot stream.
        lengths: Each item's number of frames, `(B,)`, or `None`.
        state: `None` for whole signals, or the stream's state.

    Returns:
        The attended values, `(B, heads, T, value_size)`.
    """
    if window is not None:
        return _attend_to_past(query, key, value, window, state)
    if lengths is None:
        return F.scaled_dot_product_attention(query, key, value)
    valid = valid_mask(key, lengths.clamp(min=1), 2).transpose(2, 3)
    key = zero_padding(key, lengths, 2)
    value = zero_padding(value, lengths, 2)
    return F.scaled_dot_product_attention(query, key, value, valid)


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
        in_window = (offset >= 0) & (offset <= past)
        return F.scaled_dot_product_attention(query, key, value, in_window & valid)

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
    """Multi-head self-attention without positional information.

    Args:
        size: The width of the input and the output; a multiple of `heads`.
        heads: The number of heads.
        window: How many frames each frame sees, itself and those before it. The layer is then causal and streams.
            With `None`, each frame sees the whole item.

    Examples:
        >>> import torch
        >>> SelfAttention(16, heads=4, window=5)(torch.randn(2, 10, 16)).shape
        torch.Size([2, 10, 16])
    """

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
        """Let each frame attend to the others.

        Args:
            x: Features, `(B, T, size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Features of the same shape.
        """
        parts = self.project_in(x).unflatten(2, (3, self.heads, -1))
        parts = parts.permute(2, 0, 3, 1, 4)  # Queries, keys and values, each (B, heads, T, size / heads).
        query, key = self._encode_positions(parts[:2], state)
        attended = attend(query, key, parts[2], self.window, lengths, state)
        return self.project_out(attended.transpose(1, 2).flatten(2))

    def _encode_positions(self, queries_and_keys: Tensor, state: State | None) -> Tensor:
        """Add positional information to `(2, B, heads, T, size / heads)`. This class adds none."""
        return queries_and_keys


class RelativeAttention(SelfAttention):
    """Self-attention that sees how far apart two frames are, by rotary embedding (Su et al., "RoFormer", 2021).

    Each rotation makes a whole number of turns in `PERIOD` frames, so a stream of any length keeps its precision.

    Args:
        size: The width of the input and the output; a multiple of twice `heads`.
        heads: The number of heads.
        window: As for `SelfAttention`.
    """

    PERIOD = 2**15
    turns: Tensor

    def __init__(self, size: int, heads: int, window: int | None = None) -> None:
        super().__init__(size, heads, window)
        if size % (2 * heads):
            raise ValueError(f"the size ({size}) must be a multiple of twice the number of heads ({heads})")
        radians_per_frame = torch.logspace(0, -3, size // heads // 2)  # One rate for each pair of a head's features.
        turns_per_period = (radians_per_frame * self.PERIOD / math.tau).round().long()
        self.register_buffer("turns", turns_per_period, persistent=False)

    def _encode_positions(self, queries_and_keys: Tensor, state: State | None) -> Tensor:
        _, batch, _, steps, _ = queries_and_keys.shape
        weight = self.project_in.weight
        position = torch.arange(steps, device=weight.device)[None]
        if state is not None:
            state = state.scope()
            position = position + state.read((batch, 1), weight).long()
            next_position = (position[:, -1:] + 1) % self.PERIOD
            state.write(next_position.to(weight.dtype))
        angles = (position[:, None, :, None] * self.turns % self.PERIOD) * (math.tau / self.PERIOD)
        cos = angles.cos().to(queries_and_keys.dtype)
        sin = angles.sin().to(queries_and_keys.dtype)
        first, second = queries_and_keys.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)
