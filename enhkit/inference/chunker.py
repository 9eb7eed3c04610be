"""Cutting a recording of any length into chunks, for work that needs many seconds at once, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from enhkit.inference.stage import Queue

#: Given a chunk's samples from the start of its own part on, how many of them it owns.
Cut = Callable[[np.ndarray], int]


@dataclass(frozen=True)
class Chunk:
    """A piece of a recording, with some context on each side.

    Attributes:
        samples: The piece and its context.
        own: Where the piece itself lies in `samples`. The own parts of all chunks cover the recording once.
        last: Whether the recording ends with this chunk.
    """

    samples: np.ndarray
    own: slice
    last: bool


class Chunker:
    """Takes blocks with time on the last axis, as a stage does. `in_chunks` explains the arguments."""

    def __init__(self, size: int, before: int = 0, after: int = 0, cut: Cut | None = None) -> None:
        if size < 1 or min(before, after) < 0:
            raise ValueError(f"a chunk needs a size of 1 or more and no negative context, not {size, before, after}")
        self._size = size
        self._before = before
        self._after = after
        self._cut = cut
        self._waiting = Queue()
        self._start = 0  # Of the next chunk's own part, among the waiting samples.

    def push(self, block: np.ndarray, last: bool = False) -> Iterator[Chunk]:
        """The chunks that `block` completes, and with `last` the rest of the recording. Exhaust the iterator."""
        self._waiting.put(block)
        while self._waiting.size > (length := self._start + self._size + self._after):
            samples = self._waiting.peek(length)
            owned = self._size if self._cut is None else self._cut(samples[..., self._start :])
            own = slice(self._start, self._start + owned)
            self._start = min(self._before, own.stop)
            self._waiting.take(own.stop - self._start)
            yield Chunk(samples, own, last=False)
        if last and self._waiting.size:
            own = slice(self._start, self._waiting.size)
            yield Chunk(self._waiting.take(own.stop), own, last=True)


class CrossFade:
    """Joins the results of consecutive chunks: each fades out over `size` samples of context as the next fades in."""

    def __init__(self, size: int) -> None:
        angles = np.linspace(0, np.pi / 2, size + 2, dtype=np.float32)[1:-1]
        self._rise = np.sin(angles) ** 2
        self._tail: np.ndarray | None = None

    def join(self, result: np.ndarray, own: slice) -> np.ndarray:
        """The finished samples of a chunk's `own` part, given its `result`, with time on the last axis."""
        size = len(self._rise)
        finished = result[..., own].copy()
        if self._tail is not None:
            finished[..., :size] = self._tail + self._rise * (finished[..., :size] - self._tail)
        self._tail = result[..., own.stop : own.stop + size].copy()
        return finished


def in_chunks(
    blocks: Iterable[np.ndarray], size: int, before: int = 0, after: int = 0, cut: Cut | None = None
) -> Iterator[Chunk]:
    """Cut a recording into chunks with context, in bounded memory. They do not depend on how the blocks were cut.

    Args:
        blocks: `(samples,)` or `(samples, channels)`. The chunks have the same layout.
        size: The samples that a chunk owns. The last owns all that is left, which is at most `size + after`.
        before: Samples of context in front of the own part, where the recording has any.
        after: Samples of context behind it.
        cut: Ends a chunk early, such as at a pause. It gets the `size + after` samples from the start of the own
            part on, and returns a number from 1 to `size`.

    Returns:
        The chunks in order. Their own parts cover the recording once.

    Examples:
        >>> for chunk in in_chunks([np.arange(6)], size=3, before=1, after=1):
        ...     print(chunk.samples, chunk.samples[chunk.own])
        [0 1 2 3] [0 1 2]
        [2 3 4 5] [3 4 5]
    """
    chunker = Chunker(size, before, after, None if cut is None else lambda samples: cut(samples.T))

    def chunks() -> Iterator[Chunk]:
        block = None
        for block in blocks:
            yield from chunker.push(block.T)
        if block is not None:
            yield from chunker.push(block[:0].T, last=True)

    return (replace(chunk, samples=chunk.samples.T) for chunk in chunks())


def map_chunks(
    function: Callable[[np.ndarray], np.ndarray], blocks: Iterable[np.ndarray], size: int, context: int
) -> Iterator[np.ndarray]:
    """Apply a function to a recording chunk by chunk, and cross-fade its results over half the context.

    Args:
        function: Takes a chunk with its context, and returns as many samples. It gets the chunks in order.
        blocks: `(samples,)` or `(samples, channels)`.
        size: The samples in a chunk, without its context.
        context: Samples of context on each side.

    Yields:
        The result in blocks, `(samples,)` or `(samples, channels)`.

    Examples:
        >>> np.concatenate(list(map_chunks(np.negative, [np.arange(5.0) + 1], size=2, context=2))).tolist()
        [-1.0, -2.0, -3.0, -4.0, -5.0]
    """
    fade = CrossFade(min(context // 2, size))
    for chunk in in_chunks(blocks, size, context, context):
        yield fade.join(function(chunk.samples).T, chunk.own).T
