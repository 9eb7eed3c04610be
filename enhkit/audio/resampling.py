"""Changing the rate with soxr. N samples become N * new_rate / rate, rounded, with no delay."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Change a signal's sample rate, without delaying it.

    Args:
        samples: `(samples,)` or `(samples, channels)`.
        rate: Its rate in Hz.
        new_rate: The rate wanted.

    Returns:
        The signal at `new_rate`; the same array if the rates are equal.

    Examples:
        >>> resample(np.zeros((441, 2), np.float32), 44100, 16000).shape
        (160, 2)
    """
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def resample_blocks(blocks: Iterable[np.ndarray], rate: float, new_rate: float) -> Iterator[np.ndarray]:
    """Change the sample rate of a signal that comes in blocks.

    Args:
        blocks: Each `(samples,)` or `(samples, channels)`.
        rate: Their rate in Hz.
        new_rate: The rate wanted.

    Yields:
        Float32 blocks which, joined, equal `resample` of the joined input. None is empty.
    """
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
