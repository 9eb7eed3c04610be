"""The dual-path RNN (Luo et al., 2020), in Asteroid's form."""

from typing import Literal

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace
from enhkit.layers import RNN, Bottleneck, GlobalNorm, Pointwise, across, require_positive, within
from enhkit_pretrained.networks.common import Chunking, GatedOutput, MaskActivation, WholeItemMasks, activate

Cell = Literal["lstm", "gru"]


class Path(nn.Module):
    """An RNN and a projection, `(N, L, size)` to the same shape.

    With `gated`, the product of two RNNs and the input itself are projected (Nachmani et al., 2020).
    """

    def __init__(
        self, size: int, hidden: int, layers: int, cell: Cell, bidirectional: bool, gated: bool, dropout: float
    ) -> None:
        super().__init__()
        self.rnn = RNN(size, hidden, layers, cell, bidirectional, dropout)
        self.gate = RNN(size, hidden, layers, cell, bidirectional, dropout) if gated else None
        self.linear = Pointwise(self.rnn.out_size + (size if gated else 0), size)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            return self.linear(self.rnn(x))
        return self.linear(torch.cat([self.rnn(x) * self.gate(x), x], -1))


class Block(nn.Module):
    """A residual RNN within each chunk, and then one across the chunks."""

    def __init__(self, size: int, intra: Path, inter: Path) -> None:
        super().__init__()
        self.intra = intra
        self.intra_norm = GlobalNorm(size)
        self.inter = inter
        self.inter_norm = GlobalNorm(size)

    def forward(self, chunks: Tensor) -> Tensor:
        chunks = chunks + self.intra_norm(within(self.intra, chunks))
        return chunks + self.inter_norm(across(self.inter, chunks, None, None))


class AsteroidDprnn(WholeItemMasks):
    """The separator `asteroid-dprnn`: the dual-path RNN as Asteroid's `DPRNNTasNet` computes it.

    Args:
        space: The encoder's frames, which must be real.
        num_sources: How many sources to estimate.
        size: The channels between the blocks (Asteroid's `bn_chan`).
        hidden: The units of each RNN, in each direction (`hid_size`).
        chunk: The frames in a chunk (`chunk_size`; K in the paper).
        hop: The frames from one chunk to the next (`hop_size`; P).
        blocks: The number of dual-path blocks (`n_repeats`; B).
        layers: The layers of each RNN.
        cell: `lstm` or `gru`.
        bidirectional: Whether the RNNs across chunks run both ways. Those within chunks always do.
        gated: Whether each RNN is multiplied by a second one (`use_mulcat`).
        dropout: The dropout rate between an RNN's layers.
        activation: The masks' activation.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 128,
        hidden: int = 128,
        chunk: int = 100,
        hop: int = 50,
        blocks: int = 6,
        layers: int = 1,
        cell: Cell = "lstm",
        bidirectional: bool = True,
        gated: bool = False,
        dropout: float = 0.0,
        activation: MaskActivation = "sigmoid",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, hidden=hidden, chunk=chunk, blocks=blocks, layers=layers)
        self.chunk = chunk
        self.chunking = Chunking(chunk, hop, lead=chunk)
        self.activation = activation
        self.bottleneck = Bottleneck(space.size, size, causal=False)

        def path(both_ways: bool) -> Path:
            return Path(size, hidden, layers, cell, both_ways, gated, dropout)

        self.blocks = nn.Sequential(*(Block(size, path(True), path(bidirectional)) for _ in range(blocks)))
        self.output = GatedOutput(size, size, num_sources)
        self.head = nn.Linear(size, space.size, bias=False)

    def unpadded_masks(self, frames: Tensor) -> Tensor:
        chunks = self.chunking.split(self.bottleneck(frames), trail=self.chunk)
        chunks = self.blocks(chunks)
        masks = self.head(self.output(chunks, self.chunking, frames.shape[1]))
        return activate(masks, self.activation, softmax_axis=-1)  # Here Asteroid's is over filters, not sources.
