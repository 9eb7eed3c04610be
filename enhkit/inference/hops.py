"""A causal model, fed whole hops."""

import numpy as np

from enhkit.inference.engine import Engine, Network
from enhkit.inference.silence import SilenceGate


class Hops:
    """Takes blocks of any size and removes the model's delay. A one-channel model runs on each channel apart."""

    def __init__(self, engine: Engine, channels: int) -> None:
        self._traits = traits = engine.traits
        groups = [slice(None)] if traits.multichannel else [slice(index, index + 1) for index in range(channels)]
        self._lanes: list[tuple[slice, Network]] = [(group, SilenceGate(engine.start(), traits)) for group in groups]
        self._pending = np.zeros((channels, 0), np.float32)
        self._early = traits.delay  # Output that is still to come from before the first sample.

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        hop, most = self._traits.hop, self._traits.hop * self._traits.max_hops
        if self._pending.size:
            block = np.concatenate([self._pending, block], 1)
        end = None
        if last:
            end = block.shape[1] + self._traits.delay
            block = np.pad(block, ((0, 0), (0, self._traits.delay + -end % hop)))
        size = block.shape[1] // hop * hop
        self._pending = block[:, size:]
        estimates = np.empty((self._traits.num_sources, len(self._lanes), size), np.float32)
        for start in range(0, size, most):
            span = slice(start, min(start + most, size))
            for group, network in self._lanes:
                estimates[:, group, span] = network(block[group, span])
        early, self._early = self._early, max(self._early - size, 0)
        return estimates[..., early:end]
