"""Running a model at a rate other than its own, without losing the high band, which lies above the model's."""

from copy import copy

import numpy as np

from enhkit.inference.filters import RoundTrip
from enhkit.inference.lanes import Rows
from enhkit.inference.stage import Queue, Stage
from enhkit.inference.steady_noise import SteadyNoise
from enhkit.inference.top_band import TopBand
from enhkit.traits import Traits

HIGH_BAND_HOP_SECONDS = 0.008
#: The hop may be off by this share to keep step with the model's, as a graph needs: 392 at 44.1 kHz, and not 353.
HOP_TOLERANCE = 0.125
MIN_HOP = 8  # In samples. Shorter frames have too few bins to tell a whine from speech.
HIGH_BAND_START = 0.75  # Of the model's band: the round trip loses nothing below.
#: The most samples that go back to the input's rate at a time: the filters need many times their memory.
MAX_PIECE = 1 << 15


class Resampled:
    """`estimate = back(model(there(x))) + gain * (high - noise)`, where `high = x - back(there(x))`.

    `high` is whatever the round trip loses: the band above the model's, and the filters' transition band with it.
    `gain` is what the model did to the top of its own band. `noise` is the steady part of `high`. It is taken out only
    for a model with one source, and only while the model is cleaning its own band, so a model that changes nothing
    gives back the input exactly.

    Args:
        inner: The stage that runs at the model's rate.
        trip: The filters between the two rates.
        rate: The input's rate.
        kept: For each channel of the estimates, the row of the input that it stands for.
        traits: The model's traits.
    """

    def __init__(self, inner: Stage, trip: RoundTrip, rate: int, kept: Rows, traits: Traits) -> None:
        self._inner = inner
        self._trip = trip
        self._rate = rate
        self._kept = kept
        self._downsamples = trip.ratio < 1
        self._noise_hop = high_band_hop(traits, trip, rate)
        lower_rate = min(rate, float(rate * trip.ratio))
        self._top_band = TopBand(lower_rate, detects_cleaning=self._noise_hop > 0)
        self._back_unchanged = copy(trip.back)
        self._steady_noise: SteadyNoise | None = None
        self._inputs = Queue()
        self._mixtures = Queue()  # At the lower rate, where the gain is measured: the two have its band in common.
        self._high = Queue()
        self._noise = Queue()
        self._awaiting_noise = Queue()  # Results, each with the gain for its noise.

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._inputs.put(block[self._kept])
        if last:
            block = np.pad(block, ((0, 0), (0, int(self._trip.latency) + 1)))
        resampled = self._trip.there.push(block)
        mixture = resampled[self._kept]
        unchanged = self._back_unchanged.push(mixture)
        self._mixtures.put(mixture if self._downsamples else unchanged)
        inputs = self._inputs.take(unchanged.shape[-1])
        size = inputs.shape[-1]
        high = inputs - unchanged[:, :size]
        self._high.put(high)
        if self._noise_hop:
            if last:
                high = np.concatenate([high, self._after_end(unchanged[:, size:])], 1)
            self._find_noise(high)
        self._inner.put(resampled, last)

    def take(self) -> np.ndarray:
        estimates = self._inner.take()
        if estimates.shape[-1] <= MAX_PIECE:
            return self._restore(estimates)
        pieces = np.split(estimates, range(MAX_PIECE, estimates.shape[-1], MAX_PIECE), -1)
        return np.concatenate([self._restore(piece) for piece in pieces], -1)

    def _restore(self, estimates: np.ndarray) -> np.ndarray:
        """The next estimates at the input's rate, with their high band."""
        num_sources = len(estimates)
        low = self._trip.back.push(estimates)
        measured = estimates if self._downsamples else low
        mixture = self._mixtures.take(measured.shape[-1])
        gains = self._top_band.push(np.concatenate([mixture[None], measured]))
        if self._downsamples:
            gains = self._trip.back.hold(gains, low.shape[-1])
        high = self._high.take(low.shape[-1])
        size = high.shape[-1]
        result = low[..., :size] + gains[:num_sources, :, :size] * high
        if not self._noise_hop:
            return result
        noise_gain = gains[1:, :, :size]
        self._awaiting_noise.put(np.concatenate([result, noise_gain]))
        return self._without_noise()

    def _after_end(self, ringing: np.ndarray) -> np.ndarray:
        """The high band after the recording's end, for the last frames. The round trip begins with `ringing`."""
        silence = np.zeros((len(ringing), 2 * self._noise_hop), np.float32)
        return -np.concatenate([ringing, self._back_unchanged.push(silence)], 1)

    def _find_noise(self, high: np.ndarray) -> None:
        """Look for noise in the newest samples of the high band."""
        if self._steady_noise is None:
            lowest_hz = high_band_start(self._trip, self._rate)
            self._steady_noise = SteadyNoise(self._rate, self._noise_hop, lowest_hz, len(high))
        self._noise.put(self._steady_noise.push(high))

    def _without_noise(self) -> np.ndarray:
        """Subtract the noise found so far from the results that wait for it."""
        size = min(self._noise.size, self._awaiting_noise.size)
        waiting = self._awaiting_noise.take(size)
        result = waiting[:1]
        gain = waiting[1:]
        return result - gain * self._noise.take(size)


def high_band_start(trip: RoundTrip, rate: int) -> float:
    """The frequency in Hz from which steady noise is looked for."""
    return HIGH_BAND_START * float(rate * trip.ratio) / 2


def high_band_hop(traits: Traits, trip: RoundTrip, rate: int) -> int:
    """Half the frame in which the high band is cleaned, or 0 if it is not. It fits in the model's own latency."""
    if trip.ratio > 1 or traits.num_sources > 1:
        return 0
    hop = round(HIGH_BAND_HOP_SECONDS * rate)
    whole = trip.whole_samples(traits.hop)
    slack = int(HOP_TOLERANCE * hop)
    divisors = [size for size in range(hop - slack, hop + slack + 1) if whole % size == 0]
    hop = min(divisors, key=lambda size: abs(size - hop), default=hop)
    if traits.causal:
        hop = min(hop, int((traits.delay + traits.hop) / trip.ratio) // 2)
    return hop if hop >= MIN_HOP else 0
