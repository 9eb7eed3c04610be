"""Changing the rate with soxr. N samples become N * new_rate / rate, rounded, with no delay."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """`(samples,)` or `(samples, channels)` at another rate."""
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def resample_blocks(blocks: Iterable[np.ndarray], rate: float, new_rate: float) -> Iterator[np.ndarray]:
    """Float32 blocks which, joined, equal `resample` of the joined input. None is empty."""
    if rate == new_rate:
        yield from filter(len, blocks)
        return
    stream = None
    for block in blocks:
        block = np.ascontiguousarray(block, np.float32)
        stream = stream or soxr.ResampleStream(rate, new_rate, block.shape[1] if block.ndim > 1 else 1)
        if len(resampled := stream.resample_chunk(block)):
            yield resampled
    if stream and len(rest := stream.resample_chunk(block[:0], last=True)):
        yield rest
