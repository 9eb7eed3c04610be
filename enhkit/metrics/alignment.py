"""Finding the constant delay of an estimate, by whitened cross-correlation (Knapp and Carter, 1976)."""

from itertools import pairwise

import numpy as np
import scipy.fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from enhkit.audio import resample
from enhkit.metrics.waveforms import correlate, frame_powers

MAX_DELAY_SECONDS = 1
#: Correlations reach this far each way. The lags beyond the longest delay are faded out.
REACH_SECONDS = 2 * MAX_DELAY_SECONDS

#: Whitening evens out the spectrum at this resolution, and lifts no band that is weaker than the floor's share.
WHITENING_HZ = 10
WHITENING_FLOOR = 1e-5

#: A peak is clear if it is this many times the RMS of the lags around it.
LEAST_PROMINENCE = 6.0
NEIGHBOURHOOD_SECONDS = 0.05
#: Lags this close belong to one peak.
PEAK_SECONDS = 0.001
#: A sound that repeats gives a row of peaks. Those that reach this share of the highest are equals.
EQUAL_SHARE = 0.7
#: A later peak is an echo, not a delay, if there is a peak of this share of it at no delay.
DIRECT_SHARE = 0.3

#: The delay is checked in this many stretches of the reference, of equal energy.
NUM_STRETCHES = 4
FRAME_SECONDS = 0.02


def find_delay(estimate: np.ndarray, reference: np.ndarray, rate: int, fine_rate: int) -> int:
    """How late `estimate` is, or how early if negative; 0 unless the delay is clear and constant.

    Args:
        estimate: A waveform, `(samples,)`.
        reference: Another, of any length.
        rate: Their sample rate in Hz.
        fine_rate: The rate whose samples the result counts: `rate`, or the higher one that the estimate first had.
    """
    correlation = _whitened_correlation(estimate, reference, rate)
    peak = _find_peak(np.abs(resample(correlation, rate, fine_rate)), fine_rate)
    delay = peak - REACH_SECONDS * fine_rate
    if delay and _is_constant(estimate, reference, rate, round(peak * rate / fine_rate)):
        return delay
    return 0


def _whitened_correlation(estimate: np.ndarray, reference: np.ndarray, rate: int, start: int = 0) -> np.ndarray:
    """All frequencies get the same weight, so that a voice's pitch leaves one sharp peak and not a row of them.

    `reference` may be a stretch that begins at `start`. No delay lies at `REACH_SECONDS`.
    """
    lags = range(-REACH_SECONDS * rate, REACH_SECONDS * rate)
    fade = np.minimum(1, 2 * np.hanning(len(lags)))  # Flat over the middle half.
    spectrum = scipy.fft.rfft(fade * correlate(estimate, reference, lags, start))
    envelope = uniform_filter1d(np.abs(spectrum), WHITENING_HZ * len(lags) // rate)
    floor = WHITENING_FLOOR * envelope.max() + np.finfo(float).tiny
    return scipy.fft.irfft(spectrum / (envelope + floor), len(lags))


def _find_peak(heights: np.ndarray, rate: int) -> int:
    """The index of the highest peak, or of the equal one with the least delay."""
    zero = REACH_SECONDS * rate
    width = round(PEAK_SECONDS * rate)
    is_peak = heights == maximum_filter1d(heights, 2 * round(NEIGHBOURHOOD_SECONDS * rate))
    candidates = np.flatnonzero(is_peak & (heights >= EQUAL_SHARE * heights.max()))
    peak = int(candidates[np.abs(candidates - zero).argmin()])
    is_echo = abs(peak - zero) > width and heights[zero] >= DIRECT_SHARE * heights[peak]
    return zero if is_echo or abs(peak - zero) > MAX_DELAY_SECONDS * rate else peak


def _is_constant(estimate: np.ndarray, reference: np.ndarray, rate: int, peak: int) -> bool:
    """Whether the peak is clear in half of the stretches at least, and none has a clear one elsewhere instead."""
    frame = round(FRAME_SECONDS * rate)
    energy_so_far = np.cumsum(np.r_[0, frame_powers(reference, frame)])
    bounds = frame * np.searchsorted(energy_so_far, np.linspace(0, energy_so_far[-1], NUM_STRETCHES + 1))
    num_agreeing = 0
    for start, stop in pairwise(bounds.tolist()):
        heights = np.abs(_whitened_correlation(estimate, reference[start:stop], rate, start))
        highest = int(heights.argmax())
        if heights[peak] >= EQUAL_SHARE * heights[highest]:
            if _is_clear(heights, peak, rate):
                num_agreeing += 1
        elif _is_clear(heights, highest, rate) and heights[peak] < DIRECT_SHARE * heights[highest]:
            return False
    return 2 * num_agreeing >= NUM_STRETCHES


def _is_clear(heights: np.ndarray, peak: int, rate: int) -> bool:
    width = round(NEIGHBOURHOOD_SECONDS * rate)
    around = heights[max(0, peak - width) : peak + width]
    return bool(heights[peak] > LEAST_PROMINENCE * np.sqrt(np.mean(around**2)))
