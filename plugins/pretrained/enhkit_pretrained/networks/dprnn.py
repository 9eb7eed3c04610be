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
    """Chunks of `chunk` frames lie `hop` apart. `bidirectional` is about the RNNs from chunk to chunk."""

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
        chunks = self.blocks(self.chunking.split(self.bottleneck(frames), trail=self.chunk))
        masks = self.head(self.output(chunks, self.chunking, frames.shape[1]))
        return activate(masks, self.activation, softmax_axis=-1)  # Here Asteroid's is over filters, not sources.
