"""Phase from magnitudes (Griffin and Lim, 1984), with the momentum of Perraudin, Balazs and Søndergaard (2013)."""

import math

import torch
from torch import Tensor

from enhkit import Decoder, Encoder, Part, State
from enhkit.layers import zero_padding
from enhkit_tts.spectra import LinearEncoder, deemphasise, from_scale


class GriffinLim(Decoder):
    """The vocoder `griffin-lim`, the post-net's default. The same frames always give the same waveform.

    It is not differentiable, so a waveform loss cannot train through it.

    Args:
        encoder: The encoder of linear frames, which the post-net passes on.
        iterations: How many times the phase is estimated again.
        momentum: From 0, the original algorithm, to below 1. More converges in fewer iterations.
    """

    differentiable = False

    def __init__(self, encoder: Encoder, iterations: int = 50, momentum: float = 0.99) -> None:
        if not isinstance(encoder, LinearEncoder):
            raise ValueError("griffin-lim takes linear magnitudes: name it as the vocoder of the postnet decoder")
        if encoder.envelope:
            raise ValueError("griffin-lim would whisper frames without harmonics: use the vocoder source-filter")
        if iterations < 0 or not 0 <= momentum < 1:
            raise ValueError("iterations must be at least 0, and momentum from 0 to below 1")
        super().__init__(encoder.space)
        self.iterations = iterations
        self.momentum = momentum
        self.preemphasis = encoder.preemphasis
        self.stft = encoder.stft
        self.inverse: Decoder = Part("stft").build("decoder", encoder=encoder.stft)

    @torch.no_grad()
    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        magnitudes = from_scale(frames.float())
        # The longest signal that has this many frames.
        num_samples = frames.shape[-2] * self.space.hop - 1
        sample_lengths = None if lengths is None else lengths * self.space.hop - 1
        angles = torch.rand(frames.shape[-2:], generator=torch.Generator().manual_seed(0)) * 2 * math.pi
        spectra = torch.polar(magnitudes, angles.to(frames.device))
        previous = torch.zeros_like(spectra)
        for _ in range(self.iterations):
            waveform = self.inverse(spectra, lengths)[..., :num_samples]
            consistent = self.stft(waveform, sample_lengths)
            accelerated = consistent + self.momentum * (consistent - previous)
            spectra = magnitudes * accelerated.sgn()
            previous = consistent
        waveform = zero_padding(self.inverse(spectra, lengths)[..., :num_samples], sample_lengths, -1)
        return zero_padding(deemphasise(waveform, self.preemphasis), sample_lengths, -1)
