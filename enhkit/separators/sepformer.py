"""SepFormer (Subakan, Ravanelli, Cornell, Bronzi and Zhong, "Attention is all you need in speech separation", 2021)."""

import torch
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace
from enhkit.layers import (
    Activation,
    GlobalNorm,
    SelfAttention,
    State,
    TransformerLayer,
    across,
    require_positive,
    within,
)
from enhkit.separators.dprnn import DualPath

#: The positional encoding's wavelengths run from 2π steps up to this many times as long (Vaswani et al., 2017).
_WAVELENGTH_RANGE = 10000


def sinusoids(x: Tensor) -> Tensor:
    """The positional encoding of Vaswani et al. for `(B, T, size)`, as `(T, size)`."""
    _, steps, size = x.shape
    rates = _WAVELENGTH_RANGE ** (-torch.arange(0, size, 2, device=x.device) / size)
    angles = torch.arange(steps, device=x.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :size]


class TransformerStack(nn.Module):
    """The IntraTransformer or the InterTransformer: positional encoding, `layers` layers and a norm."""

    def __init__(self, size: int, hidden: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            TransformerLayer(SelfAttention(size, heads), size, hidden, dropout) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        x = x + sinusoids(x)
        for layer in self.layers:
            x = layer(x, lengths, state)
        return self.norm(x)


class SepFormerBlock(nn.Module):
    """A Transformer within each chunk and one across chunks, each with a residual connection around it."""

    def __init__(self, size: int, hidden: int, heads: int, intra: int, inter: int, dropout: float) -> None:
        super().__init__()
        self.intra = TransformerStack(size, hidden, heads, intra, dropout)
        self.intra_norm = GlobalNorm(size)
        self.inter = TransformerStack(size, hidden, heads, inter, dropout)
        self.inter_norm = GlobalNorm(size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = x + self.intra_norm(within(self.intra, x), lengths)
        return x + self.inter_norm(across(self.inter, x, lengths, state), lengths)


class SepFormer(DualPath):
    """A dual-path network of Transformers that predicts a mask for each source. The design has no causal form.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate; Ns in the paper.
        size: The width of the features; F in the paper.
        hidden: The inner width of the feed-forward networks; d_ff in the paper.
        heads: The number of attention heads.
        chunk: The frames in a chunk, an even number; C in the paper. Chunks overlap by half.
        blocks: The number of SepFormer blocks; N in the paper.
        intra_layers: The layers of each IntraTransformer, which runs within a chunk; K in the paper.
        inter_layers: The layers of each InterTransformer, which runs across chunks; also K.
        dropout: The dropout probability of each branch.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 256,
        hidden: int = 1024,
        heads: int = 8,
        chunk: int = 250,
        blocks: int = 2,
        intra_layers: int = 8,
        inter_layers: int = 8,
        dropout: float = 0.0,
        activation: Activation = "relu",
    ) -> None:
        require_positive(size=size, hidden=hidden, blocks=blocks, intra_layers=intra_layers, inter_layers=inter_layers)
        stack = (SepFormerBlock(size, hidden, heads, intra_layers, inter_layers, dropout) for _ in range(blocks))
        super().__init__(space, num_sources, size, chunk, stack, activation)
