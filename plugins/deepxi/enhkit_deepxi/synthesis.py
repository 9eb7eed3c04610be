"""Audio from gains that are already known."""

from collections.abc import Iterable, Iterator

import numpy as np

import enhkit
from enhkit import Engine, Traits
from enhkit.inference import Network
from enhkit_deepxi.network import Transform

_MAX_HOPS = 256


class _GainEngine(Engine):
    """An engine that multiplies one signal's spectra by `gains`, in order.

    Frames before the first gain and after the last one take the nearest gain.
    """

    def __init__(self, gains: Iterator[np.ndarray], transform: Transform) -> None:
        hop = transform.hop
        self._transform = transform
        self._early = (transform.window - 1) // hop  # The frames that start before sample 0.
        lead = self._early * hop
        self.traits = Traits(transform.rate, hop, lead, _MAX_HOPS, causal=True, num_sources=1, multichannel=False)
        # The window with which overlap-add inverts the analysis, as one row for each hop.
        taper = np.pad(transform.taper, (0, lead + hop - transform.window)).reshape(-1, hop)
        self._synthesis_taper = taper / np.square(taper).sum(0)
        self._past = np.zeros(lead, np.float32)
        self._overlap = np.zeros((self._early, hop), np.float32)
        self._gains = gains
        first = next(gains, np.ones((1, transform.bins), np.float32))
        self._pending_gains = np.pad(first, ((self._early, 0), (0, 0)), "edge")

    def start(self, **embeddings: np.ndarray) -> Network:
        return self._apply

    def _apply(self, signals: np.ndarray) -> np.ndarray:
        """Analyse whole hops, `(1, N)`, apply their gains, and overlap-add them to `(1, 1, N)`."""
        transform = self._transform
        count = signals.shape[1] // transform.hop
        samples = np.concatenate([self._past, signals[0]])
        self._past = samples[signals.shape[1] :]
        spectra = transform.analyse(samples, count) * self._take_gains(count)
        windows = np.fft.irfft(spectra, transform.fft)[:, : transform.window]
        windows = np.pad(windows, ((0, 0), (0, self._synthesis_taper.size - transform.window)))
        hops = windows.reshape(count, -1, transform.hop) * self._synthesis_taper
        total = np.pad(self._overlap, ((0, count), (0, 0)))
        for place in range(self._early + 1):
            total[place : place + count] += hops[:, place]
        self._overlap = total[count:]
        return total[:count].reshape(1, 1, -1)

    def _take_gains(self, count: int) -> np.ndarray:
        while len(self._pending_gains) <= count:
            self._pending_gains = np.concatenate([self._pending_gains, next(self._gains, self._pending_gains[-1:])])
        taken = self._pending_gains[:count]
        self._pending_gains = self._pending_gains[count:]
        return taken


def apply_gains(
    blocks: Iterable[np.ndarray], rate: int, gains: Iterator[np.ndarray], transform: Transform
) -> Iterator[np.ndarray]:
    """One channel's blocks, `(samples,)`, times gains `(frames, bins)` of frames that start at sample 0.

    They pass through enhkit's own pipeline, which keeps the rate, the length and the band above the model's.
    """
    model = enhkit.load(_GainEngine(gains, transform))
    return (estimates[0, :, 0] for estimates in model.run_blocks(blocks, rate))
