"""One recording, from its audio to the output that was asked for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import tee
from pathlib import Path

import numpy as np

from enhkit.audio import AudioReader, AudioWriter
from enhkit_deepxi.estimation import Estimate, estimates
from enhkit_deepxi.gains import GainName, tabled_gain
from enhkit_deepxi.matfiles import XiFile, write_mat
from enhkit_deepxi.network import XiNetwork
from enhkit_deepxi.summary import Summary
from enhkit_deepxi.synthesis import apply_gains


def _channel(blocks: Iterator[np.ndarray], index: int) -> Iterator[np.ndarray]:
    return (block[:, index] for block in blocks)


class Recording:
    """Reads the audio once. Each channel has its own ξ, from the network or from the file `xi`."""

    def __init__(self, reader: AudioReader, network: XiNetwork, xi: Path | None) -> None:
        self._reader = reader
        self._network = network
        self._bins = network.transform.bins
        self._given = None if xi is None else XiFile(xi, self._bins, reader.channels)
        self.summaries = [Summary(self._bins) for _ in range(reader.channels)]

    def _estimates(self, blocks: Iterator[np.ndarray], channel: int) -> Iterator[Estimate]:
        source = None if self._given is None else partial(self._given.take, channel)
        parts = estimates(self._network, _channel(blocks, channel), self._reader.rate, source)
        return map(self.summaries[channel].add, parts)

    def _check_given(self) -> None:
        if self._given is not None:
            self._given.check_used()

    def write_audio(self, path: Path, gain: GainName) -> None:
        """Write the recording with `gain` applied to each channel."""
        reader = self._reader
        # Each channel needs the blocks twice: to estimate its gains, and to apply them.
        copies = iter(tee(reader.blocks(), 2 * reader.channels))
        channels = []
        for index in range(reader.channels):
            gains = (tabled_gain(gain, part.xi) for part in self._estimates(next(copies), index))
            samples = _channel(next(copies), index)
            channels.append(apply_gains(samples, reader.rate, gains, self._network.transform))
        with AudioWriter(path, reader.rate, reader.channels, like=reader.info) as writer:
            for blocks in zip(*channels, strict=True):
                writer.write(np.stack(blocks, 1))
            self._check_given()

    def write_matrix(self, path: Path, name: str, values: Callable[[Estimate], np.ndarray]) -> None:
        """Write the `values` of all frames as the variable `name`."""
        copies = tee(self._reader.blocks(), self._reader.channels)
        channels = [[np.zeros((0, self._bins), np.float32)] for _ in copies]
        streams = [self._estimates(blocks, index) for index, blocks in enumerate(copies)]
        for parts in zip(*streams, strict=True):
            for channel, part in zip(channels, parts, strict=True):
                channel.append(values(part))
        self._check_given()
        write_mat(path, name, [np.concatenate(channel) for channel in channels])
