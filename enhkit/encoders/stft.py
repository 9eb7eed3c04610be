"""The short-time Fourier transform."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import Align, Framing, WindowName, make_window
from enhkit.encoders.offset import OffsetRemover
from enhkit.interfaces import Encoder, FeatureSpace
from enhkit.layers import State


class StftEncoder(Encoder):
    """The short-time Fourier transform.

    Args:
        rate: The sample rate, in Hz.
        window: The length of a window, in samples.
        hop: The samples from one window to the next.
        fft: The size of the FFT; by default, `window`. A longer one pads each window with zeros on both sides.
        shape: The window function; see `enhkit.dsp.make_window`.
        align: Where the first window lies; see `enhkit.dsp.Framing`. Only `causal` streams.
        remove_offset: Take out a DC offset that is large beside the sound. It adds no latency.

    Examples:
        >>> import torch
        >>> frames = StftEncoder(16000, window=512, hop=256)(torch.zeros(1, 16000))
        >>> frames.shape, frames.dtype
        (torch.Size([1, 64, 257]), torch.complex64)
    """

    taper: Tensor

    def __init__(
        self,
        rate: int,
        window: int = 512,
        hop: int = 256,
        fft: int | None = None,
        shape: WindowName = "sqrt_hann",
        align: Align = "causal",
        remove_offset: bool = False,
    ) -> None:
        self.fft = window if fft is None else fft
        if self.fft < window:
            raise ValueError(f"fft ({fft}) must be at least the window ({window})")
        super().__init__(FeatureSpace(rate, self.fft // 2 + 1, Framing(window, hop, align), complex=True))
        self.register_buffer("taper", make_window(shape, window), persistent=False)
        self.offset_remover = OffsetRemover(self.space.frame_rate) if remove_offset else None

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Compute the spectra.

        Args:
            waveform: The samples, `(B, ..., N)`. In a stream, N is a whole number of hops.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Complex spectra, `(B, ..., T, fft // 2 + 1)`.
        """
        windows = self.space.framing.split(waveform, lengths, state)
        if self.offset_remover is not None:
            windows = self.offset_remover(windows, state)
        windows = windows * self.taper
        if spare := self.fft - self.space.window:
            windows = F.pad(windows, (spare // 2, spare - spare // 2))
        return torch.fft.rfft(windows)
