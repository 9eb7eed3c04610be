"""Bringing a recording of any length to a loudness: one gain, and a true-peak limiter where that would clip."""

import math
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enhkit.audio.loudness import ABSOLUTE_GATE_LUFS, PEAK_CONTEXT, LoudnessMeter, true_peaks
from enhkit.audio.samples import AudioWarning

#: The highest true peak, as EBU R 128 sets it.
CEILING_DBTP = -1.0
#: The limiter stays this far below the ceiling, because meters differ in how they interpolate.
MARGIN_DB = 0.3

#: The limiter sets its gain once for each cell, and interpolates between cells.
CELL_SECONDS = 0.0005
#: The search for the gain ends this close to the target, or after this many passes.
TOLERANCE_LU = 0.05
MAX_TRIALS = 8
#: A block holds about this many samples over all channels, and at most this many cells.
BLOCK_VALUES = 1 << 17
MAX_BLOCK_CELLS = 1 << 13


class _Speed(NamedTuple):
    """The limiter's envelope around a peak, in cells.

    The gain falls over `attack`, is level for `lead` before the peak and `hold` after it, and recovers over `release`.
    """

    attack: int
    lead: int
    hold: int
    release: int
    #: The most gain that is added at this speed to make up for the loudness that limiting takes.
    make_up_db: float

    def shape(self) -> np.ndarray:
        """The share of a peak's excess that lowers a cell, for peaks from the earliest that counts to the latest."""
        level = np.ones(self.hold + 1 + self.lead)
        return np.concatenate([_rise(self.release), level, _rise(self.attack)[::-1]]).astype(np.float32)


#: The first speed that reaches the target is used. The slowest holds its gain for a pitch period of a low voice, so
#: it follows syllables and does not bend the waveform; with it, one channel of speech gets to about -12 LUFS.
SPEEDS = (
    _Speed(attack=16, lead=4, hold=24, release=120, make_up_db=6.0),
    _Speed(attack=6, lead=2, hold=4, release=20, make_up_db=9.0),
    _Speed(attack=2, lead=1, hold=1, release=2, make_up_db=20.0),
)


def level_blocks(
    blocks: Iterable[np.ndarray],
    rate: int,
    weights: np.ndarray,
    target: float,
    *,
    ceiling: float = CEILING_DBTP,
    name: str = "the audio",
    scratch: Path | None = None,
    on_block: Callable[[], None] = lambda: None,
) -> Iterator[np.ndarray]:
    """`blocks` at the integrated loudness `target`, with the same length and timing.

    Nothing is yielded before all is read; the samples wait in a temporary file. Silence is passed on as it is, and
    a target that limiting cannot reach is approached, each with an `AudioWarning`.

    Args:
        blocks: Each `(samples, channels)`.
        rate: In Hz.
        weights: From `channel_weights`.
        target: In LUFS.
        ceiling: The highest true peak, in dBTP.
        name: What warnings call the recording.
        scratch: The folder for temporary files; the system's by default.
        on_block: Called for each block of each pass, so that the caller can stop the work by raising.
    """
    with ExitStack() as stack:
        samples = _Spool(stack.enter_context(tempfile.TemporaryFile(dir=scratch)), len(weights))
        peaks = _Spool(stack.enter_context(tempfile.TemporaryFile(dir=scratch)), 1)
        meter = LoudnessMeter(rate, weights)
        for block in blocks:
            meter.push(block)
            samples.append(block)

        limiter = _Limiter(samples, peaks, rate, ceiling - MARGIN_DB, on_block)
        if meter.integrated() == -math.inf:
            message = f"{name}: silent, or below {ABSOLUTE_GATE_LUFS:g} LUFS, so its loudness is left as it is"
            warnings.warn(message, AudioWarning, stacklevel=1)
            yield from limiter.blocks(0.0)
            return

        def limited_loudness(gain_db: float, speed: _Speed) -> float:
            trial = LoudnessMeter(rate, weights)
            for block in limiter.blocks(gain_db, speed):
                trial.push(block)
            return trial.integrated()

        # Even without limiting the gain is searched for, since it moves blocks across the absolute gate.
        plain_db, _ = _search(meter.integrated, target, target - meter.integrated(), math.inf)
        if plain_db <= limiter.headroom_db:
            yield from limiter.blocks(plain_db)
            return
        for speed in SPEEDS:
            loudness = partial(limited_loudness, speed=speed)
            gain_db, reached = _search(loudness, target, plain_db, plain_db + speed.make_up_db)
            if abs(reached - target) <= 2 * TOLERANCE_LU:
                break
        else:
            message = f"{name}: reached {reached:.1f} LUFS, not {target:g}, with its peaks held to {ceiling:g} dBTP"
            warnings.warn(message, AudioWarning, stacklevel=1)
        yield from limiter.blocks(gain_db, speed)


def _search(loudness: Callable[[float], float], target: float, gain_db: float, highest: float) -> tuple[float, float]:
    """Find the gain, up to `highest`, whose `loudness` is nearest to `target`, by the secant method from `gain_db`.

    Returns:
        The gain in dB, and the loudness that it gives.
    """
    trials = [(gain_db, loudness(gain_db))]
    slope = 1.0
    while len(trials) < MAX_TRIALS:
        last_gain, last_loudness = trials[-1]
        gain_db = min(last_gain + (target - last_loudness) / slope, highest)
        if abs(target - last_loudness) <= TOLERANCE_LU or gain_db == last_gain:
            break
        reached = loudness(gain_db)
        trials.append((gain_db, reached))
        secant = (reached - last_loudness) / (gain_db - last_gain)
        slope = secant if secant > 0 else slope  # The gates can make loudness step down as the gain rises.
    return min(trials, key=lambda trial: abs(trial[1] - target))


class _Spool:
    """Float32 rows of `width` values in a file, so that they take no memory."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self._file = file
        self.width = width
        self.length = 0

    def append(self, rows: np.ndarray) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(rows.astype(np.float32, copy=False).tobytes())
        self.length += len(rows)

    def read(self, start: int, stop: int) -> np.ndarray:
        """The rows from `start` to `stop`; those before the first and after the last are zeros."""
        rows = np.zeros((stop - start, self.width), np.float32)
        first = max(start, 0)
        self._file.seek(first * rows.strides[0])
        self._file.readinto(rows[first - start :])  # type: ignore[attr-defined]
        return rows


class _Limiter:
    """Plays spooled samples at any gain, lowered smoothly around each true peak that would pass `ceiling_db`.

    All channels share one gain, so nothing moves in the image. `peaks` is an empty spool for each cell's true peak.
    """

    def __init__(
        self, samples: _Spool, peaks: _Spool, rate: int, ceiling_db: float, on_block: Callable[[], None]
    ) -> None:
        self._samples = samples
        self._peaks = peaks
        self._ceiling_db = ceiling_db
        self._on_block = on_block
        self._cell = round(CELL_SECONDS * rate)
        highest = np.finfo(np.float32).tiny
        for first, last in self._spans():
            context = samples.read(first * self._cell - PEAK_CONTEXT, last * self._cell + PEAK_CONTEXT)
            cell_peaks = true_peaks(context)[PEAK_CONTEXT:-PEAK_CONTEXT].reshape(-1, self._cell).max(1)
            peaks.append(cell_peaks)
            highest = max(highest, cell_peaks.max())
        #: The highest gain that needs no limiting.
        self.headroom_db = ceiling_db - 20 * math.log10(highest)

    def blocks(self, gain_db: float, speed: _Speed = SPEEDS[0]) -> Iterator[np.ndarray]:
        ramp = np.arange(self._cell, dtype=np.float32) / self._cell
        for first, last in self._spans():
            corners = 10 ** ((gain_db - self._reductions(first, last + 1, gain_db, speed)) / 20)
            gains = corners[:-1, None] + np.diff(corners)[:, None] * ramp
            block = self._samples.read(first * self._cell, min(last * self._cell, self._samples.length))
            yield block * gains.reshape(-1, 1)[: len(block)]

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Each block's first cell, and the one after its last."""
        num_cells = math.ceil(self._samples.length / self._cell)
        size = min(math.ceil(BLOCK_VALUES / (self._cell * self._samples.width)), MAX_BLOCK_CELLS)
        for first in range(0, num_cells, size):
            self._on_block()
            yield first, min(first + size, num_cells)

    def _reductions(self, first: int, last: int, gain_db: float, speed: _Speed) -> np.ndarray:
        """In dB, at the start of each cell: the most that any peak nearby asks for."""
        peaks = self._peaks.read(first - speed.hold - speed.release, last + speed.lead + speed.attack)[:, 0]
        allowed = 10 ** ((self._ceiling_db - gain_db) / 20)
        excess_db = 20 * np.log10(np.maximum(peaks / allowed, 1))
        if not excess_db.any():
            return excess_db[: last - first]
        shape = speed.shape()
        return (sliding_window_view(excess_db, len(shape)) * shape).max(1)


def _rise(cells: int) -> np.ndarray:
    """Half a cosine, from 0 to just below 1."""
    return np.sin(np.linspace(0, np.pi / 2, cells, endpoint=False)) ** 2
