"""Criteria on compressed or logarithmic spectra, which give quiet parts more weight, as hearing does."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from enhkit.dsp import magnitude, power
from enhkit.encoders.stft import StftEncoder
from enhkit.interfaces import Criterion
from enhkit.layers import masked_mean
from enhkit.losses.distances import Pointwise

#: Added to powers and magnitudes, to keep roots, logarithms and their gradients finite at zero.
_POWER_FLOOR = 1e-10
_MAGNITUDE_FLOOR = 1e-5
_CONVERGENCE_FLOOR = 1e-12
#: Spectral convergence divides by the reference's power. For a silent one, it takes this share of that of all sources,
_SILENT_SHARE = 1e-3
#: plus this.
_SILENT_POWER = 1e-6


class Compressed(Pointwise):
    """The squared error of power-law compressed spectra `(B, S, [C,] T, F)` (Braun and Tashev, 2021).

    Args:
        exponent: The power that magnitudes are raised to; c in the paper.
        phase_weight: The share of the complex error, from 0 to 1. The rest goes to the error of the magnitudes.
        removal_weight: How many times the magnitudes' error counts where the estimate is too weak. Above 1, the
            model removes less speech and leaves more noise.
    """

    domain = "frames"

    def __init__(self, exponent: float = 0.3, phase_weight: float = 0.3, removal_weight: float = 1.0) -> None:
        super().__init__()
        self.exponent = exponent
        self.phase_weight = phase_weight
        self.removal_weight = removal_weight

    def _compress(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The compressed magnitude, and the compressed spectrum with its phase."""
        floored = power(x) + _POWER_FLOOR
        compressed = floored ** (self.exponent / 2)
        return compressed, x * (compressed * floored.rsqrt())

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        """Compute the weighted sum of the two errors in each bin.

        Args:
            estimates: Spectra, `(B, S, [C,] T, F)`.
            references: References of the same shape.

        Returns:
            Real errors of the same shape.
        """
        estimate_magnitude, estimate_spectrum = self._compress(estimates)
        reference_magnitude, reference_spectrum = self._compress(references)
        # The slope scales negative differences, and is squared with them.
        difference = nn.functional.leaky_relu(estimate_magnitude - reference_magnitude, self.removal_weight**0.5)
        magnitude_error = difference * difference
        complex_error = power(estimate_spectrum - reference_spectrum)
        return torch.lerp(magnitude_error, complex_error, self.phase_weight)


class MultiResolutionStft(Criterion):
    """Spectral convergence plus the L1 error of log magnitudes, at several resolutions (Yamamoto, Song and Kim, 2020).

    Args:
        windows: The lengths of the Hann windows, in samples. Each hop is a quarter of its window.
    """

    domain = "waveform"

    def __init__(self, windows: Sequence[int] = (256, 512, 1024)) -> None:
        super().__init__()
        # The rate has no effect on an STFT's values, so 1 stands for any.
        self.encoders = nn.ModuleList(StftEncoder(1, size, size // 4, shape="hann", align="center") for size in windows)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compute the loss of each estimate, as the mean over the resolutions.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        losses = []
        for encoder in self.encoders:
            assert isinstance(encoder, StftEncoder)
            frame_lengths = encoder.space.framing.frame_lengths(lengths)
            estimate = magnitude(encoder(estimates, lengths)) + _MAGNITUDE_FLOOR
            reference = magnitude(encoder(references, lengths)) + _MAGNITUDE_FLOOR
            per_bin = torch.stack([(estimate - reference) ** 2, reference**2, (estimate / reference).log().abs()], 1)
            error_power, reference_power, log_error = masked_mean(per_bin, frame_lengths, (-2, -1), -2).unbind(1)
            floor = _SILENT_SHARE * reference_power.sum(1, keepdim=True) + _SILENT_POWER
            convergence = (error_power / torch.maximum(reference_power, floor) + _CONVERGENCE_FLOOR).sqrt()
            losses.append(convergence + log_error)
        return torch.stack(losses).mean(0)
