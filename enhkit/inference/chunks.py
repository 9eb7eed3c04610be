"""A model that needs whole signals, run on cross-faded chunks of a recording of any length."""

import numpy as np

from enhkit.inference.engine import Engine, Network
from enhkit.inference.hops import Hops
from enhkit.inference.silence import keep_silence
from enhkit.inference.stage import Queue

CHUNK_SECONDS = 10.0
OVERLAP = 0.2  # Of a chunk.


class Chunks:
    """A recording no longer than one chunk goes through the model whole."""

    def __init__(self, engine: Engine, channels: int, seconds: float) -> None:
        self._engine, traits = engine, engine.traits
        self._size = round(seconds * traits.rate)
        self._overlap = round(OVERLAP * self._size)
        self._fade = np.sin(np.linspace(0, np.pi / 2, self._overlap + 2, dtype=np.float32)[1:-1]) ** 2
        self._nothing = np.zeros((traits.num_sources, 1 if traits.multichannel else channels, 0), np.float32)
        self._waiting, self._tail = Queue(), self._nothing
        self._channels = channels
        self._network: Network | None = None

    def _build_network(self, whole: bool) -> Network:
        traits = self._engine.traits
        network: Network = self._run
        if traits.num_sources > 1 and not traits.fixed_order and not whole:
            from enhkit.inference.talkers import TalkerTracker

            network = TalkerTracker(network, traits, self._overlap)
        if self._channels == 1 or traits.multichannel:
            return network
        if traits.num_sources == 1 or traits.fixed_order:
            return lambda mixture: np.concatenate([self._run(channel[None]) for channel in mixture], 1)
        from enhkit.inference.channels import separate_channels

        return lambda mixture: separate_channels(lambda mono: network(mono[None])[:, 0], mixture, traits.rate)

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        self._waiting.put(block)
        ready, step = [self._nothing], self._size - self._overlap
        while self._waiting.size > self._size:
            estimates = self._faded_in(self._waiting.peek(self._size), last=False)
            self._waiting.take(step)
            ready.append(estimates[..., :step])
            self._tail = estimates[..., step:]
        if last and self._waiting.size:
            ready.append(self._faded_in(self._waiting.take(self._size), last=True))
        return np.concatenate(ready, -1)

    def _faded_in(self, chunk: np.ndarray, last: bool) -> np.ndarray:
        self._network = self._network or self._build_network(whole=last)
        estimates = self._network(chunk)
        if not self._tail.size:
            return estimates
        start = self._tail + self._fade * (estimates[..., : self._overlap] - self._tail)
        return np.concatenate([start, estimates[..., self._overlap :]], -1)

    def _run(self, mixture: np.ndarray) -> np.ndarray:
        traits = self._engine.traits
        if traits.causal:
            return Hops(self._engine, len(mixture)).push(mixture, last=True)
        if not mixture.any():
            return np.zeros((traits.num_sources, 1, mixture.shape[1]), np.float32)
        return keep_silence(mixture, self._engine.start()(mixture), traits)
