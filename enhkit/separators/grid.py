"""Building blocks for features on a grid, `(B, T, K, C)`: K is frequency, bands, or the place within a chunk."""

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import State, with_history, zero_padding


def within(layer: nn.Module, x: Tensor) -> Tensor:
    """Run a sequence layer along K, for each step of T by itself."""
    return layer(x.flatten(0, 1)).reshape(x.shape)


def across(layer: nn.Module, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
    """Run a sequence layer along T, for each of K by itself."""
    batch, _, count, _ = x.shape
    if lengths is not None:
        lengths = lengths[:, None].expand(-1, count).flatten()
    return layer(x.transpose(1, 2).flatten(0, 1), lengths, state).unflatten(0, (batch, count)).transpose(1, 2)


def pad_time(x: Tensor, before: int, after: int, lengths: Tensor | None, state: State | None) -> Tensor:
    """Extend axis 1 for a kernel's reach. Without a reach into the future, this streams."""
    if after == 0:
        return with_history(x, before, state)
    return F.pad(zero_padding(x, lengths), (0, 0) * (x.ndim - 2) + (before, after))


class GridConv(nn.Conv2d):
    """A 3 × 3 convolution that keeps T and K. The causal form streams; the other is centred."""

    def __init__(self, in_size: int, out_size: int, causal: bool) -> None:
        super().__init__(in_size, out_size, 3, padding=(0, 1))
        self.reach = (2, 0) if causal else (1, 1)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return super().forward(pad_time(x, *self.reach, lengths, state).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
