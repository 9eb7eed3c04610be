"""Keeping each talker on one output from chunk to chunk."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from enhkit.inference.engine import Network, Traits

EXCERPT_SECONDS = 2.0


@dataclass
class Excerpt:
    """A stretch of the past mixture, `(C, n)`, its estimates, `(S, 1, n)`, and how well it shows one source."""

    mixture: np.ndarray
    estimates: np.ndarray
    merit: float = 0.0


class TalkerTracker:
    def __init__(self, network: Network, traits: Traits, overlap: int) -> None:
        self._network, self._overlap = network, overlap
        self._size = round(EXCERPT_SECONDS * traits.rate)
        self._excerpts: dict[int, Excerpt] = {}
        self._tail: np.ndarray | None = None

    def __call__(self, chunk: np.ndarray) -> np.ndarray:
        excerpts = list(self._excerpts.values())
        estimates = self._network(np.concatenate([*(excerpt.mixture for excerpt in excerpts), chunk], 1))
        if self._tail is not None:
            known = np.concatenate([*(excerpt.estimates for excerpt in excerpts), self._tail], -1)[:, 0]
            order = linear_sum_assignment(known @ estimates[:, 0, : known.shape[1]].T, maximize=True)[1]
            estimates = estimates[order, :, -chunk.shape[1] :]
        self._tail = estimates[..., -self._overlap :]
        self._remember(chunk, estimates)
        return estimates

    def _remember(self, chunk: np.ndarray, estimates: np.ndarray) -> None:
        size = min(self._size, chunk.shape[1])
        for start in range(0, chunk.shape[1] - size + 1, max(size // 4, 1)):
            span = slice(start, start + size)
            energy = np.square(estimates[:, 0, span]).sum(1)
            for source, merit in enumerate(energy**2 / (energy.sum() + 1e-30)):
                if merit > (self._excerpts[source].merit if source in self._excerpts else 0):
                    self._excerpts[source] = Excerpt(chunk[:, span], estimates[..., span], merit)
