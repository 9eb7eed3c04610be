"""Digital silence stays silent. A mask sees to that by itself, but a model that maps spectra can hum."""

import numpy as np

from enhkit.traits import Traits

SECONDS = 0.064  # How far a sound may reach into the silence around it.


def causal_reach(traits: Traits) -> int:
    """For how many hops of zeros a causal network may still sound."""
    return -(-max(round(SECONDS * traits.rate), 2 * traits.delay) // traits.hop)


def whole_reach(traits: Traits) -> int:
    """For how many samples on either side of a sound a non-causal network may sound."""
    return max(round(SECONDS * traits.rate), 4 * traits.hop)


class SilenceGate:
    """Zeroes a causal network's output for each hop that ends a long enough run of zeros."""

    def __init__(self, traits: Traits) -> None:
        self._hop = traits.hop
        self._reach = causal_reach(traits)
        self._silent_hops = self._reach

    def apply(self, mixture: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """The `estimates` of the `mixture`'s next whole hops, `(channels, n)`."""
        if mixture.size - np.count_nonzero(mixture) < self._hop:
            self._silent_hops = 0
            return estimates
        sounding = np.count_nonzero(mixture.reshape(len(mixture), -1, self._hop), (0, 2))
        hops = np.arange(len(sounding))
        since = hops - np.maximum.accumulate(np.where(sounding, hops, -1 - self._silent_hops))
        self._silent_hops = int(since[-1])
        return np.where(np.repeat(since > self._reach, self._hop), 0, estimates)


def keep_silence(mixture: np.ndarray, estimates: np.ndarray, traits: Traits) -> np.ndarray:
    """Zero the estimates of a whole signal wherever the mixture is zero on both sides."""
    reach = whole_reach(traits)
    count = np.cumsum(np.pad(mixture.any(0), (reach + 1, reach)))
    return np.where(count[2 * reach + 1 :] > count[: -2 * reach - 1], estimates, 0)
