"""`--keep START-END`: stretches of a recording that are left as they are."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from enhkit.errors import ConfigError

FADE_SECONDS = 0.02
#: Seconds, m:s or h:m:s. Only the first number may pass 59.
_TIME = r"\s*(\d{1,9}(?::[0-5]?\d){0,2}(?:\.\d{0,20})?|\.\d{1,20})\s*"
_STRETCH = re.compile(f"{_TIME}[-–]{_TIME}")


@dataclass(frozen=True)
class Stretch:
    """`start` and `end` are exact seconds; `text` is what the user typed."""

    start: Fraction
    end: Fraction
    text: str


def parse_stretch(text: str) -> Stretch:
    """`START-END`, each in seconds or as `[h:]m:s`.

    Examples:
        >>> float(parse_stretch("5-1:02.5").end)
        62.5
    """
    times = _STRETCH.fullmatch(text)
    if not times:
        raise ConfigError(f"--keep takes START-END in seconds or [h:]m:s, such as 0-12.5 or 1:30-1:45, not {text}")
    stretch = Stretch(_seconds(times[1]), _seconds(times[2]), text)
    if stretch.end <= stretch.start:
        raise ConfigError(f"--keep {text}: the end must come after the start")
    return stretch


def _seconds(time: str) -> Fraction:
    seconds = Fraction(0)
    for part in time.split(":"):
        seconds = 60 * seconds + Fraction(part)
    return seconds


def restore(
    stretches: Sequence[Stretch], cleaned: np.ndarray, original: np.ndarray, position: int, rate: int
) -> np.ndarray:
    """`original` inside the stretches, `cleaned` elsewhere, and a cross-fade just outside each end.

    Both are `(samples, channels)`, and begin at sample `position` of the recording.
    """
    fade = round(FADE_SECONDS * rate)
    end = position + len(cleaned)
    distance = np.full(len(cleaned), fade)  # To the nearest kept sample, up to the length of a fade.
    for stretch in stretches:
        first = math.floor(stretch.start * rate)
        last = math.ceil(stretch.end * rate) - 1
        if first - fade < end and last + fade >= position:
            indices = np.arange(position, end)
            distance = np.minimum(distance, np.maximum(first - indices, indices - last).clip(min=0))
    share = np.sin(np.pi / 2 * distance / fade).astype(np.float32)[:, None] ** 2
    return share * cleaned + (1 - share) * original
