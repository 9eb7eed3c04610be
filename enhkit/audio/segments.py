"""Long recordings as segments with context, for work that needs many seconds at once and bounded memory."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np


def in_segments(blocks: Iterable[np.ndarray], size: int, context: int) -> Iterator[tuple[np.ndarray, slice]]:
    """Samples and the part of them that is new: `size` samples, with `context` on each side where there is any.

    The last part takes all that is left, which is at most `size + context`. `context` must not exceed `size`.
    """
    held: list[np.ndarray] = []
    count = start = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > start + size + context:
            samples = np.concatenate(held) if len(held) > 1 else held[0]
            yield samples[: start + size + context], slice(start, start + size)
            held = [samples[start + size - context :]]
            count, start = len(held[0]), context
    if count:
        yield np.concatenate(held), slice(start, count)


def map_segments(
    function: Callable[[np.ndarray], np.ndarray], blocks: Iterable[np.ndarray], size: int, context: int
) -> Iterator[np.ndarray]:
    """Apply a length-keeping `function` of `(samples, channels)` to each segment; half the context cross-fades."""
    fade = np.sin(np.linspace(0, np.pi / 2, context // 2, dtype=np.float32))[:, None] ** 2
    tail = None
    for samples, new in in_segments(blocks, size, context):
        result = function(samples)
        block = result[new].copy()
        if tail is not None:
            block[: len(fade)] = tail + fade * (block[: len(fade)] - tail)
        tail = result[new.stop : new.stop + len(fade)]
        yield block
