"""A learned filterbank (Luo and Mesgarani, "Conv-TasNet", 2019)."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp import Align, Framing
from enhkit.interfaces import Encoder, FeatureSpace
from enhkit.layers import State


class ConvEncoder(Encoder):
    """`size` filters of `window` samples, applied every `hop`: a strided convolution."""

    def __init__(
        self,
        rate: int,
        size: int = 256,
        window: int = 32,
        hop: int = 16,
        activation: Literal["relu", "linear"] = "relu",
        align: Align = "causal",
    ) -> None:
        super().__init__(FeatureSpace(rate, size, Framing(window, hop, align), learned=True))
        self.filters = nn.Linear(window, size, bias=False)
        self.activation = nn.ReLU() if activation == "relu" else nn.Identity()

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return self.activation(self.filters(self.space.framing.split(waveform, lengths, state)))
