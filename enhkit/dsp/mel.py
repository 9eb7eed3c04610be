"""The mel scale of Slaney's Auditory Toolbox: linear up to 1 kHz and logarithmic above. No torch here."""

import math

import numpy as np

#: Where the scale turns from linear to logarithmic.
_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
#: Above the knee, 27 mels span a factor of 6.4 in frequency.
_LOG_STEP = math.log(6.4) / 27


def _to_mel(hz: float) -> float:
    if hz < _KNEE_HZ:
        return hz * _KNEE_MEL / _KNEE_HZ
    return _KNEE_MEL + math.log(hz / _KNEE_HZ) / _LOG_STEP


def _to_hz(mel: np.ndarray) -> np.ndarray:
    linear = mel * _KNEE_HZ / _KNEE_MEL
    logarithmic = _KNEE_HZ * np.exp((mel - _KNEE_MEL) * _LOG_STEP)
    return np.where(mel < _KNEE_MEL, linear, logarithmic)


def mel_weights(rate: int, fft: int, bands: int, low: float = 0.0, high: float | None = None) -> np.ndarray:
    """A mel filterbank of triangles with unit area: the transpose of librosa's default one.

    Args:
        rate: The sample rate, in Hz.
        fft: The size of the FFT.
        bands: The number of mel bands.
        low: The lower edge of the first band, in Hz.
        high: The upper edge of the last band, in Hz; by default, half the rate.

    Returns:
        Weights `(fft // 2 + 1, bands)`, for `spectrum @ weights`.

    Raises:
        ValueError: The edges do not fit the rate, or a band is so narrow that it holds no bin.

    Examples:
        >>> mel_weights(16000, fft=512, bands=40).shape
        (257, 40)
    """
    high = rate / 2 if high is None else high
    if bands < 1 or not 0 <= low < high <= rate / 2:
        raise ValueError(
            f"cannot fit {bands} mel bands from {low:g} to {high:g} Hz: a rate of {rate} Hz holds 0 to {rate / 2:g} Hz"
        )
    edges = _to_hz(np.linspace(_to_mel(low), _to_mel(high), bands + 2))
    left = edges[:-2]
    peak = edges[1:-1]
    right = edges[2:]
    hz = np.fft.rfftfreq(fft, 1 / rate)[:, None]
    rising = (hz - left) / (peak - left)
    falling = (right - hz) / (right - peak)
    triangles = np.minimum(rising, falling).clip(min=0)
    if not triangles.any(0).all():
        raise ValueError(
            f"some of {bands} mel bands fall between the bins of an FFT of {fft}: use fewer, or a longer FFT"
        )
    return (triangles * 2 / (right - left)).astype(np.float32)
