"""Building blocks for features on a grid, `(B, T, K, C)`: K is frequency, bands, or the place within a chunk."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from enhkit.layers.fast import runs_on_cpu
from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, fold_state, with_history


def _in_groups(layer: nn.Module, sequences: Tensor, redo: int) -> Tensor:
    """On the CPU, take `(N, L, C)` a few sequences at a time: what a layer holds meanwhile then stays in the cache.

    One group in `redo` keeps nothing and is run again in the backward pass, which trades time for memory.
    """
    if not runs_on_cpu(sequences):
        return layer(sequences)
    learning = torch.is_grad_enabled()
    size = max(32, 3200 // sequences.shape[1]) * torch.get_num_threads() * (1 if learning else 2)
    groups = sequences.tensor_split(max(1, round(len(sequences) / size)))
    if len(groups) == 1:
        return layer(sequences)
    again = partial(checkpoint, layer, use_reentrant=False) if learning else layer
    return torch.cat([layer(group) if place % redo else again(group) for place, group in enumerate(groups, 1)])


def within(layer: nn.Module, x: Tensor, redo: int = 2) -> Tensor:
    """Run a sequence layer, `(N, K, C)` to the same shape, along K for each step of T by itself.

    In training on the CPU, one group of sequences in `redo` is run again in the backward pass, to save memory.
    """
    return _in_groups(layer, x.flatten(0, 1), redo).reshape(x.shape)


def across(layer: nn.Module, x: Tensor, lengths: Tensor | None, state: State | None, redo: int = 2) -> Tensor:
    """Run a sequence layer along T, for each of K by itself. It streams if the layer does.

    The layer is called as `layer(x)` or `layer(x, lengths, state)` on `(N, T, C)`. `redo` is as for `within`.
    """
    batch, steps, count, _ = x.shape
    x = x.transpose(1, 2)
    if lengths is None and state is None:
        x = _in_groups(layer, x.flatten(0, 1), redo)
    elif lengths is not None and state is None and runs_on_cpu(x):  # Cut to length, an item needs no slow packing.
        items = [_in_groups(layer, item[:, : max(n, 1)], redo) for item, n in zip(x, lengths.tolist(), strict=True)]
        x = torch.cat([F.pad(item, (0, 0, 0, steps - item.shape[1])) for item in items])
    else:
        row_lengths = None if lengths is None else lengths[:, None].expand(-1, count).flatten()
        x = layer(x.flatten(0, 1), row_lengths, fold_state(state, batch))
    return x.unflatten(0, (batch, count)).transpose(1, 2)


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
