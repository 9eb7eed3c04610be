"""The gain that a model applies to the top of its band. The band above, which it never gets, is given the same."""

import numpy as np

from enhkit.inference.filters import Fir

GAIN_SECONDS = 0.008
#: A high-pass filter whose response is sin⁸ of half the frequency, so that the top third of the band decides the gain.
_HIGH_PASS = np.array([1, -8, 28, -56, 70, -56, 28, -8, 1]) / 256
#: The whole band is added 50 dB down, to decide the gain when the top third is empty.
_ALL_PASS = np.array([0, 0, 0, 0, 0.003, 0, 0, 0, 0])
TOP_BAND = _HIGH_PASS + _ALL_PASS
#: A gain that has moved by this much depends on the input, so the model is not a fixed filter.
GAIN_MOVEMENT = 0.02
#: A change with less than this share of the mixture's energy is a rounding error.
UNTOUCHED = 1e-13
SILENCE = 1e-30  # An energy that audio never comes near.


def gain_window(rate: float) -> np.ndarray:
    """The weights of the samples whose energy sets the gain."""
    return np.hanning(round(GAIN_SECONDS * rate) + 2)[1:-1]


class TopBand:
    """Measures the gain from the model's input and output, sample by sample.

    Args:
        rate: The rate of both.
        detects_cleaning: Also tell where a model of one source is cleaning: it changes the top band, and its gain
            has not always been the same.
    """

    def __init__(self, rate: float, detects_cleaning: bool) -> None:
        self._band = Fir(TOP_BAND)
        self._mean = Fir(gain_window(rate))
        self._detects_cleaning = detects_cleaning
        self._warm_up = round(GAIN_SECONDS * rate)  # Samples for which the filters still see the recording's edge.
        self._first_gain: np.ndarray | None = None  # For each channel; NaN until it has had any sound.
        self._moved: np.ndarray | None = None
        self._all_moved = False

    def push(self, signals: np.ndarray) -> np.ndarray:
        """The mixture, then each estimate, `(1 + S, C, n)`, to gains from 0 to 1, `(S, C, n)`.

        With `detects_cleaning`, one more row is the gain where the model is cleaning, and 0 where it is not.
        """
        band = self._band.push(signals)
        if self._detects_cleaning:
            change = band[1:] - band[:1]
            band = np.concatenate([band, change])
        energy = self._mean.push(np.square(band))
        energy += SILENCE
        mixture_energy = energy[0]
        gains = np.sqrt(np.minimum(energy[1:], mixture_energy) / mixture_energy)
        if self._detects_cleaning:
            gain = gains[0]
            cleaning = gains[1] > UNTOUCHED**0.5
            if not self._all_moved:
                cleaning &= self._has_moved(gain, has_sound=mixture_energy > 2 * SILENCE)
            gains[1] = np.where(cleaning, gain, 0)
        return gains

    def _has_moved(self, gain: np.ndarray, has_sound: np.ndarray) -> np.ndarray:
        """Whether, by each sample of `(C, n)`, the gain has left the value that it began with."""
        if self._first_gain is None or self._moved is None:
            self._first_gain = np.full((len(gain), 1), np.nan, np.float32)
            self._moved = np.zeros((len(gain), 1), bool)
        if not gain.size:
            return self._moved
        has_sound[:, : self._warm_up] = False
        self._warm_up = max(self._warm_up - gain.shape[1], 0)
        if np.count_nonzero(unknown := np.isnan(self._first_gain)):
            first_sound = has_sound.argmax(1)[:, None]
            first_gain = np.take_along_axis(np.where(has_sound, gain, np.nan), first_sound, 1)
            self._first_gain = np.where(unknown, first_gain, self._first_gain)
        moves = has_sound & (np.abs(gain - self._first_gain) > GAIN_MOVEMENT)
        if not np.count_nonzero(moves):
            return self._moved
        moved = self._moved | np.logical_or.accumulate(moves, 1)
        self._moved = moved[:, -1:]
        self._all_moved = bool(self._moved.all())
        return moved
