"""The chunks of a `Survey`, which are cut in the same way in both of its passes."""

from dataclasses import replace

import numpy as np

from enhkit.inference.channels import separate_channels
from enhkit.inference.chunker import Chunk, Chunker, CrossFade
from enhkit.inference.lanes import Lane, no_estimates
from enhkit.inference.survey import Survey
from enhkit.spatial.mixdown import downmix
from enhkit.traits import Traits

CONTEXT = 0.1  # Of a chunk, on each side.


class Pass:
    """The innermost stage of either pass. In the first, the survey analyses each chunk, and the estimates are zeros."""

    def __init__(self, survey: Survey, first: bool, traits: Traits, channels: int, seconds: float) -> None:
        hops = seconds * traits.rate / traits.hop
        context = max(round(CONTEXT * hops), 1) * traits.hop
        own = max(round(hops) * traits.hop - 2 * context, context)
        self._survey = survey
        self._first = first
        self._traits = traits
        self._channels = channels
        self._chunker = Chunker(own, context, context)
        self._fade = CrossFade(context // 2)
        self._chunks: list[Chunk] = []
        #: Empty, because its calls cannot be shared with other recordings.
        self.lanes: list[Lane] = []

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._chunks = list(self._chunker.push(block, last))

    def take(self) -> np.ndarray:
        run = self._analyse if self._first else self._estimate
        ready = [self._fade.join(run(chunk), chunk.own) for chunk in self._chunks]
        return np.concatenate([no_estimates(self._traits, self._channels), *ready], -1)

    def _analyse(self, chunk: Chunk) -> np.ndarray:
        self._survey.hear(replace(chunk, samples=downmix(chunk.samples.T, self._traits.rate)))
        return np.zeros((self._traits.num_sources, *chunk.samples.shape), np.float32)

    def _estimate(self, chunk: Chunk) -> np.ndarray:
        def estimate(mono: np.ndarray) -> np.ndarray:
            return self._survey.estimate(replace(chunk, samples=mono))

        if self._channels == 1:
            return estimate(chunk.samples[0])[:, None]
        return separate_channels(estimate, chunk.samples, self._traits.rate)
