"""Viterbi decoding: which of a recording's voices is in each of the separator's two outputs (halves) at each step.

A state is a pair of voices, one for each half. Where both are the same, one person speaks alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enhkit_talkers.encoder import STEP_SECONDS, unit
from enhkit_talkers.evidence import Evidence

# Scores are in cosines a step. egs/two_talker/README.md says on what these were chosen.
#: The weight of the mixture's own voice where one person speaks, beside that of the halves.
MIXTURE_WEIGHT = 1.0
#: What two different voices gain for each unit by which the probability of overlap exceeds `OVERLAP_LEVEL`.
OVERLAP_WEIGHT = 0.4
OVERLAP_LEVEL = 0.3
#: The same for the mean of that probability over `CONTEXT_STEPS`, since the detector misses many single steps.
CONTEXT_WEIGHT = 1.6
CONTEXT_LEVEL = 0.08
CONTEXT_STEPS = 101
#: That gain fades where the mean over these few steps is below this level: there one person is clearly alone.
ALONE_LEVEL = 0.2
ALONE_STEPS = 13
#: Both gains fade where the softer half has less than this share of the energy in those steps. The detector can take
#: a lone talker's reverberation for overlap, and the separator then leaves a half empty.
SPLIT_SHARE = 0.02
#: What it costs a half to change its voice, in a pause; and how much more during speech, and during overlap.
PAUSE_COST = 0.1
SPEECH_COST = 0.3
OVERLAP_COST = 3.0
#: A half's voice counts by its share of the energy to this power.
SHARE_EXPONENT = 0.35
#: A separator is trusted to keep a person in one half for this many steps, or 15 s.
MEMORY_STEPS = 188
_TINY = 1e-30


@dataclass(frozen=True)
class Assignment:
    """`owners`, `(T, 2)`, numbers the voice in each half, from 0 to `num_voices`. `score` says how well that fits."""

    evidence: Evidence
    owners: np.ndarray
    num_voices: int
    score: float = 0.0

    @cached_property
    def together(self) -> np.ndarray:
        """Whether two people speak, `(T,)`."""
        return self.owners[:, 0] != self.owners[:, 1]

    @cached_property
    def voices(self) -> np.ndarray:
        """Each voice as it sounds in its steps, `(num_voices, size)`: in the mixture if alone, else in its half."""
        alone, halves = self._weights
        total = alone.T @ self.evidence.mixture
        for half in range(2):
            total += halves[:, half].T @ self.evidence.halves[:, half]
        return unit(total)

    @cached_property
    def seconds(self) -> np.ndarray:
        """For how long each voice speaks, `(num_voices,)`."""
        alone, halves = self._weights
        return (alone.sum(0) + halves.sum((0, 1))) * STEP_SECONDS

    @cached_property
    def seconds_together(self) -> np.ndarray:
        """For how long each two voices speak at once, `(num_voices, num_voices)`."""
        seconds = np.zeros((self.num_voices, self.num_voices))
        overlap = np.where(self.together, self.evidence.overlap, 0)
        np.add.at(seconds, tuple(self.owners.T), overlap * STEP_SECONDS)
        return seconds + seconds.T

    @cached_property
    def foreground_seconds(self) -> np.ndarray:
        """The same as `seconds`, without talk in the background."""
        alone, halves = self._weights
        return (alone + halves.sum(1))[self.evidence.foreground].sum(0) * STEP_SECONDS

    @cached_property
    def parted(self) -> np.ndarray:
        """How far the separator keeps each two voices' solo speech in different halves, from 0 to 1, `(K, K)`.

        It is measured within each `MEMORY_STEPS`, because the halves may swap over a longer time.
        """
        alone, _ = self._weights
        starts = np.arange(0, len(alone), MEMORY_STEPS)
        amounts = np.add.reduceat(alone, starts)
        in_first = np.add.reduceat(alone * self.evidence.shares[:, :1], starts) / np.maximum(amounts, _TINY)
        weights = np.minimum(amounts[:, :, None], amounts[:, None])
        differences = np.abs(in_first[:, :, None] - in_first[:, None])
        return (weights * differences).sum(0) / np.maximum(weights.sum(0), _TINY)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """How much each step tells of each voice: in the mixture, `(T, K)`, and in the halves, `(T, 2, K)`."""
        owned = self.owners[..., None] == np.arange(self.num_voices)
        mixture_weight = np.where(self.together, 0, self.evidence.salience)
        # The louder half holds speech for sure, and the softer one only if two people speak.
        voiced = np.where(self.evidence.shares > 0.5, 1, self.evidence.overlap[:, None])
        half_weight = np.where(self.together[:, None], half_weights(self.evidence) * voiced, 0)
        alone = np.where(owned[:, 0], mixture_weight[:, None], 0)
        halves = np.where(owned, half_weight[..., None], 0)
        return alone, halves


def half_weights(evidence: Evidence) -> np.ndarray:
    """How much the voice in each half counts, `(T, 2)`: a half that is nearly empty holds only leakage."""
    return evidence.salience[:, None] * evidence.shares**SHARE_EXPONENT


def assign(evidence: Evidence, voices: np.ndarray) -> Assignment:
    """The best path through the pairs of `voices`, `(K, size)`."""
    count = len(voices)
    pairs = np.array(list(np.ndindex(count, count)))
    first, second = pairs.T
    in_halves = evidence.halves @ voices.T * half_weights(evidence)[..., None]
    in_mixture = evidence.mixture @ voices.T * (evidence.salience * (1 - evidence.overlap))[:, None]
    scores = in_halves[:, 0, first] + in_halves[:, 1, second]
    scores += MIXTURE_WEIGHT * (in_mixture[:, first] + in_mixture[:, second]) / 2
    scores[:, first != second] += _overlap_gains(evidence)[:, None]

    changed_halves = (pairs[:, None] != pairs).sum(-1)
    costs = PAUSE_COST + SPEECH_COST * evidence.speech + OVERLAP_COST * evidence.overlap
    path, score = viterbi(scores, changed_halves, costs)
    return Assignment(evidence, pairs[path], count, score)


def _overlap_gains(evidence: Evidence) -> np.ndarray:
    """What a state of two different voices gains at each step, `(T,)`."""
    own = OVERLAP_WEIGHT * (evidence.overlap - OVERLAP_LEVEL * evidence.speech)
    around = np.maximum(_moving_mean(evidence.overlap, CONTEXT_STEPS) - CONTEXT_LEVEL, 0)
    not_alone = np.minimum(_moving_mean(evidence.overlap, ALONE_STEPS) / ALONE_LEVEL, 1)
    gains = own + CONTEXT_WEIGHT * around * not_alone
    softer = _moving_mean(evidence.energies.min(1), ALONE_STEPS)
    both = _moving_mean(evidence.energies.sum(1), ALONE_STEPS)
    is_split = np.minimum(softer / np.maximum(SPLIT_SHARE * both, _TINY), 1)
    return np.where(gains > 0, gains * is_split, gains)


def _moving_mean(values: np.ndarray, size: int) -> np.ndarray:
    """Over an odd number of steps."""
    return np.convolve(np.pad(values, size // 2, "symmetric"), np.ones(size) / size, "valid")


def viterbi(scores: np.ndarray, distances: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """The states `(T,)` with the greatest total, and that total.

    Args:
        scores: What each of S states gains at each step, `(T, S)`.
        distances: Between the states, `(S, S)`, symmetric.
        costs: What a unit of distance costs on the way into each step, `(T,)`.
    """
    states = np.arange(scores.shape[1])
    origins = np.empty(scores.shape, np.uint8)
    totals = np.zeros(len(states))
    for step, (own, cost) in enumerate(zip(scores, costs, strict=True)):
        arrivals = totals - cost * distances
        origins[step] = best = arrivals.argmax(1)
        totals = arrivals[states, best] + own
    path = np.empty(len(scores), int)
    state = totals.argmax()
    for step in reversed(range(len(scores))):
        path[step] = state
        state = origins[step, state]
    return path, float(totals.max())
