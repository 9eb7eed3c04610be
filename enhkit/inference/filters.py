"""FIR filters that take blocks of any size. soxr holds back up to 37 ms, which is too long for live use."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

HALF_WIDTH = 24  # Of the resampling kernel, in samples at the lower rate: 1.5 ms at 16 kHz.
#: With these, the kernel is flat to 0.81 of the lower Nyquist frequency and 70 dB down at it, so nothing aliases.
CUTOFF = 0.9
KAISER_BETA = 7.0
#: The largest `up` or `down`. A rate that needs more is approximated, to within 0.1%, to keep the matrices small.
MAX_FACTOR = 1280
#: About the fewest inputs from one row of a filter's matrix product to the next. BLAS is slow on shorter rows.
MIN_STRIDE = 32


def ceil_div(numerator: int, denominator: int) -> int:
    """The quotient, rounded up, exactly."""
    return -(-numerator // denominator)


def polyphase_matrix(kernel: np.ndarray, up: int, down: int, lead: int, periods: int) -> tuple[np.ndarray, int]:
    """Write a `Fir` as a matrix: a row of inputs times the matrix is the next `periods * up` outputs.

    Returns:
        The matrix, `(inputs, periods * up)`; and the history, which is how many of those inputs come before the
            first output's own time.
    """
    num_outputs = periods * up
    history = (len(kernel) - 1 - lead) // up
    last_input = ((num_outputs - 1) * down + lead) // up
    inputs = np.arange(-history, last_input + 1)[:, None]
    outputs = np.arange(num_outputs)
    taps = outputs * down - inputs * up + lead
    is_in_kernel = (taps >= 0) & (taps < len(kernel))
    matrix = np.where(is_in_kernel, kernel.take(taps, mode="clip"), 0)
    return matrix.astype(np.float32), history


class Fir:
    """A polyphase filter along the last axis, which gives each output as soon as its inputs are in.

    Output `m` is the sum over `j` of `x[j] * kernel[m * down - j * up + lead]`. The outputs are computed in rows, each
    a window of the input times one fixed matrix, so that a block of any size is a single matrix product.

    Args:
        kernel: The taps, at `up` times the input's rate.
        up: The upsampling factor.
        down: The downsampling factor.
        lead: How many taps the filter looks ahead. With half the kernel's length, the output has no delay.
    """

    def __init__(self, kernel: np.ndarray, up: int = 1, down: int = 1, lead: int = 0) -> None:
        #: The arguments, for whatever builds the same filter.
        self.design = (kernel, up, down, lead)
        self._up = up
        self._down = down
        self._lead = lead
        inputs_per_output = len(kernel) // up
        periods = max(max(inputs_per_output // 2, MIN_STRIDE) // down, 1)
        self._stride = periods * down  # Inputs from one row to the next.
        self._row_size = periods * up  # Outputs in a row.
        self._matrix, self._history = polyphase_matrix(kernel, up, down, lead, periods)
        self._held: np.ndarray | None = None  # The inputs from the start of the unfinished row on.
        self._zeros = np.zeros(0, np.float32)  # They stand in for the inputs that the last row still lacks.
        self._num_inputs = 0
        self._num_outputs = 0

    def push(self, block: np.ndarray) -> np.ndarray:
        """Take the next inputs, `(..., n)`, and return the outputs that they complete, `(..., m)`."""
        shape = block.shape[:-1]
        width = len(self._matrix)
        if self._held is None:
            self._held = np.zeros((*shape, self._history), np.float32)
            self._zeros = np.zeros((*shape, self._stride + width), np.float32)
        self._num_inputs += block.shape[-1]
        total = max(ceil_div(self._num_inputs * self._up - self._lead, self._down), 0)
        # The new outputs lie from `start` to `stop`, counted from the beginning of the unfinished row.
        start = self._num_outputs % self._row_size
        stop = start + total - self._num_outputs
        num_rows = ceil_div(stop, self._row_size)
        self._num_outputs = total

        inputs = np.concatenate((self._held, block, self._zeros), -1, dtype=np.float32)
        windows = sliding_windows(inputs, width, self._stride, num_rows)
        outputs = np.dot(windows.reshape(-1, width), self._matrix)

        finished_rows = stop // self._row_size
        self._held = inputs[..., finished_rows * self._stride : -self._zeros.shape[-1]]
        return outputs.reshape(*shape, num_rows * self._row_size)[..., start:stop]

    def hold(self, values: np.ndarray, count: int) -> np.ndarray:
        """Bring a control signal, such as a gain, to the output's rate by holding each value until the next.

        Args:
            values: One for each input of the last `push`, `(..., n)`.
            count: How many outputs that `push` gave.

        Returns:
            For each of those outputs, the value of the newest input that it depends on, `(..., count)`.
        """
        first_output = self._num_outputs - count
        first_input = self._num_inputs - values.shape[-1]
        start = first_output * self._down + self._lead - first_input * self._up  # At `up` times the input's rate.
        if self._down == 1:
            return values.repeat(self._up, -1)[..., start : start + count]
        times = np.arange(start, start + count * self._down, self._down)
        return values.take(times // self._up, -1)


def sliding_windows(signals: np.ndarray, width: int, stride: int, count: int) -> np.ndarray:
    """The first `count` windows of `(..., n)`, as `(..., count, width)`.

    NumPy's `sliding_window_view` takes longer than filtering a live block does.
    """
    signals = np.ascontiguousarray(signals)
    shape = (*signals.shape[:-1], count, width)
    strides = (*signals.strides[:-1], stride * signals.itemsize, signals.itemsize)
    return np.ndarray(shape, signals.dtype, signals, 0, strides)


class RoundTrip:
    """The two filters that resample live audio to a model's rate and back, aligned with the input.

    An unusual rate is taken to within 0.1% of the model's, which keeps the filters small. The way back is exact.

    Args:
        rate: The input's sample rate in Hz.
        model_rate: The model's.

    Attributes:
        ratio: Samples at the model's rate for each sample of the input.
        there: The filter to the model's rate. Its `push` takes `(..., n)` and returns the samples that are ready.
        back: The filter back to the input's rate.
        latency: How far both filters together look ahead, in samples of the input.

    Examples:
        >>> trip = RoundTrip(48000, 16000)
        >>> trip.ratio, trip.latency
        (Fraction(1, 3), Fraction(144, 1))
    """

    def __init__(self, rate: int, model_rate: int) -> None:
        low_to_high = Fraction(min(rate, model_rate), max(rate, model_rate)).limit_denominator(MAX_FACTOR)
        self.ratio = low_to_high if rate > model_rate else 1 / low_to_high
        up, down = self.ratio.as_integer_ratio()
        half = HALF_WIDTH * max(up, down)
        size = 2 * half + 1
        kernel = np.sinc(CUTOFF * np.linspace(-HALF_WIDTH, HALF_WIDTH, size))
        kernel *= np.kaiser(size, KAISER_BETA)
        kernel /= kernel.sum()
        self.there = Fir(kernel * up, up, down, lead=half)
        self.back = Fir(kernel * down, down, up, lead=half)
        self.latency = Fraction(2 * half, up)

    def whole_samples(self, hop: int) -> int:
        """Find the fewest samples of the input that make a whole number of the model's hops.

        Args:
            hop: In samples at the model's rate.

        Returns:
            Samples at the input's rate.
        """
        return (hop / self.ratio).numerator


def at_model_rate(blocks: Iterable[np.ndarray], rate: int, model_rate: int) -> Iterator[np.ndarray]:
    """Resample a recording exactly as `enhance` does on the way to a network.

    Args:
        blocks: Float32 `(samples,)` or `(samples, channels)`.
        rate: Their sample rate in Hz.
        model_rate: The rate to resample to.

    Yields:
        Blocks of the same layout, with no delay. N samples become N * `RoundTrip(rate, model_rate).ratio`, rounded.

    Examples:
        >>> blocks = [np.zeros(4800, np.float32)]
        >>> sum(len(block) for block in at_model_rate(blocks, 48000, 16000))
        1600
    """
    trip = RoundTrip(rate, model_rate)
    if trip.ratio == 1:
        yield from blocks
        return
    block = None
    num_inputs = 0
    num_outputs = 0
    for block in blocks:
        resampled = trip.there.push(block.T).T
        num_inputs += len(block)
        num_outputs += len(resampled)
        yield resampled
    if block is not None:
        silence = np.zeros((int(trip.latency) + 1, *block.shape[1:]), np.float32)
        tail = trip.there.push(silence.T).T
        yield tail[: round(num_inputs * trip.ratio) - num_outputs]
