"""The mel scale of Slaney's Auditory Toolbox: linear up to 1 kHz and logarithmic above."""

import math

import torch
from torch import Tensor

_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def _to_mel(hz: float) -> float:
    return hz * _KNEE_MEL / _KNEE_HZ if hz < _KNEE_HZ else _KNEE_MEL + math.log(hz / _KNEE_HZ) / _LOG_STEP


def _to_hz(mel: Tensor) -> Tensor:
    return torch.where(mel < _KNEE_MEL, mel * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * ((mel - _KNEE_MEL) * _LOG_STEP).exp())


def mel_filterbank(rate: int, fft: int, bands: int, low: float = 0.0, high: float | None = None) -> Tensor:
    """Triangles of unit area from `low` to `high` Hz, `(fft // 2 + 1, bands)`, for `spectrum @ filterbank`.

    It is the transpose of librosa's default filterbank.
    """
    high = rate / 2 if high is None else high
    if bands < 1 or not 0 <= low < high <= rate / 2:
        raise ValueError(
            f"cannot fit {bands} mel bands from {low:g} to {high:g} Hz: a rate of {rate} Hz holds 0 to {rate / 2:g} Hz"
        )
    edges = _to_hz(torch.linspace(_to_mel(low), _to_mel(high), bands + 2, dtype=torch.float64))
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    hz = torch.fft.rfftfreq(fft, 1 / rate, dtype=torch.float64)[:, None]
    triangles = torch.minimum((hz - left) / (peak - left), (right - hz) / (right - peak)).clamp(min=0)
    if not triangles.any(0).all():
        raise ValueError(
            f"some of {bands} mel bands fall between the bins of an FFT of {fft}: use fewer, or a longer FFT"
        )
    return (triangles * 2 / (right - left)).float()
