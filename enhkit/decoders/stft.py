"""The inverse short-time Fourier transform."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.interfaces import Decoder, Encoder
from enhkit.layers import State

#: Where the overlapped squared windows add up to less than this, they leave a gap that cannot be inverted.
_MIN_ENVELOPE = 1e-4
#: At the ends of a signal, dividing by a window's faint tail would turn any change to its frame into a click.
_EDGE_FLOOR = 0.005
#: With `align: reflect` the result must equal that of `torch.istft`, so the floor only prevents a division by zero.
_REFLECT_EDGE_FLOOR = 1e-12


class StftDecoder(Decoder):
    """The inverse STFT, by weighted overlap-add. Unchanged frames give back the waveform that was encoded.

    Args:
        encoder: The model's encoder. It must give complex spectra, and have a window `taper` and an `fft` size.
    """

    taper: Tensor
    synthesis: Tensor

    def __init__(self, encoder: Encoder) -> None:
        space = encoder.space
        taper = getattr(encoder, "taper", None)
        fft = getattr(encoder, "fft", None)
        if not space.complex or taper is None or fft is None:
            raise ValueError("the stft decoder needs complex spectra from an encoder with a `taper` and an `fft` size")
        super().__init__(space)
        self.fft: int = fft
        self.causal = space.framing.align == "causal"
        squares = F.pad(taper**2, (0, -space.window % space.hop))
        envelope = squares.reshape(-1, space.hop).sum(0)  # The overlapped squared windows, over one hop.
        if envelope.min() < _MIN_ENVELOPE:
            raise ValueError(f"a hop of {space.hop} leaves gaps between these windows; use half the window or less")
        self.floor = _REFLECT_EDGE_FLOOR if space.framing.align == "reflect" else _EDGE_FLOOR
        synthesis = taper / envelope.repeat(space.framing.overlap)[: space.window]
        self.register_buffer("taper", taper.clone(), persistent=False)
        self.register_buffer("synthesis", synthesis, persistent=False)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Map complex spectra `(B, ..., T, F)` to a waveform `(B, ..., N)`."""
        framing = self.space.framing
        windows = torch.fft.irfft(frames, self.fft)
        if spare := self.fft - framing.window:
            windows = windows[..., spare // 2 : spare // 2 + framing.window]
        if self.causal:
            return framing.join(windows * self.synthesis, lengths, state)
        # Fewer windows overlap at the two ends of these framings, so divide by those that are there.
        envelope = framing.join(self.taper.square().expand_as(windows), lengths)
        return framing.join(windows * self.taper, lengths) / envelope.clamp(min=self.floor)
