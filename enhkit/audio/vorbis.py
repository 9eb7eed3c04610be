"""Vorbis at a given bit rate. Only libsndfile has a good encoder for it, and that takes a quality."""

import io
from bisect import bisect_left
from functools import cache

import soundfile
from mutagen.oggvorbis import OggVorbisInfo

#: Qualities are tried in this many steps from 0 to 1.
_STEPS = 20


def vorbis_quality(rate: int, channels: int, bit_rate: int) -> float:
    """The lowest quality, from 0 to 1, whose nominal bit rate reaches `bit_rate`; or else 1."""
    step = bisect_left(range(_STEPS), bit_rate, key=lambda step: _nominal_bit_rate(rate, channels, step / _STEPS))
    return step / _STEPS


def empty_vorbis(rate: int, channels: int, quality: float) -> io.BytesIO:
    """An Ogg file with the headers that any file of these settings has, and one silent sample."""
    file = io.BytesIO()
    soundfile.write(file, [[0.0] * channels], rate, "VORBIS", format="OGG", compression_level=1 - quality)
    file.seek(0)
    return file


@cache
def _nominal_bit_rate(rate: int, channels: int, quality: float) -> int:
    return OggVorbisInfo(empty_vorbis(rate, channels, quality)).bitrate
