"""Building blocks for features on a grid, `(B, T, K, C)`: K is frequency, bands, or the place within a chunk."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from enhkit.layers.fast import runs_on_cpu
from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, fold_state, with_history

#: On the CPU, each thread takes about this many steps at a time, so that a layer's activations stay in the cache.
_GROUP_STEPS = 3200
#: It takes at least this many sequences, however long they are.
_MIN_GROUP_SEQUENCES = 32


def _in_groups(layer: nn.Module, sequences: Tensor, redo: int) -> Tensor:
    """Run `layer` on `(N, L, C)`; on the CPU, a group of sequences at a time. Every `redo`-th group is checkpointed."""
    if not runs_on_cpu(sequences):
        return layer(sequences)
    needs_gradients = torch.is_grad_enabled()
    group_size = max(_MIN_GROUP_SEQUENCES, _GROUP_STEPS // sequences.shape[1]) * torch.get_num_threads()
    if not needs_gradients:
        group_size *= 2  # Nothing is kept for a backward pass, so more fits.
    num_groups = round(len(sequences) / group_size)
    if num_groups <= 1:
        return layer(sequences)
    outputs = []
    for number, group in enumerate(sequences.tensor_split(num_groups), 1):
        if needs_gradients and number % redo == 0:
            outputs.append(checkpoint(layer, group, use_reentrant=False))
        else:
            outputs.append(layer(group))
    return torch.cat(outputs)


def within(layer: nn.Module, x: Tensor, redo: int = 2) -> Tensor:
    """Run a sequence layer along K, for each step of T by itself: the intra-chunk or intra-frame path.

    Args:
        layer: Called as `layer(sequences)` on `(N, K, C)`, and keeps that shape.
        x: The grid, `(B, T, K, C)`.
        redo: On the CPU, sequences run in groups. In training, one group in `redo` is computed again in the backward
            pass instead of being kept. A lower number saves more memory and takes more time.

    Returns:
        A grid of the same shape.

    Examples:
        >>> import torch
        >>> from enhkit.layers import ProjectedRnn
        >>> x = torch.randn(1, 10, 6, 8)
        >>> x = x + within(ProjectedRnn(8, 4, causal=False), x)
        >>> x = x + across(ProjectedRnn(8, 4, causal=True), x, None, None)
        >>> x.shape
        torch.Size([1, 10, 6, 8])
    """
    return _in_groups(layer, x.flatten(0, 1), redo).reshape(x.shape)


def across(layer: nn.Module, x: Tensor, lengths: Tensor | None, state: State | None, redo: int = 2) -> Tensor:
    """Run a sequence layer along T, for each of K by itself: the inter-chunk path. It streams if the layer does.

    Args:
        layer: Called as `layer(sequences)` or `layer(sequences, lengths, state)` on `(N, T, C)`.
        x: The grid, `(B, T, K, C)`.
        lengths: Each item's number of steps along T, `(B,)`, or `None`.
        state: `None` for whole signals, or the stream's state.
        redo: As for `within`.

    Returns:
        A grid of the same shape.
    """
    batch, steps, count, _ = x.shape
    x = x.transpose(1, 2)
    if lengths is None and state is None:
        x = _in_groups(layer, x.flatten(0, 1), redo)
    elif lengths is not None and state is None and runs_on_cpu(x):
        # Cutting each item to its length is faster than packing the sequences.
        items = []
        for item, length in zip(x, lengths.tolist(), strict=True):
            output = _in_groups(layer, item[:, : max(length, 1)], redo)
            items.append(F.pad(output, (0, 0, 0, steps - output.shape[1])))
        x = torch.cat(items)
    else:
        row_lengths = None if lengths is None else lengths[:, None].expand(-1, count).flatten()
        x = layer(x.flatten(0, 1), row_lengths, fold_state(state, batch))
    return x.unflatten(0, (batch, count)).transpose(1, 2)


def pad_time(x: Tensor, before: int, after: int, lengths: Tensor | None, state: State | None) -> Tensor:
    """Pad the time axis for a convolution that does no padding along time itself.

    Args:
        x: Features, `(B, T, ...)`.
        before: How many past steps the kernel sees. They are zeros, or in a stream the end of the previous block.
        after: How many future steps it sees. Only 0 streams.
        lengths: Each item's number of steps, `(B,)`, or `None`.
        state: `None` for whole signals, or the stream's state.

    Returns:
        The padded features, `(B, before + T + after, ...)`.
    """
    if after == 0:
        return with_history(x, before, state)
    return F.pad(zero_padding(x, lengths), (0, 0) * (x.ndim - 2) + (before, after))


class GridConv(nn.Conv2d):
    """A 3 × 3 convolution over T and K that keeps the size of both.

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        causal: See the present step and the two before it, so that it streams. Otherwise the kernel is centred.
    """

    def __init__(self, in_size: int, out_size: int, causal: bool) -> None:
        super().__init__(in_size, out_size, 3, padding=(0, 1))
        self.reach = (2, 0) if causal else (1, 1)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Convolve along T and K.

        Args:
            x: The grid, `(B, T, K, in_size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            A grid, `(B, T, K, out_size)`.
        """
        before, after = self.reach
        image = pad_time(x, before, after, lengths, state).permute(0, 3, 1, 2)
        return super().forward(image).permute(0, 2, 3, 1)
