"""Waveforms of any length in bounded memory.

A long waveform is an array that maps a temporary file. Code that reads it through `excerpt` holds only the stretch
that it works on.
"""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import scipy.fft

#: Longer waveforms go to a file. This is 16 MB, or 4 minutes at 16 kHz.
MAX_SAMPLES_IN_MEMORY = 1 << 22
BLOCK_SAMPLES = 1 << 19


class _Mapping(mmap.mmap):
    """A map of one of this module's files, whose pages can be given back at any time."""


def join(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """One float32 waveform from blocks `(samples,)`."""
    blocks = iter(blocks)
    first_blocks = [np.zeros(0, np.float32)]
    count = 0
    for block in blocks:
        first_blocks.append(block.astype(np.float32))
        count += len(block)
        if count > MAX_SAMPLES_IN_MEMORY:
            return _join_in_file(chain(first_blocks, blocks))
    return np.concatenate(first_blocks)


def _join_in_file(blocks: Iterable[np.ndarray]) -> np.ndarray:
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.astype(np.float32).tobytes())
        file.flush()
        mapping = _Mapping(file.fileno(), 0)
    return np.ndarray(len(mapping) // np.float32().itemsize, np.float32, mapping)


def excerpt(waveform: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A float64 copy of the samples from `start` to `stop`, with zeros where they lie outside the waveform."""
    samples = np.zeros(stop - start)
    inside = waveform[max(start, 0) : max(stop, 0)]
    offset = max(-start, 0)
    samples[offset : offset + len(inside)] = inside
    owner: object = waveform
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Mapping) and hasattr(owner, "madvise"):  # Windows has none.
        owner.madvise(mmap.MADV_DONTNEED)
    return samples


def equal_parts(size: int, longest: int) -> list[tuple[int, int]]:
    """The starts and stops of the fewest equal parts of `size` samples that are no longer than `longest`.

    Examples:
        >>> equal_parts(10, 4)
        [(0, 3), (3, 6), (6, 10)]
    """
    count = max(1, math.ceil(size / longest))
    return list(pairwise(size * index // count for index in range(count + 1)))


def blocks_of(waveform: np.ndarray, size: int = BLOCK_SAMPLES) -> Iterator[np.ndarray]:
    """Float64 copies of `size` samples; the last may be shorter."""
    for start in range(0, len(waveform), size):
        yield excerpt(waveform, start, min(start + size, len(waveform)))


def is_silent(waveform: np.ndarray) -> bool:
    """Whether all samples are equal. An offset alone makes no sound."""
    return all((block == waveform[0]).all() for block in blocks_of(waveform))


def frame_powers(waveform: np.ndarray, frame: int) -> np.ndarray:
    """The variance of each whole stretch of `frame` samples."""
    whole = waveform[: len(waveform) // frame * frame]
    blocks = blocks_of(whole, frame * max(1, BLOCK_SAMPLES // frame))
    return np.concatenate([np.zeros(0), *(block.reshape(-1, frame).var(1) for block in blocks)])


def correlate(estimate: np.ndarray, reference: np.ndarray, lags: range, start: int = 0) -> np.ndarray:
    """The sum over n of `estimate[start + n + lag] * reference[n]`, for each of consecutive `lags`."""
    total = np.zeros(len(lags))
    for block in blocks_of(reference):
        around = excerpt(estimate, start + lags[0], start + lags[-1] + len(block))
        size = scipy.fft.next_fast_len(len(around), real=True)
        product = scipy.fft.rfft(around, size) * scipy.fft.rfft(block, size).conj()
        total += scipy.fft.irfft(product, size)[: len(lags)]
        start += len(block)
    return total
