"""Dual-path RNN (Luo, Chen and Yoshioka, "Dual-path RNN: efficient long sequence modeling", 2020)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator, Output
from enhkit.layers import (
    RNN,
    Activation,
    Bottleneck,
    GlobalNorm,
    MaskHead,
    Pointwise,
    Prelu,
    ProjectedRnn,
    RunningNorm,
    State,
    across,
    in_chunks,
    require_positive,
    within,
)


class DualPath(MaskSeparator):
    """The base of dual-path separators: a bottleneck, segmentation into chunks, `blocks`, overlap-add and gated masks.

    Args:
        space: Describes the frames.
        num_sources: How many sources to estimate.
        size: The width of the features that the blocks work on.
        chunk: The frames in a chunk, an even number. Chunks overlap by half.
        blocks: Each is called as `block(x, lengths, state)` on `(B, count, chunk, size)`, and keeps that shape.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
        causal: Give the blocks the frames themselves, `(B, T, size)`, since a chunk would make them wait for its end.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int,
        chunk: int,
        blocks: Iterable[nn.Module],
        activation: Activation,
        causal: bool = False,
    ) -> None:
        super().__init__(space, num_sources)
        if chunk < 2 or chunk % 2:
            raise ValueError(f"chunk must be an even number of frames, not {chunk}")
        self.causal = causal
        self.chunk = chunk
        self.bottleneck = Bottleneck(space.size, size, causal)
        self.blocks = nn.ModuleList(blocks)
        self.activation = Prelu()
        self.sources = Pointwise(size, num_sources * size)
        self.gate = Pointwise(size, 2 * size)
        self.head = MaskHead(size, space.size, 1, activation)
        self.outputs["mask"] = Output.from_head(self.head)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        x = self._blocks(x, lengths, state) if self.causal else in_chunks(self._blocks, x, self.chunk, lengths)
        x = self.sources(x).unflatten(2, (self.num_sources, -1))
        x = x.transpose(1, 2).flatten(0, 1)  # (B * S, T, size)
        value, gate = self.gate(x).chunk(2, -1)
        masks = self.head(torch.tanh(value) * torch.sigmoid(gate))
        return masks.reshape(-1, self.num_sources, *masks.shape[2:])

    def _blocks(self, x: Tensor, lengths: Tensor | None, state: State | None = None) -> Tensor:
        for block in self.blocks:
            x = block(x, lengths, state)
        return self.activation(x)


class DprnnBlock(nn.Module):
    """The intra-chunk and the inter-chunk step, each an RNN, a linear layer, a norm and a residual connection."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.intra = ProjectedRnn(size, hidden, causal=False)
        self.intra_norm = GlobalNorm(size)
        self.inter = ProjectedRnn(size, hidden, causal=False)
        self.inter_norm = GlobalNorm(size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = x + self.intra_norm(within(self.intra, x), lengths)
        return x + self.inter_norm(across(self.inter, x, lengths, state), lengths)


class DilatedGru(nn.Module):
    """A GRU on `(B, T, size)` whose step at frame t continues from frame t - `dilation`.

    A GRU's state is its output, so the last `dilation` outputs let a stream go on from any frame.
    """

    def __init__(self, size: int, hidden: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.gru = RNN(size, hidden, cell="gru")

    def forward(self, x: Tensor, state: State | None) -> Tensor:
        batch, steps, size = x.shape
        count = (steps + self.dilation - 1) // self.dilation  # Of chunks, each `dilation` frames long.
        hidden = self.gru.out_size
        chunks = F.pad(x, (0, 0, 0, count * self.dilation - steps)).reshape(batch, count, self.dilation, size)
        if state is None:
            return across(self.gru, chunks, None, None).flatten(1, 2).narrow(1, 0, steps)
        last = state.read((batch, self.dilation, hidden), x)
        outputs = across(self.gru, chunks, None, State([last])).flatten(1, 2).narrow(1, 0, steps)
        state.write(torch.cat([last, outputs], 1)[:, -self.dilation :])
        return outputs


class CausalDprnnBlock(nn.Module):
    """The same two steps with no look-ahead: an LSTM from frame to frame, and a GRU from chunk to chunk."""

    def __init__(self, size: int, hidden: int, chunk: int) -> None:
        super().__init__()
        self.intra = ProjectedRnn(size, hidden, causal=True)
        self.intra_norm = RunningNorm(size)
        self.inter = DilatedGru(size, hidden, chunk // 2)
        self.inter_norm = RunningNorm(size)
        self.inter_linear = Pointwise(hidden, size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = x + self.intra_norm(self.intra(x, lengths, state), lengths, state)
        return x + self.inter_norm(self.inter_linear(self.inter(x, state)), lengths, state)


class Dprnn(DualPath):
    """Dual-path RNN: LSTMs that run in turn within short chunks and across them, and predict a mask for each source.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate.
        size: The features that the blocks work on; N in the paper.
        hidden: The units of each LSTM in each direction; H in the paper.
        chunk: The frames in a chunk, an even number; K in the paper. Chunks overlap by half.
        blocks: How many dual-path blocks are stacked; B in the paper.
        causal: Stream, with an LSTM from frame to frame and a GRU from chunk to chunk. Unlike the paper's online form,
            this does not wait for a chunk to end, so it adds no latency.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 64,
        hidden: int = 128,
        chunk: int = 100,
        blocks: int = 6,
        causal: bool = False,
        activation: Activation = "sigmoid",
    ) -> None:
        require_positive(size=size, hidden=hidden, blocks=blocks)
        stack = (CausalDprnnBlock(size, hidden, chunk) if causal else DprnnBlock(size, hidden) for _ in range(blocks))
        super().__init__(space, num_sources, size, chunk, stack, activation, causal)
