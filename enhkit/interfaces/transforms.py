"""Encoders and decoders, and the feature space between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from enhkit.dsp.framing import Framing
from enhkit.layers.state import State


@dataclass(frozen=True)
class FeatureSpace:
    """What an encoder's frames are. Parts are matched by this, never by their classes."""

    rate: int
    size: int
    framing: Framing
    complex: bool = False
    learned: bool = False

    @property
    def hop(self) -> int:
        return self.framing.hop

    @property
    def window(self) -> int:
        return self.framing.window

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop


class Encoder(nn.Module, ABC):
    """Waveform to frames. The constructor is given the model's `rate`."""

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.space = space

    @property
    def causal(self) -> bool:
        """Whether a frame depends on no sample after its window, so that the encoder streams."""
        return self.space.framing.align == "causal"

    @abstractmethod
    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """`(B, ..., N)` to `(B, ..., T, F)`; `lengths` counts samples."""


class Decoder(nn.Module, ABC):
    """Frames to waveform. The constructor is given the `encoder`; keep its `space`, not the module."""

    causal: bool = False
    #: False when gradients do not pass, as with Griffin-Lim: a waveform loss is then refused.
    differentiable: bool = True

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.space = space

    @abstractmethod
    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """`(B, ..., T, F)` to `(B, ..., N)` as `Framing.join` lays it out; `lengths` counts frames."""

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor | None:
        """The scalar loss of a decoder that learns by a target of its own, or `None`.

        `frames`, `(B, S, T, F)`, are the estimates in the order of `references`, `(B, S, N)`; `lengths` counts samples.
        """
        return None
