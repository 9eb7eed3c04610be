"""Self-attention over time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.padding import valid_mask, zero_padding
from enhkit.layers.state import State, with_history


def attend(
    query: Tensor, key: Tensor, value: Tensor, window: int | None, lengths: Tensor | None, state: State | None
) -> Tensor:
    """Attention on `(B, heads, T, size)`: over each item's whole length, or causally over the last `window` frames."""
    if window is None:
        if lengths is None:
            return F.scaled_dot_product_attention(query, key, value)
        valid = valid_mask(key, lengths.clamp(min=1), 2).transpose(2, 3)
        return F.scaled_dot_product_attention(
            query, zero_padding(key, lengths, 2), zero_padding(value, lengths, 2), valid
        )
    past = window - 1
    key, value = with_history(key, past, state, 2), with_history(value, past, state, 2)
    heard = with_history(torch.ones_like(query[:1, 0, :, 0]), past, state) > 0

    def block(query: Tensor, key: Tensor, value: Tensor, heard: Tensor) -> Tensor:
        steps = torch.arange(key.shape[2], device=key.device)
        ahead = steps - steps[: query.shape[2], None]
        return F.scaled_dot_product_attention(query, key, value, (ahead >= 0) & (ahead <= past) & heard)

    if torch.compiler.is_exporting():
        return block(query, key, value, heard)
    size = max(window, 128)  # Blocks of queries keep the cost linear in the length.
    spans = [(slice(at, at + size), slice(at, at + size + past)) for at in range(0, query.shape[2], size)]
    return torch.cat([block(query[:, :, q], key[:, :, k], value[:, :, k], heard[:, k]) for q, k in spans], 2)


class SelfAttention(nn.Module):
    """Multi-head self-attention on `(B, T, size)`. With a `window` of frames it is causal and streams."""

    def __init__(self, size: int, heads: int, window: int | None = None) -> None:
        super().__init__()
        if heads < 1 or size % heads:
            raise ValueError(f"the size ({size}) must be a multiple of the number of heads ({heads})")
        if window is not None and window < 1:
            raise ValueError("the attention window must be at least 1 frame")
        self.heads, self.window = heads, window
        self.project_in = nn.Linear(size, 3 * size)
        self.project_out = nn.Linear(size, size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        query, key, value = self.project_in(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.project_out(attend(query, key, value, self.window, lengths, state).transpose(1, 2).flatten(2))
