"""FIR filters that take blocks of any size. soxr holds back up to 37 ms, which is too long for live use."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

HALF_WIDTH = 24  # Of the resampling kernel, in samples at the lower rate: 1.5 ms at 16 kHz.
# Flat to 0.81 of the lower Nyquist frequency and 70 dB down at it, so a model hears no aliasing.
CUTOFF, KAISER_BETA = 0.9, 7.0


def polyphase_matrix(kernel: np.ndarray, up: int, down: int, lead: int, periods: int) -> tuple[np.ndarray, int]:
    """The matrix that makes `periods * up` outputs of a `Fir` from a row of inputs, and how many of those are past."""
    row = periods * up
    first, last = -((len(kernel) - 1 - lead) // up), ((row - 1) * down + lead) // up
    taps = np.arange(row) * down - np.arange(first, last + 1)[:, None] * up + lead
    return np.pad(kernel, 1).astype(np.float32)[taps.clip(-1, len(kernel)) + 1], -first


class Fir:
    """`y[m] = sum(x[j] * kernel[m * down - j * up + lead])` along the last axis, given as soon as its inputs are in.

    Each row of outputs is one row of inputs times a fixed matrix, so that a long block is a single matrix product.
    """

    def __init__(self, kernel: np.ndarray, up: int = 1, down: int = 1, lead: int = 0) -> None:
        #: The arguments, for whatever builds the same filter.
        self.design = (kernel, up, down, lead)
        self._up, self._down, self._lead = up, down, lead
        periods = max(1, max(len(kernel) // up // 2, 32) // down)
        self._stride, self._row = periods * down, periods * up
        self._matrix, self._history = polyphase_matrix(kernel, up, down, lead, periods)
        self._held: np.ndarray | None = None  # The inputs from the start of the unfinished row on.
        self._zeros = np.zeros(0, np.float32)  # They fill the last row.
        self._received = self._given = 0

    def push(self, block: np.ndarray) -> np.ndarray:
        shape = block.shape[:-1]
        width = len(self._matrix)
        if self._held is None:
            self._held = np.zeros((*shape, self._history), np.float32)
            self._zeros = np.zeros((*shape, self._stride + width), np.float32)
        self._received += block.shape[-1]
        ready = max(0, -((self._lead - self._received * self._up) // self._down))
        skip = self._given % self._row
        count = skip + ready - self._given
        rows = -(-count // self._row)

        padded = np.concatenate((self._held, block, self._zeros), -1, dtype=np.float32)
        padded = np.ascontiguousarray(padded)
        strides = (*padded.strides[:-1], self._stride * padded.itemsize, padded.itemsize)
        windows = np.ndarray((*shape, rows, width), np.float32, padded, 0, strides)
        output = np.dot(windows.reshape(-1, width), self._matrix)

        self._held = padded[..., count // self._row * self._stride : -self._stride - width]
        self._given = ready
        return output.reshape(*shape, rows * self._row)[..., skip:count]

    def hold(self, values: np.ndarray, count: int) -> np.ndarray:
        """Given a value for each input of the last push, the newest one that each of its `count` outputs had seen."""
        start = (self._given - count) * self._down + self._lead - (self._received - values.shape[-1]) * self._up
        if self._down == 1:
            return values.repeat(self._up, -1)[..., start : start + count]
        return values.take(np.arange(start, start + count * self._down, self._down) // self._up, -1)


class RoundTrip:
    """Resampling to a model's rate and back, aligned with the input.

    An odd rate is taken to within 0.1% of the model's, which keeps the matrices small; the way back is exact.
    """

    def __init__(self, rate: int, model_rate: int) -> None:
        slower = Fraction(min(rate, model_rate), max(rate, model_rate)).limit_denominator(1280)
        #: Samples at the model's rate for each sample of the input.
        self.ratio = slower if rate > model_rate else 1 / slower
        up, down = self.ratio.as_integer_ratio()
        half = HALF_WIDTH * max(up, down)
        kernel = np.sinc(CUTOFF * np.linspace(-HALF_WIDTH, HALF_WIDTH, 2 * half + 1))
        kernel *= np.kaiser(2 * half + 1, KAISER_BETA)
        kernel /= kernel.sum()
        self.there, self.back = Fir(kernel * up, up, down, half), Fir(kernel * down, down, up, half)
        #: How far both filters together look ahead, in samples of the input.
        self.latency = Fraction(2 * half, up)

    def whole_samples(self, hop: int) -> int:
        """The fewest samples of the input that make a whole number of hops at the model's rate."""
        return (hop / self.ratio).numerator


def at_model_rate(blocks: Iterable[np.ndarray], rate: int, model_rate: int) -> Iterator[np.ndarray]:
    """Float32 blocks `(samples,)` or `(samples, channels)`, resampled as they are on their way to a network.

    N samples become N * `RoundTrip(rate, model_rate).ratio`, rounded, with no delay.
    """
    trip = RoundTrip(rate, model_rate)
    if trip.ratio == 1:
        yield from blocks
        return
    block = None
    received = given = 0
    for block in blocks:
        resampled = trip.there.push(block.T).T
        received += len(block)
        given += len(resampled)
        yield resampled
    if block is not None:
        silence = np.zeros((int(trip.latency) + 1, *block.shape[1:]), np.float32)
        yield trip.there.push(silence.T).T[: round(received * trip.ratio) - given]
