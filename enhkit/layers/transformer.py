"""What the Transformer, the Conformer and SepFormer share. Sequences are `(B, T, size)`."""

from torch import Tensor, nn

from enhkit.layers.attention import SelfAttention
from enhkit.layers.fast import Pointwise
from enhkit.layers.state import State


def feed_forward(size: int, hidden: int, activation: nn.Module, dropout: float) -> nn.Sequential:
    """The position-wise network, from `size` through `hidden` and back, with its norm in front."""
    return nn.Sequential(
        nn.LayerNorm(size), Pointwise(size, hidden), activation, Pointwise(hidden, size), nn.Dropout(dropout)
    )


class TransformerLayer(nn.Module):
    """`attention` and a feed-forward network of width `hidden`, each after a norm and with a residual connection."""

    def __init__(self, attention: SelfAttention, size: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.attention = attention
        self.dropout = nn.Dropout(dropout)
        self.feed_forward = feed_forward(size, hidden, nn.ReLU(), dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        x = x + self.dropout(self.attention(self.norm(x), lengths, state))
        return x + self.feed_forward(x)
