"""Frames of a signal that arrives hop by hop, and the way back."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WindowShape = Literal["hann", "sqrt_hann", "hamming", "vorbis", "rectangular"]
Padding = Literal["zeros", "reflect"]

_MIN_OVERLAP_SUM = 1e-6


def make_window(shape: WindowShape, size: int) -> np.ndarray:
    """A periodic window, as torch makes them."""
    if shape == "vorbis":
        sine = np.sin(np.pi * (np.arange(size) + 0.5) / size)
        window = np.sin(np.pi / 2 * sine**2)
    elif shape == "rectangular":
        window = np.ones(size)
    elif shape == "hamming":
        window = np.hamming(size + 1)[:-1]
    else:
        window = np.hanning(size + 1)[:-1]
    if shape == "sqrt_hann":
        window = np.sqrt(window)
    return window.astype(np.float32)


def synthesis_window(window: np.ndarray, hop: int) -> np.ndarray:
    """The window with which overlap-adding inverts an analysis by `window`, as in `torch.istft`."""
    places = np.arange(len(window)) % hop
    overlap_sum = np.bincount(places, np.square(window))
    if overlap_sum.min() < _MIN_OVERLAP_SUM:
        raise ValueError(f"windows of this shape and {len(window)} samples leave gaps at a hop of {hop}")
    return (window / overlap_sum[places]).astype(np.float32)


class History:
    """Puts the `count` steps that came before in front of each block. Time is axis 0, and zeros come first."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._past: np.ndarray | None = None

    def __call__(self, block: np.ndarray) -> np.ndarray:
        if self._past is None:
            self._past = np.zeros((self._count, *block.shape[1:]), block.dtype)
        joined = np.concatenate([self._past, block])
        self._past = joined[len(block) :]
        return joined


class Framer:
    """Cuts whole hops `(T * hop,)` into frames `(T, size)`, each of which ends with its hop."""

    def __init__(self, size: int, hop: int, padding: Padding = "zeros") -> None:
        self._size = size
        self._hop = hop
        self._history = History(size - hop)
        self._must_reflect = padding == "reflect"

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        if self._must_reflect:
            self._history(samples[self._hop - 1 : 0 : -1])  # The first hop, mirrored, becomes the past.
            self._must_reflect = False
        joined = self._history(samples)
        if len(joined) == self._size:  # The live case, in which making a view would take longer than the FFT.
            return joined[None]
        return sliding_window_view(joined, self._size)[:: self._hop]


class OverlapAdder:
    """Adds frames `(T, size)`, and gives the `(T * hop,)` samples that no later frame reaches."""

    def __init__(self, size: int, hop: int) -> None:
        self._hop = hop
        self._tail = np.zeros(size - hop, np.float32)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        finished = len(frames) * self._hop
        total = np.concatenate([self._tail, np.zeros(finished, np.float32)])
        for start, frame in zip(range(0, finished, self._hop), frames, strict=True):
            total[start : start + len(frame)] += frame
        self._tail = total[finished:].copy()
        return total[:finished]
