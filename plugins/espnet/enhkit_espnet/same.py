"""ESPnet's `same` encoder and decoder: each sample is a frame of one value."""

from torch import Tensor

from enhkit import Decoder, Encoder, FeatureSpace, State
from enhkit.dsp import Framing
from enhkit.layers import zero_padding


def is_waveform(space: FeatureSpace) -> bool:
    """Whether the frames are those of the `same` encoder."""
    return space.size == space.window == 1


class SameEncoder(Encoder):
    """The encoder `same`: `(B, [C,] N)` to `(B, [C,] N, 1)`, for a separator that has a transform of its own.

    Its frames count as learned, so a loss on them is refused.

    Args:
        rate: The sample rate, in Hz.
    """

    def __init__(self, rate: int) -> None:
        super().__init__(FeatureSpace(rate, 1, Framing(1, 1, "start"), learned=True))

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return zero_padding(waveform, lengths, -1)[..., None]


class SameDecoder(Decoder):
    """The decoder `same`: `(..., N, 1)` to `(..., N)`.

    Args:
        encoder: The model's encoder, which must be `same`.
    """

    def __init__(self, encoder: Encoder) -> None:
        if not is_waveform(encoder.space):
            raise ValueError("the decoder same needs the encoder same")
        super().__init__(encoder.space)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return frames[..., 0]
