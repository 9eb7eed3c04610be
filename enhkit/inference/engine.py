"""All that inference needs of a model, whether onnxruntime or torch runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

#: Float32 `(channels, samples)` to `(sources, 1, samples)`, at the model's rate. One channel, unless multichannel.
Network = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Traits:
    """A causal model takes 1 to `max_hops` whole hops a call, and its output is `delay` samples late."""

    rate: int
    hop: int
    delay: int
    max_hops: int
    causal: bool
    num_sources: int
    multichannel: bool
    ref_channel: int = 0
    #: Each output has a role of its own, such as speech and music, so outputs are never reordered.
    fixed_order: bool = False
    #: The only number of channels that a multichannel graph takes.
    channels: int | None = None


class Engine(Protocol):
    traits: Traits

    def start(self) -> Network:
        """A causal model with a fresh state of its own, or a non-causal one, which takes whole signals."""
