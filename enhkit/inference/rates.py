"""Running a model at a rate other than its own, without losing the band that it cannot hear."""

import numpy as np

from enhkit.inference.filters import Fir, RoundTrip
from enhkit.inference.stage import Queue, Stage

GAIN_SECONDS = 0.008
#: sin⁸ of half the frequency, so the top third of the band decides; and all the rest 50 dB down, for when it is empty.
TOP_BAND = np.array([1, -8, 28, -56, 70, -56, 28, -8, 1]) / 256 + 0.003 * (np.arange(9) == 4)


class TopBandGain:
    """By how much a model has just scaled the top of its band, from 0 to 1, measured from its input and output."""

    def __init__(self, rate: float) -> None:
        self._band = Fir(TOP_BAND)
        self._mean = Fir(np.hanning(round(GAIN_SECONDS * rate) + 2)[1:-1])

    def push(self, signals: np.ndarray) -> np.ndarray:
        """The mixture, then each estimate, `(1 + S, C, n)`, to gains `(S, C, n)`."""
        energy = self._mean.push(np.square(self._band.push(signals)))
        energy += 1e-30
        return np.sqrt(np.minimum(energy[1:], energy[0]) / energy[0])


class Resampled:
    """`estimate = back(model(there(x))) + gain * (x - back(there(x)))`.

    The second term is whatever the round trip loses: the high band, and the filters' transition band with it.
    A model that changes nothing therefore gives back the input exactly.
    """

    def __init__(self, inner: Stage, trip: RoundTrip, rate: int, kept: slice) -> None:
        self._inner, self._trip, self._kept = inner, trip, kept
        self._downsamples = trip.ratio < 1
        self._gain = TopBandGain(min(rate, float(rate * trip.ratio)))
        self._inputs, self._heard = Queue(), Queue()

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        self._inputs.put(block[self._kept])
        if last:
            block = np.pad(block, ((0, 0), (0, int(self._trip.latency) + 1)))
        heard = self._trip.there.push(block)
        self._heard.put(heard[self._kept])
        estimates = self._inner.push(heard, last)
        before = np.concatenate([self._heard.take(estimates.shape[-1])[None], estimates])
        after = self._trip.back.push(before)
        if self._downsamples:  # The gain is measured at the lower rate, whose band the two have in common.
            gain = self._trip.back.hold(self._gain.push(before), after.shape[-1])
        else:
            gain = self._gain.push(after)
        inputs = self._inputs.take(after.shape[-1])
        size = inputs.shape[-1]
        return after[1:, :, :size] + gain[..., :size] * (inputs - after[0, :, :size])
