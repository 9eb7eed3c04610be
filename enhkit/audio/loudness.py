"""Integrated loudness and true peak, after ITU-R BS.1770-4."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

BLOCK_SECONDS = 0.4
STEPS_PER_BLOCK = 4  # Gating blocks overlap by 75%.
OFFSET_DB = -0.691  # Cancels the K-weighting's gain at 997 Hz.
ABSOLUTE_GATE_LUFS = -70.0
RELATIVE_GATE_LU = -10.0

SURROUND_WEIGHT = 1.41
#: By FFmpeg's names for channels. As in FFmpeg's `ebur128`, all that are beside or behind the listener are surrounds.
_WEIGHTS = {"LFE": 0.0, "LFE2": 0.0} | dict.fromkeys(
    ["BL", "BC", "BR", "SL", "SR", "SDL", "SDR", "TBL", "TBC", "TBR"], SURROUND_WEIGHT
)
#: What a file that names no layout is taken to hold: 5.0, 5.1 or 7.1.
_USUAL_LAYOUTS = {
    5: ["FL", "FR", "FC", "BL", "BR"],
    6: ["FL", "FR", "FC", "LFE", "BL", "BR"],
    8: ["FL", "FR", "FC", "LFE", "BL", "BR", "SL", "SR"],
}

#: The standard gives its two filters for 48 kHz only. These are the analogue filters that have those coefficients.
SHELF_HZ = 1681.974450955533
SHELF_Q = 0.7071752369554196
SHELF_GAIN_DB = 3.999843853973347
HIGH_PASS_HZ = 38.13547087602444
HIGH_PASS_Q = 0.5003270373238773
#: By then the weighting's impulse response has fallen by over 150 dB.
RINGING_SECONDS = 0.1

OVERSAMPLING = 4
#: How many samples on each side a true peak depends on: the reach of the interpolating filter.
PEAK_CONTEXT = 10
KAISER_BETA = 5.0


def k_weighting(rate: int) -> np.ndarray:
    """The standard's frequency weighting at `rate`, as second-order sections `(sections, 6)`."""
    _, denominator = _bilinear([1, 0, 0], HIGH_PASS_HZ, HIGH_PASS_Q, rate)
    high_pass = [1, -2, 1, *denominator]
    if rate <= 2 * SHELF_HZ:
        return np.array([high_pass])
    gain = 10 ** (SHELF_GAIN_DB / 20)
    numerator, denominator = _bilinear([gain, math.sqrt(gain) / SHELF_Q, 1], SHELF_HZ, SHELF_Q, rate)
    return np.array([[*numerator, *denominator], high_pass])


def _bilinear(numerator: Sequence[float], hertz: float, quality: float, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The digital form of `numerator(s) / (s² + s / quality + 1)`, with `s = j` at `hertz`."""
    warp = 1 / math.tan(math.pi * hertz / rate)
    # With s = warp (z - 1) / (z + 1): s², s and 1, each times (z + 1)².
    powers = np.array([[1, -2, 1], [1, 0, -1], [1, 2, 1]]) * np.array([[warp**2], [warp], [1]])
    denominator = np.array([1, 1 / quality, 1]) @ powers
    return np.array(numerator) @ powers / denominator[0], denominator / denominator[0]


def _weighting_response(rate: int, size: int) -> np.ndarray:
    """The K-weighting at the bins of a real Fourier transform of `size` samples."""
    numerators, denominators = np.split(k_weighting(rate), 2, axis=1)
    return np.prod(np.fft.rfft(numerators, size) / np.fft.rfft(denominators, size), axis=0)


def _fast_fft_size(least: int) -> int:
    """The smallest size from `least` on that is 1, 3 or 5 times a power of two."""
    return min(odd * 2 ** math.ceil(math.log2(least / odd)) for odd in (1, 3, 5))


def channel_weights(channels: int, layout: Sequence[str] | None = None) -> np.ndarray:
    """How much each channel's power counts. `layout` names the channels as FFmpeg does: FL, FR, FC, LFE and so on."""
    names = layout or _USUAL_LAYOUTS.get(channels)
    return np.ones(channels) if names is None else np.array([_WEIGHTS.get(name, 1.0) for name in names])


class LoudnessMeter:
    """Measures a recording that arrives in blocks. It keeps one number for each tenth of a second.

    Args:
        rate: The sample rate in Hz.
        weights: From `channel_weights`.

    Examples:
        >>> meter = LoudnessMeter(48000, channel_weights(1))
        >>> meter.push(np.sin(2 * np.pi * 997 * np.arange(48000) / 48000)[:, None])
        >>> round(meter.integrated(), 1)
        -3.0
    """

    def __init__(self, rate: int, weights: np.ndarray) -> None:
        self._weights = weights
        self._response = lru_cache(maxsize=1)(partial(_weighting_response, rate))  # Most blocks have one size.
        self._ringing = np.zeros((len(weights), round(RINGING_SECONDS * rate)))  # What earlier blocks add to the next.
        self._step = round(rate * BLOCK_SECONDS / STEPS_PER_BLOCK)
        self._step_powers: list[float] = []
        self._rest = np.zeros(0)  # The powers of the samples after the last whole step.

    def push(self, block: np.ndarray) -> None:
        """Take the next `(samples, channels)`."""
        if not len(block):
            return
        powers = np.concatenate([self._rest, self._weights @ np.square(self._weigh(block))])
        whole = len(powers) - len(powers) % self._step
        self._step_powers += powers[:whole].reshape(-1, self._step).mean(1).tolist()
        self._rest = powers[whole:]

    def integrated(self, gain_db: float = 0.0) -> float:
        """The gated loudness in LUFS that the recording would have after `gain_db`; minus infinity for silence.

        The standard has no value for less than one gating block. Such a recording is measured as one short block.
        """
        powers = self._block_powers() * 10 ** ((gain_db + OFFSET_DB) / 10)
        powers = powers[powers > 10 ** (ABSOLUTE_GATE_LUFS / 10)]
        if not len(powers):
            return -math.inf
        powers = powers[powers > powers.mean() * 10 ** (RELATIVE_GATE_LU / 10)]
        return 10 * math.log10(powers.mean())

    def _weigh(self, block: np.ndarray) -> np.ndarray:
        """The K-weighted block, `(channels, samples)`, by overlap-add: `enhkit-runtime` has no recursive filter."""
        reach = self._ringing.shape[1]
        size = _fast_fft_size(len(block) + reach)
        spectra = np.fft.rfft(block.T.astype(np.float64, "C"), size)
        weighted = np.fft.irfft(spectra * self._response(size), size)
        weighted[:, :reach] += self._ringing
        self._ringing = weighted[:, len(block) : len(block) + reach]
        return weighted[:, : len(block)]

    def _block_powers(self) -> np.ndarray:
        if len(self._step_powers) >= STEPS_PER_BLOCK:
            return np.convolve(self._step_powers, np.ones(STEPS_PER_BLOCK) / STEPS_PER_BLOCK, "valid")
        energy = sum(self._step_powers) * self._step + self._rest.sum()
        num_samples = len(self._step_powers) * self._step + len(self._rest)
        return np.array([energy / max(num_samples, 1)])


def true_peaks(samples: np.ndarray) -> np.ndarray:
    """`(samples, channels)` to `(samples,)`: the highest magnitude of any channel between a sample and the next."""
    peaks = np.zeros(len(samples), samples.dtype)
    times = np.linspace(-PEAK_CONTEXT, PEAK_CONTEXT, 2 * PEAK_CONTEXT * OVERSAMPLING + 1)
    kernel = np.sinc(times) * np.kaiser(len(times), KAISER_BETA)
    kernel = (kernel * OVERSAMPLING / kernel.sum()).astype(samples.dtype)
    for channel in samples.T:
        for phase in range(OVERSAMPLING):
            between = np.convolve(channel, kernel[phase::OVERSAMPLING])[PEAK_CONTEXT : PEAK_CONTEXT + len(channel)]
            np.maximum(peaks, np.abs(between), out=peaks)
    return peaks
