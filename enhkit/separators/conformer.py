"""Masks from a Conformer (Gulati et al., 2020), as in Chen et al., "Continuous speech separation with Conformer"."""

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator
from enhkit.layers import (
    Activation,
    Bottleneck,
    Pointwise,
    RelativeAttention,
    State,
    TimeConv,
    feed_forward,
    require_positive,
)


class ConvModule(nn.Module):
    """Norm, pointwise convolution, GLU, depthwise convolution, norm, Swish, pointwise convolution.

    The second norm is a layer norm, since the paper's batch norm would let items and padding affect each other.
    """

    def __init__(self, size: int, kernel: int, causal: bool) -> None:
        super().__init__()
        self.first_norm = nn.LayerNorm(size)
        self.expand = Pointwise(size, 2 * size)
        self.depthwise = TimeConv(size, size, kernel, groups=size, causal=causal)
        self.second_norm = nn.LayerNorm(size)
        self.project = Pointwise(size, size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first_norm(x)
        x = F.glu(self.expand(x))
        x = self.depthwise(x, lengths, state)
        x = F.silu(self.second_norm(x))
        return self.project(x)


class ConformerLayer(nn.Module):
    """Half a feed-forward step, self-attention, convolution, another half step, and a norm."""

    def __init__(self, size: int, hidden: int, heads: int, kernel: int, dropout: float, window: int | None) -> None:
        super().__init__()
        self.first_half = feed_forward(size, hidden, nn.SiLU(), dropout)
        self.attention_norm = nn.LayerNorm(size)
        self.attention = RelativeAttention(size, heads, window)
        self.conv = ConvModule(size, kernel, causal=window is not None)
        self.second_half = feed_forward(size, hidden, nn.SiLU(), dropout)
        self.norm = nn.LayerNorm(size)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = x + self.first_half(x) / 2
        x = x + self.dropout(self.attention(self.attention_norm(x), lengths, state))
        x = x + self.dropout(self.conv(x, lengths, state))
        return self.norm(x + self.second_half(x) / 2)


class Conformer(MaskSeparator):
    """A stack of Conformer layers that predicts a mask for each source. Positions are rotary.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate.
        size: The width of the layers; the paper's attention dimension.
        hidden: The inner width of the feed-forward networks.
        heads: The number of attention heads.
        layers: The number of Conformer layers.
        kernel: The frames that a depthwise convolution covers.
        dropout: The dropout probability of each branch.
        causal: Stream, with causal convolutions and attention over a window.
        window: How many frames a causal attention layer sees, the present one included.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 256,
        hidden: int = 1024,
        heads: int = 4,
        layers: int = 16,
        kernel: int = 33,
        dropout: float = 0.0,
        causal: bool = False,
        window: int = 100,
        activation: Activation = "sigmoid",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, hidden=hidden, layers=layers, kernel=kernel)
        self.causal = causal
        self.bottleneck = Bottleneck(space.size, size, causal)
        attention_window = window if causal else None
        self.layers = nn.ModuleList(
            ConformerLayer(size, hidden, heads, kernel, dropout, attention_window) for _ in range(layers)
        )
        self.head = self.mask_head(size, activation)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        for layer in self.layers:
            x = layer(x, lengths, state)
        return self.head(x)
