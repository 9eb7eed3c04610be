"""Putting decoded frames at the times that their stamps give."""

from collections import deque
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from enhkit.errors import InputError

#: Seconds. A longer gap is taken for a damaged time stamp, and refused.
LONGEST_GAP = 3600

#: A jump in the time stamps counts if this many frames in a row show it. A shorter one is a recorder's jitter.
_AGREEING_FRAMES = 16
_TOLERANCE = 0.0008  # Seconds that a frame may be off, beyond the precision of the stamps.
_LONGEST_SLIP = 0.004  # Seconds. Up to this a frame is stretched to fit, since a hole or a cut would click.
_SILENT_BLOCK = 1 << 14


class Frame(NamedTuple):
    """`samples` is `(samples, channels)`. `time` is in seconds from sample 0, or `None` to follow the frame before."""

    samples: np.ndarray
    rate: int
    time: float | None = None


def silence(count: int, like: Frame) -> Iterator[Frame]:
    """`count` silent samples with the rate and channels of `like`, in frames of bounded size."""
    for start in range(0, count, _SILENT_BLOCK):
        yield Frame(np.zeros((min(count - start, _SILENT_BLOCK), like.samples.shape[1]), np.float32), like.rate)


class Timeline:
    """Fills gaps with silence and cuts overlaps, so that the frames can be joined end to end.

    Args:
        name: The file, for messages.
        tick: The precision of the time stamps in seconds: a millisecond in Matroska.
        longest_overlap: A longer step back, in seconds, is a clock that starts again, as in joined files.

    Attributes:
        filled: Seconds of silence put between frames so far.
    """

    def __init__(self, name: str, tick: float, longest_overlap: float) -> None:
        self._name = name
        self._tick = tick
        self._longest_overlap = longest_overlap
        self._shift = 0.0  # How much later than end to end the frames are being put.
        self._to_cut = 0
        self._placed = 0
        self.filled = 0.0

    def place(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """The frames, with silence added and samples cut so that each starts at its time stamp."""
        waiting: deque[tuple[Frame, float]] = deque()  # Each with how much later than end to end its stamp is.
        elapsed = 0.0
        lag = 0.0
        for index, frame in enumerate(frames):
            if frame.time is not None:
                lag = frame.time - elapsed
            if index == 0 and lag > self._tick:
                self._shift = lag
                yield from self._gap(lag, frame)
            waiting.append((frame, lag))
            elapsed += len(frame.samples) / frame.rate
            if len(waiting) == _AGREEING_FRAMES:
                yield from self._place_first(waiting)
        while waiting:
            yield from self._place_first(waiting)

    def _place_first(self, waiting: deque[tuple[Frame, float]]) -> Iterator[Frame]:
        jump = self._jump(waiting)
        frame, _ = waiting.popleft()
        if jump:
            self._shift += jump
            count = round(jump * frame.rate)
            if abs(jump) <= _LONGEST_SLIP and 2 * abs(count) < len(frame.samples):
                frame = frame._replace(samples=_stretch(frame.samples, len(frame.samples) + count))
            elif jump > 0:
                if self._placed > 1:  # Without an edit list, an MP4 starts late by a gap after its first frame.
                    self.filled += jump
                yield from self._gap(jump, frame)
            elif -jump <= self._longest_overlap:
                self._to_cut -= count
        if self._to_cut:
            cut = min(self._to_cut, len(frame.samples))
            self._to_cut -= cut
            frame = frame._replace(samples=frame.samples[cut:])
        self._placed += 1
        yield frame

    def _jump(self, waiting: deque[tuple[Frame, float]]) -> float:
        """Seconds by which the first waiting frame and those after it are stamped later than they would be put."""
        frame, lag = waiting[0]
        tolerance = _TOLERANCE + self._tick
        if abs(lag - self._shift) <= tolerance or len(waiting) == 1:
            return 0.0
        errors = [lag - self._shift for _, lag in waiting]
        if min(errors) <= tolerance and max(errors) >= -tolerance:
            return 0.0
        least = min(errors, key=abs)
        jump = median(error for error in errors if abs(error - least) <= tolerance)
        # Whole frames go missing, which tells the length more exactly than coarse stamps do.
        duration = len(frame.samples) / frame.rate
        whole = round(jump / duration) * duration
        return whole if abs(whole - jump) <= self._tick / 2 else jump

    def _gap(self, seconds: float, like: Frame) -> Iterator[Frame]:
        if seconds > LONGEST_GAP:
            raise InputError(
                f"{self._name}: the time stamps leave a gap of {seconds:,.0f} s; at most {LONGEST_GAP:,} s are filled"
            )
        return silence(round(seconds * like.rate), like)


def _stretch(samples: np.ndarray, length: int) -> np.ndarray:
    positions = np.linspace(0, len(samples) - 1, length)
    channels = [np.interp(positions, np.arange(len(samples)), channel) for channel in samples.T]
    return np.stack(channels, axis=1, dtype=np.float32)
