"""The dual-path Transformer network (Chen et al., 2020), in Asteroid's form."""

import math
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace
from enhkit.layers import RNN, GlobalNorm, Pointwise, across, require_positive, within
from enhkit_pretrained.networks.common import Chunking, GatedOutput, MaskActivation, WholeItemMasks, activate

InnerActivation = Literal["relu", "gelu", "leaky_relu", "tanh", "sigmoid"]


class ImprovedTransformer(nn.Module):
    """Attention, then a feed-forward network whose first layer is an LSTM. `(N, L, size)` to the same shape."""

    def __init__(
        self, size: int, heads: int, hidden: int, activation: InnerActivation, bidirectional: bool, dropout: float
    ) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(size, heads, dropout, batch_first=True)
        self.attention_norm = GlobalNorm(size)
        self.rnn = RNN(size, hidden, bidirectional=bidirectional)
        self.activation = getattr(F, activation)
        self.linear = Pointwise(self.rnn.out_size, size)
        self.rnn_norm = GlobalNorm(size)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        attended, _ = self.attention(x, x, x, need_weights=False)
        x = self.attention_norm(x + self.dropout(attended))
        hidden = self.activation(self.rnn(x))
        update = self.linear(self.dropout(hidden))
        return self.rnn_norm(x + self.dropout(update))


class AsteroidDptnet(WholeItemMasks):
    """The separator `asteroid-dptnet`: the dual-path Transformer as Asteroid's `DPTNet` computes it.

    Args:
        space: The encoder's frames, which must be real. The network is as wide, rounded up to a multiple of `heads`.
        num_sources: How many sources to estimate.
        heads: The number of attention heads (Asteroid's `n_heads`; h in the paper).
        hidden: The units of each layer's LSTM, in each direction (`ff_hid`).
        chunk: The frames in a chunk (`chunk_size`; K).
        hop: The frames from one chunk to the next (`hop_size`).
        blocks: The number of pairs of layers, within and across chunks (`n_repeats`; B).
        bidirectional: Whether the LSTMs across chunks run both ways. Those within chunks always do.
        dropout: The dropout rate in each layer.
        inner_activation: The activation after each LSTM (`ff_activation`).
        activation: The masks' activation.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        heads: int = 4,
        hidden: int = 256,
        chunk: int = 100,
        hop: int = 50,
        blocks: int = 6,
        bidirectional: bool = True,
        dropout: float = 0.0,
        inner_activation: InnerActivation = "relu",
        activation: MaskActivation = "relu",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(heads=heads, hidden=hidden, chunk=chunk, blocks=blocks)
        size = math.ceil(space.size / heads) * heads
        self.chunk = chunk
        self.chunking = Chunking(chunk, hop, lead=chunk)
        self.activation = activation
        self.widen = nn.Identity() if size == space.size else nn.Linear(space.size, size)
        self.norm = GlobalNorm(size)

        def layers(both_ways: bool) -> nn.ModuleList:
            return nn.ModuleList(
                ImprovedTransformer(size, heads, hidden, inner_activation, both_ways, dropout) for _ in range(blocks)
            )

        self.intra = layers(True)
        self.inter = layers(bidirectional)
        self.output = GatedOutput(size, space.size, num_sources, gain=hop / chunk)

    def unpadded_masks(self, frames: Tensor) -> Tensor:
        chunks = self.chunking.split(self.norm(self.widen(frames)), trail=self.chunk)
        for intra, inter in zip(self.intra, self.inter, strict=True):
            chunks = within(intra, chunks)
            chunks = across(inter, chunks, None, None)
        masks = self.output(chunks, self.chunking, frames.shape[1])
        return activate(masks, self.activation)
