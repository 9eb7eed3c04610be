"""A learned synthesis filterbank."""

from torch import Tensor, nn

from enhkit.interfaces import Decoder, Encoder
from enhkit.layers import State


class ConvDecoder(Decoder):
    """A weighted sum of learned windows for each frame, then overlap-add: a transposed convolution.

    Args:
        encoder: The model's encoder, whose frames must be real.
    """

    def __init__(self, encoder: Encoder) -> None:
        if encoder.space.complex:
            raise ValueError("the conv decoder needs real frames, and this encoder's are complex; use the stft decoder")
        super().__init__(encoder.space)
        self.causal = self.space.framing.align == "causal"
        self.filters = nn.Linear(self.space.size, self.space.window, bias=False)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Map frames `(B, ..., T, F)` to a waveform `(B, ..., N)`."""
        return self.space.framing.join(self.filters(frames), lengths, state)
