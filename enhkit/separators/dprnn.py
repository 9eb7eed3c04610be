"""Dual-path RNN (Luo, Chen and Yoshioka, "Dual-path RNN: efficient long sequence modeling", 2020)."""

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace
from enhkit.layers import RNN, Activation, GlobalNorm, RunningNorm, State, with_history
from enhkit.separators.blocks import ProjectedRnn, require_positive
from enhkit.separators.dual_path import DualPath
from enhkit.separators.fast import Pointwise
from enhkit.separators.grid import across, within


class DprnnBlock(nn.Module):
    """The intra-chunk and the inter-chunk step, each an RNN, a linear layer, a norm and a residual connection."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.intra, self.intra_norm = ProjectedRnn(size, hidden, causal=False), GlobalNorm(size)
        self.inter, self.inter_norm = ProjectedRnn(size, hidden, causal=False), GlobalNorm(size)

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
        count, hidden = (steps + self.dilation - 1) // self.dilation, self.gru.out_size
        chunks = F.pad(x, (0, 0, 0, count * self.dilation - steps)).reshape(batch, count, self.dilation, size)
        start = None
        if state is not None:
            start = State([state.read((batch, self.dilation, hidden), x).reshape(1, -1, hidden)])
        outputs = across(self.gru, chunks, None, start).flatten(1, 2).narrow(1, 0, steps)
        if state is not None:
            with_history(outputs, self.dilation, state)
        return outputs


class CausalDprnnBlock(nn.Module):
    """The same two steps with no look-ahead: an LSTM from frame to frame, and a GRU from chunk to chunk."""

    def __init__(self, size: int, hidden: int, chunk: int) -> None:
        super().__init__()
        self.intra, self.intra_norm = ProjectedRnn(size, hidden, causal=True), RunningNorm(size)
        self.inter, self.inter_norm = DilatedGru(size, hidden, chunk // 2), RunningNorm(size)
        self.inter_linear = Pointwise(hidden, size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = x + self.intra_norm(self.intra(x, lengths, state), lengths, state)
        return x + self.inter_norm(self.inter_linear(self.inter(x, state)), lengths, state)


class Dprnn(DualPath):
    """In the paper's letters, `size` is N, `hidden` H, `chunk` K and `blocks` B.

    The paper's online form waits for each chunk to end. This causal form adds no latency: see `CausalDprnnBlock`.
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
