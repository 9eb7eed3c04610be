"""Spectra without their harmonics, by the two smoothing steps of CheapTrick (Morise, 2015)."""

import math

import torch
from torch import Tensor

#: CheapTrick's q1: how much of the formants' sharpness, which the smoothing costs, is given back.
RECOVERY = -0.15
_SILENCE = 1e-14


def spectral_envelope(magnitudes: Tensor, pitch: Tensor, rate: int) -> Tensor:
    """Smooth `(B, T, F)` magnitudes over the distance between harmonics, which `pitch`, `(B, T)`, gives in Hz."""
    num_bins = magnitudes.shape[-1]
    fft_size = 2 * (num_bins - 1)
    cycles_per_sample = pitch[..., None] / rate
    # Nothing is known below the first harmonic, and a lower voice will need a level there.
    bins = torch.arange(num_bins, device=magnitudes.device)
    first_harmonic = (cycles_per_sample * fft_size).long()
    source_bins = bins.maximum(first_harmonic).clamp(max=num_bins - 1)
    power = magnitudes.gather(-1, source_bins).square()

    periods = bins * cycles_per_sample  # Each lag, in periods of the pitch.
    boxcar = torch.sinc(periods)
    smooth = _lifter(power, boxcar).abs()
    recovery = 1 - 2 * RECOVERY + 2 * RECOVERY * torch.cos(2 * math.pi * periods)
    log_power = _lifter((smooth + _SILENCE).log(), boxcar * recovery)
    return (log_power / 2).exp()


def _lifter(spectrum: Tensor, weights: Tensor) -> Tensor:
    """Convolve a real, even spectrum along frequency, by `weights` on the first half of its transform."""
    lags = torch.fft.irfft(spectrum)
    return torch.fft.hfft(lags[..., : weights.shape[-1]] * weights)[..., : spectrum.shape[-1]]
