"""Posteriors of recordings of any rate and length, whatever runs the model. No torch here."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from enhkit import InputError
from enhkit.audio import check_finite, check_limits, resample_blocks, to_float
from enhkit.inference import downmix_blocks, in_chunks, to_array

CHUNK_SECONDS = 30.0
_BLOCK_SAMPLES = 1 << 16


class ChunkedExtractor(ABC):
    """Runs a model in chunks, each with enough context on both sides.

    Attributes:
        phones: The names of the classes, in column order.
        rate: The model's sample rate, in Hz.
        hop: The samples from one frame to the next.
        context: How many frames on either side a posterior depends on.
        stride: How many frames the network takes as one. Chunks start at multiples of it.
    """

    phones: Sequence[str]
    rate: int
    hop: int
    context: int
    stride: int

    @property
    def frame_rate(self) -> float:
        """Frames per second."""
        return self.rate / self.hop

    def posteriors(self, audio: Any, rate: int) -> np.ndarray:
        """Compute the phone posteriors of a recording.

        Args:
            audio: An array or tensor, `(samples,)` or `(samples, channels)`. Channels are aligned and mixed down.
            rate: Its sample rate, in Hz. It is resampled to the model's.

        Returns:
            Float32 `(frames, classes)`, whose rows sum to 1.

        Raises:
            InputError: If the audio holds NaN or infinite samples.
        """
        samples = to_float(to_array(audio))
        samples = samples[:, None] if samples.ndim == 1 else samples
        check_limits(rate, samples.shape[1], "the audio")
        check_finite(samples, rate, "the audio")
        blocks = (samples[start : start + _BLOCK_SAMPLES] for start in range(0, len(samples), _BLOCK_SAMPLES))
        results = [ppg for (ppg,) in self.run(resample_blocks(blocks, rate, self.rate))]
        return np.concatenate([np.zeros((0, len(self.phones)), np.float32), *results])

    def run(self, blocks: Iterable[np.ndarray], mfcc: bool = False) -> Iterator[list[np.ndarray]]:
        """Compute posteriors block by block, in bounded memory.

        Args:
            blocks: Float32 blocks, `(samples, channels)`, at the model's rate.
            mfcc: Whether to compute MFCCs too.

        Yields:
            For each chunk, `[posteriors]` or `[posteriors, mfccs]`, each `(frames, size)`.
        """
        hop = self.hop
        context = self._in_strides(self._context(mfcc))
        size = max(self._in_strides(round(CHUNK_SECONDS * self.frame_rate)), context)
        mono = downmix_blocks(blocks, self.rate)
        for chunk in in_chunks(mono, size * hop, context * hop, context * hop):
            own = slice(chunk.own.start // hop, None if chunk.last else chunk.own.stop // hop)
            results = [frames[own] for frames in self._frames(chunk.samples, mfcc)]
            if not np.isfinite(results[0]).all():
                raise InputError("the posteriors are not finite: the samples are far beyond full scale")
            yield results

    def _in_strides(self, frames: int) -> int:
        return frames + -frames % self.stride

    def _context(self, mfcc: bool) -> int:
        return self.context

    @abstractmethod
    def _frames(self, samples: np.ndarray, mfcc: bool) -> list[np.ndarray]:
        """What `run` gives, for all frames of one chunk."""
