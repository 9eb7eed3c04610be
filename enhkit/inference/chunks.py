"""A model that needs whole signals, run on cross-faded chunks of a recording of any length."""

import math
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from enhkit.inference.chunker import Chunker, CrossFade
from enhkit.inference.lanes import Lane, Networks, lane_rows, no_estimates
from enhkit.inference.silence import keep_silence

#: How much audio a non-causal model is given at a time, by default.
CHUNK_SECONDS = 10.0
OVERLAP = 0.1  # Of a chunk.
#: The most chunks that a process runs side by side, for all its recordings. Each needs memory of its own.
MAX_WORKERS = 4
_WORKER_SLOTS = threading.BoundedSemaphore(MAX_WORKERS)


class WholeSignal:
    """One call of a non-causal network on `signals`, whose first `channels` rows are the mixture."""

    def __init__(self, networks: Networks, signals: np.ndarray, channels: int) -> None:
        self._traits = networks.engine.traits
        self._mixture = signals[:channels]
        self._future: Future[np.ndarray] | None = None
        self._silent = not self._mixture.any()
        self.lane = networks.new_lane()
        if not self._silent:
            self.lane.put(signals)

    def begin(self, pool: ThreadPoolExecutor) -> None:
        """Run it in the background."""

        def run() -> np.ndarray:
            with _WORKER_SLOTS:
                return self._run()

        self._future = pool.submit(run)

    def estimates(self) -> np.ndarray:
        return self._run() if self._future is None else self._future.result()

    def _run(self) -> np.ndarray:
        traits = self._traits
        if self._silent:
            return np.zeros((traits.num_sources, traits.out_channels or 1, self._mixture.shape[1]), np.float32)
        return keep_silence(self._mixture, self.lane.finish(), traits)


@dataclass(frozen=True)
class _Pending:
    """The calls for one chunk, and the chunk's own part of their results."""

    calls: list[WholeSignal]
    own: slice


class Chunks:
    """For a model whose outputs keep their order. A recording no longer than one chunk goes through it whole.

    With several `workers`, as many calls run at once, in threads. The result is the same.
    """

    def __init__(self, networks: Networks, channels: int, seconds: float, workers: int = 1) -> None:
        traits = networks.engine.traits
        size = round(seconds * traits.rate)
        overlap = round(OVERLAP * size)
        self._networks = networks
        self._rows = lane_rows(traits, channels)
        self._channels_per_call = channels // len(self._rows)
        self._chunker = Chunker(size - overlap, after=overlap)
        self._fade = CrossFade(overlap)
        self._no_estimates = no_estimates(traits, channels)
        self._workers = min(workers, MAX_WORKERS)
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[_Pending] = deque()
        self._ended = False

    @property
    def lanes(self) -> list[Lane]:
        return [] if self._pool else [call.lane for pending in self._pending for call in pending.calls]

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._ended = last
        for chunk in self._chunker.push(block, last):
            calls = [WholeSignal(self._networks, chunk.samples[rows], self._channels_per_call) for rows in self._rows]
            self._pending.append(_Pending(calls, chunk.own))
            is_only_call = chunk.last and len(calls) == 1
            if self._workers > 1 and self._pool is None and not is_only_call:
                self._pool = ThreadPoolExecutor(self._workers)
            if self._pool is not None:
                for call in calls:
                    call.begin(self._pool)

    def take(self) -> np.ndarray:
        # Enough chunks are left running to keep every worker busy while the caller reads and writes.
        left_running = 0 if self._ended or self._pool is None else math.ceil(self._workers / len(self._rows))
        ready = [self._no_estimates]
        while len(self._pending) > left_running:
            pending = self._pending.popleft()
            estimates = np.concatenate([call.estimates() for call in pending.calls], 1)
            ready.append(self._fade.join(estimates, pending.own))
        if self._ended and self._pool is not None:
            self._pool.shutdown()
        return np.concatenate(ready, -1)
