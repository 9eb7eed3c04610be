"""The short-time Fourier transform."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import Align, Framing, WindowName, make_window
from enhkit.encoders.offset import OffsetRemover
from enhkit.interfaces import Encoder, FeatureSpace
from enhkit.layers import State


class StftEncoder(Encoder):
    """Complex spectra of `window` samples every `hop`. A longer `fft` pads each window with zeros on both sides.

    With `remove_offset`, a DC offset that is large beside the sound is taken out, at no cost in latency.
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
        windows = self.space.framing.split(waveform, lengths, state)
        if self.offset_remover is not None:
            windows = self.offset_remover(windows, state)
        windows = windows * self.taper
        if spare := self.fft - self.space.window:
            windows = F.pad(windows, (spare // 2, spare - spare // 2))
        return torch.fft.rfft(windows)
