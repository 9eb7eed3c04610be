"""The inverse short-time Fourier transform."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.interfaces import Decoder, Encoder
from enhkit.layers import State


class StftDecoder(Decoder):
    """Weighted overlap-add, which gives back exactly what the encoder was given."""

    taper: Tensor
    synthesis: Tensor

    def __init__(self, encoder: Encoder) -> None:
        space = encoder.space
        taper, fft = getattr(encoder, "taper", None), getattr(encoder, "fft", None)
        if not space.complex or taper is None or fft is None:
            raise ValueError("the stft decoder needs complex spectra from an encoder with a `taper` and an `fft` size")
        super().__init__(space)
        self.fft: int = fft
        self.causal = space.framing.align == "causal"
        envelope = F.pad(taper**2, (0, -space.window % space.hop)).reshape(-1, space.hop).sum(0)
        if envelope.min() < 1e-4:
            raise ValueError(f"a hop of {space.hop} leaves gaps between these windows; use half the window or less")
        # Dividing by a window's faint tail turns any change to its frame into a click. `reflect` is torch.istft's twin.
        self.floor = 1e-12 if space.framing.align == "reflect" else 0.005
        self.register_buffer("taper", taper.clone(), persistent=False)
        self.register_buffer("synthesis", taper / envelope.repeat(space.framing.overlap)[: space.window], False)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        framing = self.space.framing
        windows = torch.fft.irfft(frames, self.fft)
        if spare := self.fft - framing.window:
            windows = windows[..., spare // 2 : spare // 2 + framing.window]
        if self.causal:
            return framing.join(windows * self.synthesis, lengths, state)
        # Fewer windows overlap at the two ends of these framings, so divide by those that are there.
        envelope = framing.join(self.taper.square().expand_as(windows), lengths)
        return framing.join(windows * self.taper, lengths) / envelope.clamp(min=self.floor)
