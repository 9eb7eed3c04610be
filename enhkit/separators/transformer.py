"""Masks from a Transformer (Vaswani et al., 2017), as in Chen et al., "Continuous speech separation with Conformer"."""

from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator
from enhkit.layers import Activation, Bottleneck, RelativeAttention, State, TransformerLayer, require_positive


class Transformer(MaskSeparator):
    """`layers` of width `size`, with feed-forward networks of width `hidden`.

    In the causal form each layer attends to the last `window` frames.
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
        self.layers = nn.ModuleList(
            TransformerLayer(RelativeAttention(size, heads, window if causal else None), size, hidden, dropout)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(size)
        self.head = self.mask_head(size, activation)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        for layer in self.layers:
            x = layer(x, lengths, state)
        return self.head(self.norm(x))
