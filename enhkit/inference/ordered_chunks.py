"""A separator whose sources come in any order, run on chunks. Each chunk's order depends on those before it."""

import numpy as np

from enhkit.inference.channels import separate_channels
from enhkit.inference.chunker import Chunk, Chunker, CrossFade
from enhkit.inference.chunks import WholeSignal
from enhkit.inference.engine import Network
from enhkit.inference.hops import Hops
from enhkit.inference.lanes import Lane, Networks, no_estimates
from enhkit.installation import saying_what_to_install

#: Of a chunk. It is longer than a cross-fade needs, because the order of the sources is judged by it.
OVERLAP = 0.2


class OrderedChunks:
    """Keeps each talker on one output, from chunk to chunk and in all channels."""

    def __init__(self, networks: Networks, channels: int, seconds: float) -> None:
        self._traits = networks.engine.traits
        size = round(seconds * self._traits.rate)
        self._networks = networks
        self._channels = channels
        self._overlap = round(OVERLAP * size)
        self._chunker = Chunker(size - self._overlap, after=self._overlap)
        self._fade = CrossFade(self._overlap)
        self._chunks: list[Chunk] = []
        self._tracker: Network | None = None
        #: Empty, because its calls cannot be shared with other recordings.
        self.lanes: list[Lane] = []

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._chunks = list(self._chunker.push(block, last))

    def take(self) -> np.ndarray:
        ready = [self._fade.join(self._separate(chunk), chunk.own) for chunk in self._chunks]
        return np.concatenate([no_estimates(self._traits, self._channels), *ready], -1)

    def _separate(self, chunk: Chunk) -> np.ndarray:
        if self._tracker is None and not chunk.last:
            with saying_what_to_install():
                from enhkit.inference.talkers import TalkerTracker  # SciPy takes a second to import.

            self._tracker = TalkerTracker(self._run, self._traits, self._overlap)
        network = self._tracker or self._run
        if self._channels == 1 or self._traits.multichannel:
            return network(chunk.samples)
        mixture, aligned = np.split(chunk.samples, [self._channels])

        def separate_mono(mono: np.ndarray) -> np.ndarray:
            return network(np.vstack([mono, aligned]))[:, 0]

        return separate_channels(separate_mono, mixture, self._traits.rate)

    def _run(self, signals: np.ndarray) -> np.ndarray:
        channels = self._channels if self._traits.multichannel else 1
        if not self._traits.causal:
            return WholeSignal(self._networks, signals, channels).estimates()
        hops = Hops(self._networks, channels)
        hops.put(signals, last=True)
        return hops.take()
