"""One recording, from its audio to the output that was asked for."""

from collections.abc import Iterator
from functools import partial
from itertools import tee
from pathlib import Path

import numpy as np
import torch

from enhkit.audio import AudioReader, AudioWriter
from enhkit_deepxi.estimation import Estimate, Estimator
from enhkit_deepxi.matfiles import XiFile, write_mat
from enhkit_deepxi.summary import Summary
from enhkit_deepxi.synthesis import apply_gains


def _channel(blocks: Iterator[np.ndarray], index: int) -> Iterator[np.ndarray]:
    return (block[:, index] for block in blocks)


class Recording:
    """Reads the audio once. Each channel has its own ξ, from the network or from the file `xi`."""

    def __init__(self, reader: AudioReader, estimator: Estimator, xi: Path | None) -> None:
        self._reader, self._estimator = reader, estimator
        self._bins = estimator.model.space.size
        self._given = None if xi is None else XiFile(xi, self._bins, reader.channels)
        self.summaries = [Summary(self._bins) for _ in range(reader.channels)]

    def _estimates(self, blocks: Iterator[np.ndarray], channel: int) -> Iterator[Estimate]:
        source = None if self._given is None else partial(self._given.take, channel)
        estimates = self._estimator.estimates(_channel(blocks, channel), self._reader.rate, source)
        return map(self.summaries[channel].add, estimates)

    def _check_given(self) -> None:
        if self._given is not None:
            self._given.check_used()

    def write_audio(self, path: Path) -> None:
        reader, estimator = self._reader, self._estimator
        copies, channels = iter(tee(reader.blocks(), 2 * reader.channels)), []
        for index in range(reader.channels):
            gains = (estimator.separator.gain(part.xi_db) for part in self._estimates(next(copies), index))
            audio = _channel(next(copies), index)
            channels.append(apply_gains(audio, reader.rate, gains, estimator.stft, estimator.model.rate))
        with AudioWriter(path, reader.rate, reader.channels, like=reader.info) as writer:
            for blocks in zip(*channels, strict=True):
                writer.write(np.stack(blocks, 1))
            self._check_given()

    def write_matrix(self, path: Path, output: str) -> None:
        """`output` is `raw`, `xi_hat` or `gain`."""
        separator, copies = self._estimator.separator, tee(self._reader.blocks(), self._reader.channels)
        channels = [[torch.zeros(0, self._bins)] for _ in copies]
        for parts in zip(*(self._estimates(blocks, index) for index, blocks in enumerate(copies)), strict=True):
            for channel, part in zip(channels, parts, strict=True):
                if output == "xi_hat":
                    channel.append(part.xi)
                else:
                    channel.append((separator.gain if output == "gain" else separator.target.from_db)(part.xi_db))
        self._check_given()
        name = separator.gain.name if output == "gain" else output
        write_mat(path, name, [torch.cat(channel).numpy() for channel in channels])
