"""Masks from a Transformer (Vaswani et al., 2017), as in Chen et al., "Continuous speech separation with Conformer"."""

from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator
from enhkit.layers import Activation, Bottleneck, RelativeAttention, State, TransformerLayer, require_positive


class Transformer(MaskSeparator):
    """A stack of Transformer layers that predicts a mask for each source. Positions are rotary.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate.
        size: The width of the layers; d_model in Vaswani et al.
        hidden: The inner width of the feed-forward networks; d_ff.
        heads: The number of attention heads; h.
        layers: The number of Transformer layers; N.
        dropout: The dropout probability of each branch.
        causal: Stream, with attention over a window.
        window: How many frames a causal attention layer sees, the present one included.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 256,
        hidden: int = 2048,
        heads: int = 4,
        layers: int = 16,
        dropout: float = 0.0,
        causal: bool = False,
        window: int = 100,
        activation: Activation = "sigmoid",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, hidden=hidden, layers=layers)
        self.causal = causal
        self.bottleneck = Bottleneck(space.size, size, causal)
        self.layers = nn.ModuleList()
        for _ in range(layers):
            attention = RelativeAttention(size, heads, window if causal else None)
            self.layers.append(TransformerLayer(attention, size, hidden, dropout))
        self.norm = nn.LayerNorm(size)
        self.head = self.mask_head(size, activation)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        for layer in self.layers:
            x = layer(x, lengths, state)
        return self.head(self.norm(x))
