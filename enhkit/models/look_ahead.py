"""The model's side of a separator's look-ahead: its output at frame t is about frame t - `count`.

A whole signal gets `count` frames of silence at its end, and the output loses its first `count` frames.
A stream needs neither: its output is simply that much later.
"""

from dataclasses import dataclass, replace

import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import scale
from enhkit.interfaces import Decoder, Encoder, Separation
from enhkit.layers import State, delay, zero_padding


@dataclass(frozen=True)
class LookAhead:
    """A look-ahead of `count` frames. With 0, each method does no more than its plain counterpart."""

    count: int

    def extend(self, frame_lengths: Tensor | None) -> Tensor | None:
        """The lengths of what `encode` gives."""
        return None if frame_lengths is None else frame_lengths + self.count

    def encode(self, encoder: Encoder, waveform: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """`(B, ..., N)` to the frames that the separator gets, `(B, ..., T, F)`, with zeros as their padding."""
        framing = encoder.space.framing
        count = self.count if state is None else 0
        if count and encoder.causal:  # Encode the silence, as at the end of a stream: its frames need not be zeros.
            waveform = F.pad(zero_padding(waveform, lengths, -1), (0, count * framing.hop))
            lengths = None if lengths is None else lengths + count * framing.hop
            count = 0
        frames = zero_padding(encoder(waveform, lengths, state), framing.frame_lengths(lengths), -2)
        return F.pad(frames, (0, 0, 0, count)) if count else frames

    def align(self, separation: Separation) -> Separation:
        """Give the output for a whole signal the timing of the mixture."""
        if not self.count:
            return separation
        extras = dict(separation.extras)
        for name, extra in separation.extras.items():
            if extra.ndim >= 4:  # It has an axis of frames.
                extras[name] = extra[..., self.count :, :]
        estimates = separation.estimates[..., self.count :, :]
        return replace(separation, estimates=estimates, extras=extras)

    def decode(self, decoder: Decoder, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Decode aligned frames, or a stream's late ones; `lengths` counts frames.

        A causal decoder may have a memory, so in both cases it first sees `count` frames of zeros.
        """
        if not self.count or not decoder.causal:
            return decoder(frames, lengths, state)
        if state is None:
            waveforms = decoder(F.pad(frames, (0, 0, self.count, 0)), self.extend(lengths), None)
            return waveforms[..., self.count * decoder.space.hop :]
        real = frames.real if frames.is_complex() else frames
        ones = real.new_ones(frames.shape[0], *[1] * (frames.ndim - 3), frames.shape[-2], 1)
        started = delay(ones, self.count, state, -2)  # 0 for the stream's first `count` frames, and 1 after them.
        return decoder(scale(frames, started), lengths, state)
