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
#: Candidates for an excerpt start this many times in an excerpt's length.
STARTS_PER_EXCERPT = 4
#: A frame with less than this share of the usual energy is quiet.
QUIET_SHARE = 0.01
#: The usual energy keeps at least this share from chunk to chunk, so that a long pause is not taken for speech.
ENERGY_DECAY = 0.8
#: A frame belongs to one talker if that talker has more than this share of its energy.
DOMINANT_SHARE = 2 / 3
PAUSE_FRAMES = 10  # The shortest pause.
SEGMENT_FRAMES = 50  # The least distance between two cuts.
#: The log-likelihood, in nats, by which two voices must fit better when swapped: a fixed part, and one for each frame.
SWAP_PENALTY = 25.0
SWAP_PENALTY_PER_FRAME = 0.5
_TINY = 1e-30


@dataclass
class Excerpt:
    """A piece of the past in which one talker is clear.

    Attributes:
        mixture: `(C, n)`.
        estimates: `(S, C, n)`.
        clarity: That talker's energy, times its share of all the talkers' energy.
    """

    mixture: np.ndarray
    estimates: np.ndarray
    clarity: float


class TalkerTracker:
    """Separates consecutive chunks, and orders their sources in two steps.

    1. The clearest excerpt so far of each output is put in front of the chunk. The order is the one in which the
       excerpts and the overlap come out as they did before.
    2. The chunk is cut at its pauses, and a segment is reordered if its voices clearly belong on other outputs.

    Args:
        network: Separates a whole signal.
        traits: The model's traits.
        overlap: The samples that a chunk shares with the one before.
    """

    def __init__(self, network: Network, traits: Traits, overlap: int) -> None:
        self._network = network
        self._overlap = overlap
        self._excerpt_size = min(round(EXCERPT_SECONDS * traits.rate), 2 * overlap)
        self._excerpts: dict[int, Excerpt] = {}
        self._tail: np.ndarray | None = None  # The last chunk's estimates for the overlap.
        self._cepstra = Cepstra(traits.rate)
        self._voices = Voices(traits.num_sources)
        self._usual_energy = 0.0

    def __call__(self, chunk: np.ndarray) -> np.ndarray:
        """The next chunk, `(rows, n)`, to its ordered estimates, `(S, C, n)`."""
        estimates = self._order_by_voice(self._order_by_past(chunk))
        self._tail = estimates[..., -self._overlap :]
        self._keep_excerpts(chunk, estimates)
        return estimates

    def _order_by_past(self, chunk: np.ndarray) -> np.ndarray:
        past_mixtures = [excerpt.mixture for excerpt in self._excerpts.values()]
        estimates = self._network(np.concatenate([*past_mixtures, chunk], 1))
        if self._tail is None:
            return estimates
        past_estimates = [excerpt.estimates for excerpt in self._excerpts.values()]
        known = np.concatenate([*past_estimates, self._tail], -1)
        correlations = np.tensordot(known, estimates[..., : known.shape[-1]], ([1, 2], [1, 2]))
        return estimates[_best_order(correlations), :, -chunk.shape[1] :]

    def _order_by_voice(self, estimates: np.ndarray) -> np.ndarray:
        cepstra, energy = self._cepstra(estimates)
        total = energy.sum(0)
        self._usual_energy = max(total.mean(), ENERGY_DECAY * self._usual_energy)
        quiet = QUIET_SHARE * self._usual_energy
        dominates = (energy > quiet) & (energy > DOMINANT_SHARE * total)

        hop = self._cepstra.hop
        result = estimates.copy()
        order = np.arange(len(estimates))
        for start, stop in pairwise([0, *_find_pauses(total, quiet), len(total)]):
            frames = [cepstra[source, start:stop][dominates[source, start:stop]] for source in range(len(estimates))]
            new_order = self._choose_order(frames, order)
            if (new_order != order).any():
                _fade_to(result[..., start * hop :], estimates[new_order, :, start * hop :], hop)
            order = new_order
            self._voices.learn([frames[source] for source in order])
        return result

    def _choose_order(self, frames: list[np.ndarray], order: np.ndarray) -> np.ndarray:
        """The order for a segment, given each estimate's cepstra in it. The present `order` is favoured."""
        scores = self._voices.match(frames)
        penalty = SWAP_PENALTY + SWAP_PENALTY_PER_FRAME * sum(map(len, frames))
        scores[np.arange(len(order)), order] += penalty / 2  # A swap loses this on two outputs.
        return _best_order(scores)

    def _keep_excerpts(self, chunk: np.ndarray, estimates: np.ndarray) -> None:
        size = self._excerpt_size
        for start in range(0, chunk.shape[1] - size + 1, size // STARTS_PER_EXCERPT):
            span = slice(start, start + size)
            energy = np.square(estimates[..., span], dtype=np.float64).sum((1, 2))
            for source, clarity in enumerate(energy**2 / (energy.sum() + _TINY)):
                best_so_far = self._excerpts[source].clarity if source in self._excerpts else 0
                if clarity > best_so_far:
                    self._excerpts[source] = Excerpt(chunk[:, span], estimates[..., span], clarity)


def _find_pauses(energy: np.ndarray, quiet: float) -> np.ndarray:
    """The frames at which the smoothed `energy` has a minimum below `quiet`."""
    smoothed = uniform_filter1d(energy, PAUSE_FRAMES)
    pauses, _ = find_peaks(-smoothed, height=-quiet, distance=SEGMENT_FRAMES)
    return pauses


def _fade_to(signals: np.ndarray, target: np.ndarray, size: int) -> None:
    """Turn `signals` into `target` over their first `size` samples, in place."""
    ramp = np.minimum(np.arange(signals.shape[-1]) / size, 1)
    signals += ramp * (target - signals)


def _best_order(scores: np.ndarray) -> np.ndarray:
    """For each output (row), the estimate (column) that it gets."""
    return linear_sum_assignment(scores, maximize=True)[1]
