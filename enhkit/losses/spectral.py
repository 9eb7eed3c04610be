"""Criteria that weigh a spectrum's quiet parts more as hearing does."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from enhkit.dsp import magnitude, power
from enhkit.encoders.stft import StftEncoder
from enhkit.interfaces import Criterion
from enhkit.layers import masked_mean
from enhkit.losses.distances import Pointwise


class Compressed(Pointwise):
    """Squared error of spectra whose magnitudes are raised to `exponent` (Braun and Tashev, 2021).

    `phase_weight` is the share of the complex error; the rest goes to the error of the magnitudes alone,
    which counts `removal_weight` times where the estimate is too weak.
    """

    domain = "frames"

    def __init__(self, exponent: float = 0.3, phase_weight: float = 0.3, removal_weight: float = 1.0) -> None:
        super().__init__()
        self.exponent, self.phase_weight, self.removal_weight = exponent, phase_weight, removal_weight

    def _compress(self, x: Tensor) -> tuple[Tensor, Tensor]:
        floored = power(x) + 1e-10
        compressed = floored ** (self.exponent / 2)
        return compressed, x * (compressed * floored.rsqrt())

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        (size, value), (true_size, true_value) = self._compress(estimates), self._compress(references)
        gap = nn.functional.leaky_relu(size - true_size, self.removal_weight**0.5)
        return torch.lerp(gap * gap, power(value - true_value), self.phase_weight)


class MultiResolutionStft(Criterion):
    """Spectral convergence plus L1 of log magnitudes, averaged over `windows` (Yamamoto, Song and Kim, 2020)."""

    domain = "waveform"

    def __init__(self, windows: Sequence[int] = (256, 512, 1024)) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(StftEncoder(1, size, size // 4, shape="hann", align="center") for size in windows)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        losses = []
        for encoder in self.encoders:
            assert isinstance(encoder, StftEncoder)
            frames = encoder.space.framing.frame_lengths(lengths)
            estimate, reference = (magnitude(encoder(x, lengths)) + 1e-5 for x in (estimates, references))
            errors = torch.stack([(estimate - reference) ** 2, reference**2, (estimate / reference).log().abs()], 1)
            squared, energy, logs = masked_mean(errors, frames, (-2, -1), -2).unbind(1)
            floor = 1e-3 * energy.sum(1, keepdim=True) + 1e-6  # Keeps the ratio in scale for a silent reference.
            losses.append((squared / torch.maximum(energy, floor) + 1e-12).sqrt() + logs)
        return torch.stack(losses).mean(0)
