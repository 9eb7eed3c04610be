"""A learned filterbank (Luo and Mesgarani, "Conv-TasNet", 2019)."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp import Align, Framing
from enhkit.interfaces import Encoder, FeatureSpace
from enhkit.layers import State


class ConvEncoder(Encoder):
    """A learned filterbank: a strided convolution without a bias.

    Args:
        rate: The sample rate, in Hz.
        size: The number of filters, N in the paper.
        window: The length of a filter in samples, L in the paper.
        hop: The stride, in samples.
        activation: `relu` keeps the frames non-negative.
        align: Where the first window lies; see `enhkit.dsp.Framing`. Only `causal` streams.
    """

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
        """Map a waveform `(B, ..., N)` to real frames `(B, ..., T, size)`."""
        windows = self.space.framing.split(waveform, lengths, state)
        return self.activation(self.filters(windows))
