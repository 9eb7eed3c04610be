"""Keeping each talker on one output through a long recording. A separator's own order holds within one call at best."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment
from scipy.signal import find_peaks

from enhkit.inference.engine import Network
from enhkit.inference.voices import Cepstra, Voices
from enhkit.traits import Traits

EXCERPT_SECONDS = 2.0
QUIET = 0.01  # Of the usual energy.
#: In frames: the shortest pause, and the least distance between two cuts.
PAUSE, STRETCH = 10, 50
#: The evidence, in nats, that it takes to overrule the network: so much in all, and so much more for each frame.
TRUST, TRUST_A_FRAME = 25.0, 0.5


@dataclass
class Excerpt:
    """A stretch of the past mixture, `(C, n)`, its estimates, `(S, C, n)`, and how well it shows one talker."""

    mixture: np.ndarray
    estimates: np.ndarray
    merit: float


class TalkerTracker:
    """Separates consecutive chunks, and orders their sources in two steps.

    1. The clearest excerpt so far of each output is put in front of the chunk. The order is the one in which the
       excerpts and the overlap come out as they did before.
    2. The chunk is cut at its pauses, and a stretch is reordered if its voices clearly belong on other outputs.
    """

    def __init__(self, network: Network, traits: Traits, overlap: int) -> None:
        self._network, self._overlap = network, overlap
        self._excerpt_size = min(round(EXCERPT_SECONDS * traits.rate), 2 * overlap)
        self._excerpts: dict[int, Excerpt] = {}
        self._tail: np.ndarray | None = None
        self._cepstra, self._voices = Cepstra(traits.rate), Voices(traits.num_sources)
        self._level = 0.0

    def __call__(self, chunk: np.ndarray) -> np.ndarray:
        estimates = self._order_by_voice(self._order_by_past(chunk))
        self._tail = estimates[..., -self._overlap :]
        self._keep_excerpts(chunk, estimates)
        return estimates

    def _order_by_past(self, chunk: np.ndarray) -> np.ndarray:
        excerpts = self._excerpts.values()
        estimates = self._network(np.concatenate([*(excerpt.mixture for excerpt in excerpts), chunk], 1))
        if self._tail is None:
            return estimates
        known = np.concatenate([*(excerpt.estimates for excerpt in excerpts), self._tail], -1)
        likeness = np.tensordot(known, estimates[..., : known.shape[-1]], ([1, 2], [1, 2]))
        return estimates[_best_order(likeness), :, -chunk.shape[1] :]

    def _order_by_voice(self, estimates: np.ndarray) -> np.ndarray:
        cepstra, energy = self._cepstra(estimates)
        total, hop = energy.sum(0), self._cepstra.hop
        self._level = max(total.mean(), 0.8 * self._level)  # It falls slowly, so that a long pause is not speech.
        alone = (energy > QUIET * self._level) & (energy > 2 / 3 * total)
        lulls = -uniform_filter1d(total, PAUSE)
        cuts = find_peaks(lulls, -QUIET * self._level, distance=STRETCH)[0]

        result, order = estimates.copy(), np.arange(len(estimates))
        for start, stop in pairwise([0, *cuts, len(total)]):
            heard = [own[start:stop][chosen[start:stop]] for own, chosen in zip(cepstra, alone, strict=True)]
            scores = self._voices.match(heard)
            scores[np.arange(len(order)), order] += (TRUST + TRUST_A_FRAME * sum(map(len, heard))) / 2
            before, order = order, _best_order(scores)
            if (order != before).any():
                rest = result[..., start * hop :]
                rest += np.minimum(np.arange(rest.shape[-1]) / hop, 1) * (estimates[order, :, start * hop :] - rest)
            self._voices.learn([heard[source] for source in order])
        return result

    def _keep_excerpts(self, chunk: np.ndarray, estimates: np.ndarray) -> None:
        size = self._excerpt_size
        for start in range(0, chunk.shape[1] - size + 1, size // 4):
            span = slice(start, start + size)
            energy = np.square(estimates[..., span], dtype=np.float64).sum((1, 2))
            for source, merit in enumerate(energy**2 / (energy.sum() + 1e-30)):
                if merit > (self._excerpts[source].merit if source in self._excerpts else 0):
                    self._excerpts[source] = Excerpt(chunk[:, span], estimates[..., span], merit)


def _best_order(scores: np.ndarray) -> np.ndarray:
    """For each output (row), the estimate (column) that it gets."""
    return linear_sum_assignment(scores, maximize=True)[1]
