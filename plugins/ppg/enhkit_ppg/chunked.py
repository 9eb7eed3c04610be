"""Posteriors of recordings of any rate and length, whatever runs the model. No torch here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from enhkit import InputError
from enhkit.audio import check_finite, check_limits, resample_blocks, to_float
from enhkit.inference import downmix_blocks, in_chunks, to_array

CHUNK_SECONDS = 30.0
_BLOCK = 1 << 16


class ChunkedExtractor(ABC):
    """Runs a model in chunks, with as many frames of `context` on both sides as a posterior depends on."""

    phones: Sequence[str]
    rate: int
    hop: int
    context: int

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    def posteriors(self, audio: Any, rate: int) -> np.ndarray:
        """An array or tensor, `(samples,)` or `(samples, channels)`, to `(frames, classes)`.

        Channels are aligned and mixed down.
        """
        samples = to_float(to_array(audio))
        samples = samples[:, None] if samples.ndim == 1 else samples
        check_limits(rate, samples.shape[1], "the audio")
        check_finite(samples, rate, "the audio")
        blocks = (samples[start : start + _BLOCK] for start in range(0, len(samples), _BLOCK))
        results = [ppg for (ppg,) in self.run(resample_blocks(blocks, rate, self.rate))]
        return np.concatenate([np.zeros((0, len(self.phones)), np.float32), *results])

    def run(self, blocks: Iterable[np.ndarray], mfcc: bool = False) -> Iterator[list[np.ndarray]]:
        """Blocks `(samples, channels)` at the model's rate to blocks `[posteriors]`, or `[posteriors, mfccs]`."""
        hop = self.hop
        context = self._context(mfcc)
        size = max(round(CHUNK_SECONDS * self.frame_rate), context)
        for chunk in in_chunks(downmix_blocks(blocks, self.rate), size * hop, context * hop, context * hop):
            own = slice(chunk.own.start // hop, None if chunk.last else chunk.own.stop // hop)
            results = [frames[own] for frames in self._frames(chunk.samples, mfcc)]
            if not np.isfinite(results[0]).all():
                raise InputError("the posteriors are not finite: the samples are far beyond full scale")
            yield results

    def _context(self, mfcc: bool) -> int:
        return self.context

    @abstractmethod
    def _frames(self, samples: np.ndarray, mfcc: bool) -> list[np.ndarray]:
        """What `run` gives, for all frames of one chunk."""
