"""What the Transformer, the Conformer and SepFormer share. Sequences are `(B, T, size)`."""

from torch import Tensor, nn

from enhkit.layers.attention import SelfAttention
from enhkit.layers.fast import Pointwise
from enhkit.layers.state import State


def feed_forward(size: int, hidden: int, activation: nn.Module, dropout: float) -> nn.Sequential:
    """Build a Transformer's position-wise feed-forward network, with a layer norm in front.

    Args:
        size: The width of the input and the output.
        hidden: The width of the inner layer.
        activation: The inner layer's activation, such as `nn.ReLU()`.
        dropout: The dropout probability of the output.

    Returns:
        A module from `(B, T, size)` to the same shape, without the residual connection.
    """
    return nn.Sequential(
        nn.LayerNorm(size), Pointwise(size, hidden), activation, Pointwise(hidden, size), nn.Dropout(dropout)
    )


class TransformerLayer(nn.Module):
    """A pre-norm Transformer layer: attention, then a feed-forward network, each with a residual connection.

    Args:
        attention: A `SelfAttention` or `RelativeAttention` of width `size`. The layer streams if it has a window.
        size: The width of the input and the output.
        hidden: The inner width of the feed-forward network.
        dropout: The dropout probability of both branches.
    """

    def __init__(self, attention: SelfAttention, size: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.attention = attention
        self.dropout = nn.Dropout(dropout)
        self.feed_forward = feed_forward(size, hidden, nn.ReLU(), dropout)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Apply attention and the feed-forward network.

        Args:
            x: Features, `(B, T, size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Features of the same shape.
        """
        x = x + self.dropout(self.attention(self.norm(x), lengths, state))
        return x + self.feed_forward(x)
