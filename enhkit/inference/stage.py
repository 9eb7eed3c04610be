"""The interface of every step between a recording and its estimates, and a queue of samples for such steps."""

from typing import Protocol

import numpy as np


class Stage(Protocol):
    """Each `put` is followed by one `take`. Between the two, the networks of many recordings can share their calls."""

    def put(self, block: np.ndarray, last: bool = False) -> None:
        """Take float32 `(rows, n)`: the mixture's channels, then each aligned input.

        A stage may keep `block`, so the caller must not change it afterwards.
        """

    def take(self) -> np.ndarray:
        """The estimates that are now ready, `(sources, channels, m)`; after the `last` block, all the rest.

        Joined, the results are aligned with the input and as long.
        """


class Queue:
    """Samples along the last axis, waiting for the estimates that belong to them."""

    def __init__(self) -> None:
        self._blocks: list[np.ndarray] = []
        self.size = 0

    def put(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self.size += block.shape[-1]

    def peek(self, count: int) -> np.ndarray:
        """The oldest `count` samples, or all if there are fewer."""
        if self._blocks[0].shape[-1] < count and len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks, -1)]
        return self._blocks[0][..., :count]

    def take(self, count: int) -> np.ndarray:
        """As `peek`, and remove them."""
        taken = self.peek(count)
        self._blocks[0] = self._blocks[0][..., count:]
        self.size -= taken.shape[-1]
        return taken
