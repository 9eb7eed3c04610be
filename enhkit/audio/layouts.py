"""Which loudspeaker each channel is for, and how to keep it there in a format that knows only some layouts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

#: FFmpeg's name of the loudspeaker for each channel.
Layout = tuple[str, ...]


def _layouts(*names: str) -> tuple[Layout, ...]:
    return tuple(tuple(name.split()) for name in names)


#: In the order of the bits of a WAV's channel mask, which is also the order of its channels.
SPEAKERS = _layouts("FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR")[0]

#: What FLAC means by 1 to 8 channels (RFC 9639, 9.1.3). Also assumed where a format needs a layout and none is known.
USUAL = _layouts(
    "FC",
    "FL FR",
    "FL FR FC",
    "FL FR BL BR",
    "FL FR FC SL SR",
    "FL FR FC LFE SL SR",
    "FL FR FC LFE BC SL SR",
    "FL FR FC LFE BL BR SL SR",
)
#: Vorbis I, 4.3.9, in the order in which the channels are stored. Opus has the same.
VORBIS = _layouts(
    "FC",
    "FL FR",
    "FL FC FR",
    "FL FR BL BR",
    "FL FC FR BL BR",
    "FL FC FR BL BR LFE",
    "FL FC FR SL SR BC LFE",
    "FL FC FR SL SR BL BR LFE",
)
_MPEG = _layouts("FC", "FL FR", "FL FR FC", "FL FR FC BC", "FL FR FC BL BR", "FL FR FC LFE BL BR")
AAC = _MPEG + _layouts("FL FR BL BR", "FL FR FC LFE BL BR SL SR")
ALAC = _MPEG + _layouts("FL FR FC LFE BL BR BC", "FL FR FC LFE BL BR FLC FRC")
AC3 = _layouts("FC", "FL FR", "FL FR FC", "FL FR BC", "FL FR FC BC", "FL FR SL SR", "FL FR FC SL SR")
AC3 += tuple((*layout, "LFE") for layout in AC3)
STEREO = USUAL[:2]

_OTHER_SURROUND = {"SL": "BL", "SR": "BR", "BL": "SL", "BR": "SR"}


def from_mask(mask: int) -> Layout:
    """The loudspeakers of a WAV's channel mask."""
    return tuple(speaker for bit, speaker in enumerate(SPEAKERS) if mask >> bit & 1)


def to_mask(layout: Layout) -> int:
    """The WAV channel mask of these loudspeakers."""
    return sum(1 << SPEAKERS.index(speaker) for speaker in layout)


def in_wav_order(layout: Layout) -> Layout:
    """The same loudspeakers, in the order of a WAV's channels."""
    return from_mask(to_mask(layout))


def known(names: Sequence[str], channels: int) -> Layout | None:
    """`names` as a layout, if they give each of the channels a loudspeaker of its own."""
    return tuple(names) if len(names) == len(set(names) & set(SPEAKERS)) == channels else None


@dataclass(frozen=True)
class Placement:
    """Channel `i` of a recording becomes channel `places[i]` of a file that has `layout`."""

    layout: Layout
    places: tuple[int, ...]

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """`(samples, channels)` in the file's order. Loudspeakers that the recording lacks are silent."""
        if self.places == tuple(range(len(self.layout))):
            return samples
        placed = np.zeros((len(samples), len(self.layout)), samples.dtype)
        placed[:, self.places] = samples
        return placed


def place(layout: Layout, offered: Sequence[Layout]) -> Placement | None:
    """Fit `layout` into the smallest of `offered` that has all its loudspeakers, or `None` if none has.

    One pair of surround channels is the same pair, whether a format calls it side or back.
    """
    renamed = tuple(_OTHER_SURROUND.get(speaker, speaker) for speaker in layout)
    for candidate in sorted(offered, key=len):
        for speakers in (layout, renamed):
            if set(speakers) <= set(candidate):
                return Placement(candidate, tuple(candidate.index(speaker) for speaker in speakers))
    return None
