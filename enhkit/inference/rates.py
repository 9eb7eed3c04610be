"""Running a model at a rate other than its own, without losing the band that it cannot hear."""

from copy import copy

import numpy as np

from enhkit.inference.filters import Fir, RoundTrip
from enhkit.inference.lanes import Rows
from enhkit.inference.stage import Queue, Stage
from enhkit.inference.steady_noise import SteadyNoise
from enhkit.traits import Traits

GAIN_SECONDS = 0.008
#: sin⁸ of half the frequency, so the top third of the band decides; and all the rest 50 dB down, for when it is empty.
TOP_BAND = np.array([1, -8, 28, -56, 70, -56, 28, -8, 1]) / 256 + 0.003 * (np.arange(9) == 4)
#: A model whose top band's gain has moved by this much listens to its input, unlike a fixed filter.
GAIN_MOVEMENT = 0.02
UNTOUCHED = 1e-13  # A change with less than this share of the energy is none.
HIGH_BAND_HOP_SECONDS = 0.008
#: The hop may be off by this share to keep step with the model's, as a graph needs: 392 at 44.1 kHz, and not 353.
HOP_TOLERANCE = 0.125
MIN_HOP = 8  # In samples. Shorter frames have too few bins to tell a whine from speech.
HIGH_BAND_START = 0.75  # Of the model's band: the round trip loses nothing below.
#: The most samples that go back to the input's rate at a time: the filters need many times their memory.
PIECE = 1 << 15
SILENCE = 1e-30


def gain_window(rate: float) -> np.ndarray:
    """The weights of the samples whose energy sets the gain."""
    return np.hanning(round(GAIN_SECONDS * rate) + 2)[1:-1]


class TopBand:
    """What a model has just done to the top of its band, measured from its input and output."""

    def __init__(self, rate: float, watches_change: bool) -> None:
        self._band = Fir(TOP_BAND)
        self._mean = Fir(gain_window(rate))
        self._watches_change = watches_change
        self._unsettled = round(GAIN_SECONDS * rate)  # Samples for which the filters still see the recording's edge.
        self._first_gain: np.ndarray | None = None
        self._moved: np.ndarray | None = None
        self._all_moved = False

    def push(self, signals: np.ndarray) -> np.ndarray:
        """The mixture, then each estimate, `(1 + S, C, n)`, to gains from 0 to 1, `(S, C, n)`.

        With `watches_change`, one more row is the gain where the model is cleaning, and 0 where it is not.
        """
        band = self._band.push(signals)
        if self._watches_change:
            band = np.concatenate([band, band[1:] - band[:1]])
        energy = self._mean.push(np.square(band))
        energy += SILENCE
        gains = np.sqrt(np.minimum(energy[1:], energy[0]) / energy[0])
        if self._watches_change:
            cleaning = gains[1] > UNTOUCHED**0.5
            if not self._all_moved:
                cleaning &= self._has_moved(gains[0], energy[0] > 2 * SILENCE)
            gains[1] = gains[0] * cleaning
        return gains

    def _has_moved(self, gain: np.ndarray, sounding: np.ndarray) -> np.ndarray:
        """Whether, by each sample of `(C, n)`, the gain has left the value that it began with."""
        if self._first_gain is None or self._moved is None:
            self._first_gain = np.full((len(gain), 1), np.nan, np.float32)
            self._moved = np.zeros((len(gain), 1), bool)
        if not gain.size:
            return self._moved
        sounding[:, : self._unsettled] = False
        self._unsettled = max(self._unsettled - gain.shape[1], 0)
        if np.count_nonzero(unknown := np.isnan(self._first_gain)):
            first = np.take_along_axis(np.where(sounding, gain, np.nan), sounding.argmax(1)[:, None], 1)
            self._first_gain = np.where(unknown, first, self._first_gain)
        moves = sounding & (np.abs(gain - self._first_gain) > GAIN_MOVEMENT)
        if not np.count_nonzero(moves):
            return self._moved
        moved = self._moved | np.logical_or.accumulate(moves, 1)
        self._moved = moved[:, -1:]
        self._all_moved = bool(self._moved.all())
        return moved


class Resampled:
    """`estimate = back(model(there(x))) + gain * (high - noise)`, where `high = x - back(there(x))`.

    `high` is whatever the round trip loses: the band above the model's, and the filters' transition band with it.
    `noise` is its steady part. That is taken out only for a model with one source, and only while the model is cleaning
    its own band, so a model that changes nothing gives back the input exactly.
    """

    def __init__(self, inner: Stage, trip: RoundTrip, rate: int, kept: Rows, traits: Traits) -> None:
        self._inner = inner
        self._trip = trip
        self._rate = rate
        self._kept = kept
        self._downsamples = trip.ratio < 1
        self._hop = high_band_hop(traits, trip, rate)
        self._top = TopBand(min(rate, float(rate * trip.ratio)), watches_change=self._hop > 0)
        self._back_unchanged = copy(trip.back)
        self._steady: SteadyNoise | None = None
        self._inputs = Queue()
        self._mixtures = Queue()  # At the lower rate, where the gain is measured: the two have its band in common.
        self._high = Queue()
        self._noise = Queue()
        self._done = Queue()

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._inputs.put(block[self._kept])
        if last:
            block = np.pad(block, ((0, 0), (0, int(self._trip.latency) + 1)))
        heard = self._trip.there.push(block)
        unchanged = self._back_unchanged.push(heard[self._kept])
        self._mixtures.put(heard[self._kept] if self._downsamples else unchanged)
        inputs = self._inputs.take(unchanged.shape[-1])
        high = inputs - unchanged[:, : inputs.shape[-1]]
        self._high.put(high)
        if self._hop:
            self._find_noise(
                np.concatenate([high, self._after_end(unchanged[:, high.shape[1] :])], 1) if last else high
            )
        self._inner.put(heard, last)

    def take(self) -> np.ndarray:
        estimates = self._inner.take()
        if estimates.shape[-1] <= PIECE:
            return self._restore(estimates)
        pieces = np.split(estimates, range(PIECE, estimates.shape[-1], PIECE), -1)
        return np.concatenate([self._restore(piece) for piece in pieces], -1)

    def _restore(self, estimates: np.ndarray) -> np.ndarray:
        """The next estimates at the input's rate, with their high band."""
        num_sources = len(estimates)
        after = self._trip.back.push(estimates)
        measured = estimates if self._downsamples else after
        gains = self._top.push(np.concatenate([self._mixtures.take(measured.shape[-1])[None], measured]))
        if self._downsamples:
            gains = self._trip.back.hold(gains, after.shape[-1])
        own_high = self._high.take(after.shape[-1])
        size = own_high.shape[-1]
        result = after[..., :size] + gains[:num_sources, :, :size] * own_high
        if not self._hop:
            return result
        self._done.put(np.concatenate([result, gains[1:, :, :size]]))
        return self._without_noise()

    def _after_end(self, ringing: np.ndarray) -> np.ndarray:
        """The high band after the recording's end, for the last frames. The round trip begins with `ringing`."""
        silence = np.zeros((len(ringing), 2 * self._hop), np.float32)
        return -np.concatenate([ringing, self._back_unchanged.push(silence)], 1)

    def _find_noise(self, high: np.ndarray) -> None:
        """Look for noise in the newest of the high band."""
        if self._steady is None:
            self._steady = SteadyNoise(self._rate, self._hop, high_band_start(self._trip, self._rate), len(high))
        self._noise.put(self._steady.push(high))

    def _without_noise(self) -> np.ndarray:
        """Take the noise that is known from the results that wait for it."""
        size = min(self._noise.size, self._done.size)
        result, gain = self._done.take(size)
        return (result - gain * self._noise.take(size))[None]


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
