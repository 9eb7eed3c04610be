"""Restoring the peaks that clipping has cut. It runs at the recording's own rate, the only one at which they are flat.

In each frame, the clipped samples get the values that are likeliest for a Gaussian signal with the frame's spectrum,
which is then measured again. That is the iteration of Janssen, Veldhuis and Vries (1986), with a smoothed periodogram
in place of their autoregressive model.
"""

import math

import numpy as np

from enhkit.inference.chunker import Chunker
from enhkit.inference.stage import Stage

HOP_SECONDS = 0.016  # Frames are two hops long.
MAX_HOP = 384  # In samples. The cost of a frame grows with the cube of its length.
#: The clipping level is found anew for each stretch of about this length.
CHUNK_SECONDS = 2
#: How far below the peak, as a share of it, a clipped sample may lie. It allows for dither.
FLAT_TOLERANCE = 1e-3
#: A peak is clipped if this many times as many samples lie at it as at the next value below. A sine has 2.4 times.
PILE_RATIO = 4
ITERATIONS = 4
#: The width, in hops, of the Gaussian window on the autocorrelation, which smooths the periodogram.
LAG_HOPS = 0.4
SPECTRUM_FLOOR = 1e-6  # Of the mean power.
#: A frame with more clipped samples is left as it is: too little of it is known.
MAX_CLIPPED_SHARE = 0.6


class Declipped:
    """A stage that repairs the first `channels` rows, the mixture, before `inner` gets them."""

    def __init__(self, inner: Stage, rate: int, channels: int) -> None:
        self._inner = inner
        self._channels = channels
        self._hop = min(math.ceil(HOP_SECONDS * rate), MAX_HOP)
        chunk_hops = math.ceil(CHUNK_SECONDS * rate / self._hop)
        self._chunker = Chunker(chunk_hops * self._hop, before=self._hop, after=self._hop)
        self.take = inner.take

    def put(self, block: np.ndarray, last: bool = False) -> None:
        pieces = [block[:, :0]]
        for chunk in self._chunker.push(block, last):
            samples = chunk.samples.copy()
            for channel in samples[: self._channels]:
                declip(channel, self._hop)
            pieces.append(samples[:, chunk.own])
        self._inner.put(np.concatenate(pieces, -1), last)


def declip(samples: np.ndarray, hop: int) -> None:
    """Raise the clipped ones among `(n,)` samples, in place. No other sample changes."""
    signs = _flat_top(samples).astype(np.int8) - _flat_top(-samples)
    if not signs.any():
        return
    size = 2 * hop
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size)
    lags = np.fft.fftfreq(2 * size) * 2 * size
    lag_window = np.exp(-0.5 * (lags / (LAG_HOPS * hop)) ** 2)
    padded = np.pad(samples, (hop, size))
    signs = np.pad(signs, (hop, size))
    added = np.zeros(len(padded))
    for start in range(0, len(samples) + hop, hop):
        span = slice(start, start + size)
        if 0 < np.count_nonzero(signs[span]) <= MAX_CLIPPED_SHARE * size:
            added[span] += window * _missing_peaks(window * padded[span], signs[span], lag_window)
    samples += added[hop:-size]


def _flat_top(samples: np.ndarray) -> np.ndarray:
    """Which samples are clipped at the positive peak."""
    top = samples > (1 - FLAT_TOLERANCE) * samples.max(initial=0)
    count = np.count_nonzero(top)
    if count < PILE_RATIO:
        return np.zeros_like(top)
    below = samples[~top]
    # Measured from the next value that occurs, so that the steps of a coarse format are not taken for clipping.
    next_count = np.count_nonzero(below >= (1 - FLAT_TOLERANCE) * below.max(initial=0))
    return top if count >= PILE_RATIO * next_count else np.zeros_like(top)


def _missing_peaks(frame: np.ndarray, signs: np.ndarray, lag_window: np.ndarray) -> np.ndarray:
    """What to add to a windowed frame, whose `signs` are 1 or -1 where it is clipped and 0 elsewhere."""
    clipped = np.flatnonzero(signs)
    distances = np.abs(clipped[:, None] - clipped)
    fft_size = len(lag_window)
    spectrum = np.fft.rfft(frame, fft_size)
    missing = np.zeros_like(frame)
    for _ in range(ITERATIONS):
        periodogram = np.abs(np.fft.rfft(frame + missing, fft_size)) ** 2
        autocorrelation = np.fft.irfft(periodogram)
        power = np.fft.rfft(autocorrelation * lag_window).real
        weights = 1 / (np.abs(power) + SPECTRUM_FLOOR * power.mean())
        # Least squares: the sum of |spectrum of frame + missing|² * weights has no gradient at the clipped samples.
        gradient = np.fft.irfft(weights * spectrum)[clipped]
        solution = np.linalg.solve(np.fft.irfft(weights)[distances], -gradient)
        points_outward = solution * signs[clipped] > 0  # The true sample cannot lie inside the clipping level.
        missing[clipped] = np.where(points_outward, solution, 0)
    return missing
