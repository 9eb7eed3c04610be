"""Digital silence stays silent. A mask sees to that by itself, but a model that maps spectra can hum."""

import math

import numpy as np

from enhkit.traits import Traits

REACH_SECONDS = 0.064  # How far a sound may reach into the silence around it.


def causal_reach(traits: Traits) -> int:
    """For how many hops of zeros a causal network may still sound."""
    samples = max(round(REACH_SECONDS * traits.rate), 2 * traits.delay)
    return math.ceil(samples / traits.hop)


def whole_reach(traits: Traits) -> int:
    """For how many samples on either side of a sound a non-causal network may sound."""
    return max(round(REACH_SECONDS * traits.rate), 4 * traits.hop)


class SilenceGate:
    """Zeroes a causal network's output for each hop that ends a long enough run of zeros."""

    def __init__(self, traits: Traits) -> None:
        self._hop = traits.hop
        self._reach = causal_reach(traits)
        self._silent_hops = self._reach

    def apply(self, mixture: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """Gate the `estimates` of the `mixture`'s next whole hops, `(channels, n)`."""
        num_zeros = mixture.size - np.count_nonzero(mixture)
        if num_zeros < self._hop:
            self._silent_hops = 0
            return estimates
        has_sound = np.count_nonzero(mixture.reshape(len(mixture), -1, self._hop), (0, 2))
        hops = np.arange(len(has_sound))
        last_with_sound = np.maximum.accumulate(np.where(has_sound, hops, -1 - self._silent_hops))
        silent_hops = hops - last_with_sound
        self._silent_hops = int(silent_hops[-1])
        return np.where(np.repeat(silent_hops > self._reach, self._hop), 0, estimates)


def keep_silence(mixture: np.ndarray, estimates: np.ndarray, traits: Traits) -> np.ndarray:
    """Zero the estimates of a whole signal wherever the mixture is zero on both sides."""
    reach = whole_reach(traits)
    width = 2 * reach + 1
    nonzero_so_far = np.cumsum(np.pad(mixture.any(0), (reach + 1, reach)))
    near_sound = nonzero_so_far[width:] > nonzero_so_far[:-width]
    return np.where(near_sound, estimates, 0)
