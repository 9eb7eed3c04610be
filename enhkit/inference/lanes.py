"""Calling networks: one at a time, or those of many recordings together.

A lane is one network with its queue of work. A recording has one lane, or one for each channel or chunk.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from enhkit.errors import EnhkitError
from enhkit.inference.engine import Engine, Network
from enhkit.traits import Traits

#: Picks rows of a block.
Rows = slice | list[int]


@dataclass(frozen=True)
class Networks:
    """Where one recording's networks come from: an engine, and the embeddings of the recording's `once` inputs."""

    engine: Engine
    embeddings: Mapping[str, np.ndarray]

    def new_lane(self) -> "Lane":
        return Lane(self.engine.start(**self.embeddings), self.engine.traits)


def lane_rows(traits: Traits, channels: int) -> list[Rows]:
    """The rows of a block that each network gets. A one-channel model has one for each channel."""
    if traits.multichannel or channels == 1:
        return [slice(None)]
    aligned = range(channels, channels + len(traits.named("aligned")))
    return [[channel, *aligned] for channel in range(channels)]


def no_estimates(traits: Traits, channels: int) -> np.ndarray:
    """Estimates of no samples, for a recording of `channels`."""
    return np.zeros((traits.num_sources, count_out_channels(traits, channels), 0), np.float32)


def count_out_channels(traits: Traits, channels: int) -> int:
    return traits.out_channels or (1 if traits.multichannel else channels)


class Lane:
    """A network, the signals that wait for it, and the estimates that it has given."""

    def __init__(self, network: Network, traits: Traits) -> None:
        self.network = network
        #: The samples that are yet to be run.
        self.remaining = 0
        self._longest_call = traits.hop * traits.max_hops if traits.causal else None
        self._num_sources = traits.num_sources
        self._out_channels = traits.out_channels or 1
        self._signals = np.zeros((0, 0), np.float32)
        self._estimates: list[np.ndarray] = []

    def put(self, signals: np.ndarray) -> None:
        """Take `(rows, n)`, with at least one sample, once all that came before is finished."""
        self._signals = signals
        self.remaining = signals.shape[1]

    def next_signals(self, size: int | None = None) -> np.ndarray:
        """The signals for one call: the next `size` samples, or as many as the network takes."""
        size = size or self.remaining
        if self._longest_call and size > self._longest_call:
            size = self._longest_call
        total = self._signals.shape[1]
        if size == total:
            return self._signals
        start = total - self.remaining
        return self._signals[:, start : start + size]

    def receive(self, signals: np.ndarray, estimates: np.ndarray) -> None:
        """Keep what the network made of `next_signals`."""
        expected = (self._num_sources, self._out_channels, signals.shape[1])
        if estimates.shape != expected:
            raise EnhkitError(
                f"the model gave the shape {estimates.shape}, and must give (sources, channels, samples), "
                f"here {expected}"
            )
        self._estimates.append(estimates.astype(np.float32, copy=False))
        self.remaining -= expected[2]

    def finish(self) -> np.ndarray:
        """Run whatever still waits, and give the estimates for all that was `put`."""
        while self.remaining:
            signals = self.next_signals()
            self.receive(signals, self.network(signals))
        estimates = self._estimates
        self._estimates = []
        return estimates[0] if len(estimates) == 1 else np.concatenate(estimates, -1)


def run_together(engine: Engine, lanes: Iterable[Lane]) -> None:
    """Run all that waits in `lanes`, in shared calls. Causal lanes all get the same number of samples in a call."""
    waiting = list(lanes)
    while waiting := [lane for lane in waiting if lane.remaining]:
        size = min(lane.remaining for lane in waiting) if engine.traits.causal else None
        signals = [lane.next_signals(size) for lane in waiting]
        results = engine.run_many([lane.network for lane in waiting], signals)
        for lane, rows, estimates in zip(waiting, signals, results, strict=True):
            lane.receive(rows, estimates)
