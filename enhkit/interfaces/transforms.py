"""Encoders and decoders, and the feature space between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from enhkit.dsp.framing import Framing
from enhkit.layers.state import State


@dataclass(frozen=True)
class FeatureSpace:
    """Describes an encoder's frames. The separator and the decoder are built to fit it.

    Args:
        rate: The sample rate, in Hz.
        size: The features in a frame, F.
        framing: The window, the hop and the position of the first frame.
        complex: Whether the frames are complex, as an STFT's are.
        learned: Whether the encoder is trained. A loss cannot be computed on such frames.

    Examples:
        >>> from enhkit.dsp import Framing
        >>> FeatureSpace(16000, size=257, framing=Framing(512, 256), complex=True).frame_rate
        62.5
    """

    rate: int
    size: int
    framing: Framing
    complex: bool = False
    learned: bool = False

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return self.framing.hop

    @property
    def window(self) -> int:
        """The samples that a frame covers."""
        return self.framing.window

    @property
    def frame_rate(self) -> float:
        """Frames per second."""
        return self.rate / self.hop


class Encoder(nn.Module, ABC):
    """The base class of transforms from a waveform to frames.

    The model gives a subclass's constructor its `rate`, in Hz. The other arguments are its keys in a config.

    Args:
        space: Describes the frames that it gives.
    """

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.space = space

    @property
    def causal(self) -> bool:
        """Whether a frame depends on no sample after its window, so that the encoder streams."""
        return self.space.framing.align == "causal"

    @abstractmethod
    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Transform a waveform into frames. `self.space.framing.split` cuts it into windows.

        Args:
            waveform: The samples, `(B, ..., N)`. In a stream, N is a whole number of hops.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The frames, `(B, ..., T, F)`.
        """


class Decoder(nn.Module, ABC):
    """The base class of transforms from frames back to a waveform.

    The model gives a subclass's constructor the `encoder`. Keep its `space`, not the module, whose weights would then
    be stored twice. The other arguments are its keys in a config.

    Args:
        space: Describes the frames that it takes.

    Attributes:
        causal: It needs no later frames, and so streams.
        differentiable: False if gradients do not pass, as with Griffin-Lim. A loss on the waveform is then refused.
    """

    causal: bool = False
    differentiable: bool = True

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.space = space

    @abstractmethod
    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Transform frames into a waveform. `self.space.framing.join` does the overlap-add.

        Args:
            frames: The frames, `(B, ..., T, F)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The samples, `(B, ..., N)`, with the timing of `Framing.join`. The model cuts them to the mixture's length.
        """

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor | None:
        """Override this if the decoder has a training loss of its own. It is added to the model's.

        Args:
            frames: The estimates, `(B, S, T, F)`, in the order of the references.
            references: The references' waveforms, `(B, S, N)`.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            A scalar, or `None` for no loss.
        """
        return None
