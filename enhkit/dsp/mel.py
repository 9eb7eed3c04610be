"""The mel scale of Slaney's Auditory Toolbox: linear up to 1 kHz and logarithmic above. No torch here."""

import math

import numpy as np

_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def _to_mel(hz: float) -> float:
    return hz * _KNEE_MEL / _KNEE_HZ if hz < _KNEE_HZ else _KNEE_MEL + math.log(hz / _KNEE_HZ) / _LOG_STEP


def _to_hz(mel: np.ndarray) -> np.ndarray:
    return np.where(mel < _KNEE_MEL, mel * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * np.exp((mel - _KNEE_MEL) * _LOG_STEP))


def mel_weights(rate: int, fft: int, bands: int, low: float = 0.0, high: float | None = None) -> np.ndarray:
    """Triangles of unit area from `low` to `high` Hz, `(fft // 2 + 1, bands)`, for `spectrum @ weights`.

    It is the transpose of librosa's default filterbank.
    """
    high = rate / 2 if high is None else high
    if bands < 1 or not 0 <= low < high <= rate / 2:
        raise ValueError(
            f"cannot fit {bands} mel bands from {low:g} to {high:g} Hz: a rate of {rate} Hz holds 0 to {rate / 2:g} Hz"
        )
    edges = _to_hz(np.linspace(_to_mel(low), _to_mel(high), bands + 2))
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    hz = np.fft.rfftfreq(fft, 1 / rate)[:, None]
    triangles = np.minimum((hz - left) / (peak - left), (right - hz) / (right - peak)).clip(min=0)
    if not triangles.any(0).all():
        raise ValueError(
            f"some of {bands} mel bands fall between the bins of an FFT of {fft}: use fewer, or a longer FFT"
        )
    return (triangles * 2 / (right - left)).astype(np.float32)
