"""Live use: blocks of any size in, the same audio as `enhance` out."""

from collections.abc import Callable

import numpy as np

from enhkit.errors import InputError
from enhkit.inference.arrays import Samples, from_estimates, like, to_array, to_block
from enhkit.inference.engine import Traits
from enhkit.inference.stage import Stage


class Stream:
    """Made by `model.stream(rate)`. Streams share their model and nothing else; give each to one thread at a time.

    Results have the type and layout of the blocks; a model with several sources puts them on a first axis.
    """

    def __init__(self, build: Callable[[int], Stage], traits: Traits, rate: int, latency: int) -> None:
        self.rate = rate
        #: The most samples, at `rate`, that are held back at any time; resampling is included.
        self.latency = latency
        self._build, self._traits = build, traits
        self._stage: Stage | None = None
        self._channels = self._position = 0
        self._latest: Samples = np.zeros(0, np.float32)

    def push(self, block: Samples) -> Samples:
        """Take `(samples,)` or `(samples, channels)`, and return the samples that are ready, which may be none."""
        return self._advance(block, False)

    def flush(self) -> Samples:
        """Return what is held back. The next `push` begins a new recording."""
        rest = self._advance(self._latest[:0], True)
        self._stage = None
        return rest

    def _advance(self, block: Samples, last: bool) -> Samples:
        array = to_array(block)
        channels = 1 if array.ndim == 1 else array.shape[1]
        if self._stage is None:
            self._stage, self._channels, self._position = self._build(channels), channels, 0
        elif channels != self._channels:
            raise InputError(f"this stream began with {self._channels} channel(s), and this block has {channels}")
        estimates = self._stage.push(to_block(array, self.rate, self._position), last)
        self._position, self._latest = self._position + len(array), block
        result = from_estimates(estimates, array.ndim == 1 or self._traits.multichannel, array.dtype)
        return like(result[0] if len(result) == 1 else result, block)
