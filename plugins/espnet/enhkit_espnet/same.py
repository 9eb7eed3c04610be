"""ESPnet's `same` encoder and decoder: each sample is a frame of one value."""

from torch import Tensor

from enhkit import Decoder, Encoder, FeatureSpace, State
from enhkit.dsp import Framing
from enhkit.layers import zero_padding


def is_waveform(space: FeatureSpace) -> bool:
    return space.size == space.window == 1


class SameEncoder(Encoder):
    """Its frames count as learned, because the separator's own transform is: a loss on them is refused."""

    def __init__(self, rate: int) -> None:
        super().__init__(FeatureSpace(rate, 1, Framing(1, 1, "start"), learned=True))

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return zero_padding(waveform, lengths, -1)[..., None]


class SameDecoder(Decoder):
    def __init__(self, encoder: Encoder) -> None:
        if not is_waveform(encoder.space):
            raise ValueError("the decoder same needs the encoder same")
        super().__init__(encoder.space)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return frames[..., 0]
