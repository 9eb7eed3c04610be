"""Choosing the bit rate of a lossy file. All rates are in bit/s, for all channels together."""

import re

from enhkit.audio.formats import AudioInfo
from enhkit.errors import ConfigError

LOWEST = 6_000
HIGHEST = 6_144_000

#: In kbit/s, for the codecs that have only some: MPEG-1's, MPEG-2's at rates below 32 kHz, and AC-3's.
_MP3_STEPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MP2_STEPS = (64, 96, 112, 128, 160, 192, 224, 256, 320, 384)
_MPEG_2_STEPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_AC3_STEPS = (*_MP3_STEPS, 384, 448, 512, 576, 640)
#: Below this sample rate, MP2 and MP3 are MPEG-2.
_MPEG_1_RATE = 32_000
_MEASURING_ERROR = 0.01
#: The default for each channel: this much above two bits a sample, up to a limit.
_DEFAULT_BASE = 32_000
_DEFAULT_LIMIT = 128_000
#: The most that Opus and AAC spend on one channel.
_OPUS_CHANNEL = 256_000
_AAC_BITS_PER_SAMPLE = 6
_VARIABLE_MARGIN = 1.25  # A constant rate must be higher than a variable one's mean to be as good in loud passages.
_TARGET_MARGIN = 1.1  # Opus and Vorbis spend less than they are given, so their mean understates the setting.


def parse_bit_rate(text: str) -> int:
    """Read a bit rate as people type it.

    Args:
        text: Such as `192k` or `192000`. A bare number below 6000 counts as kbit/s.

    Returns:
        The rate in bit/s.

    Raises:
        ConfigError: It is no bit rate, or is out of range.

    Examples:
        >>> [parse_bit_rate(text) for text in ("192k", "192 kbit/s", "192", "192000")]
        [192000, 192000, 192000, 192000]
    """
    parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(k(?:bps|bit/s|b/s|bit|b)?)?", text.strip(), re.IGNORECASE)
    number = float(parts[1]) if parts else 0.0
    is_in_kilobits = parts and (parts[2] or number < LOWEST)
    bit_rate = round(1000 * number if is_in_kilobits else number)
    if not LOWEST <= bit_rate <= HIGHEST:
        raise ConfigError(f"a bit rate is from {LOWEST // 1000}k to {HIGHEST // 1000}k, such as 192k, not {text}")
    return bit_rate


def choose_bit_rate(codec: str, info: AudioInfo, like: AudioInfo, wanted: int | None) -> int:
    """The bit rate for a file of `codec` that is described by `info`: `wanted`, or else at least that of `like`."""
    if wanted is not None:
        return _offered(codec, info, wanted)
    default = min(2 * info.rate + _DEFAULT_BASE, _DEFAULT_LIMIT) * info.channels
    original = like.original
    if original is None or original.codec is None or original.codec.startswith(("pcm", "flac", "alac")):
        return _offered(codec, info, default)
    from enhkit.audio.containers import measure_bit_rate

    input_bit_rate = measure_bit_rate(original) * max(info.channels / like.channels, 1)
    if codec != original.codec or not input_bit_rate:
        return _offered(codec, info, max(input_bit_rate, default))
    is_on_a_step = _offered(codec, info, input_bit_rate) < input_bit_rate * (1 + _MEASURING_ERROR)
    is_constant = bool(_steps(codec, info)) and is_on_a_step
    is_stated = codec == "eac3" or (codec == "vorbis" and like.format.upper() == "OGG")
    if is_constant or is_stated:
        return _offered(codec, info, input_bit_rate)
    input_bit_rate *= {"mp3": _VARIABLE_MARGIN, "opus": _TARGET_MARGIN, "vorbis": _TARGET_MARGIN}.get(codec, 1)
    least = default / 3  # Long pauses lower a mean far below what speech needs.
    return _offered(codec, info, max(input_bit_rate, least))


def _steps(codec: str, info: AudioInfo) -> tuple[int, ...]:
    if codec in ("mp3", "mp2") and info.rate < _MPEG_1_RATE:
        return _MPEG_2_STEPS
    return {"mp3": _MP3_STEPS, "mp2": _MP2_STEPS, "ac3": _AC3_STEPS}.get(codec, ())


def _offered(codec: str, info: AudioInfo, bit_rate: float) -> int:
    """The codec's lowest bit rate that is not below `bit_rate`, or else its highest."""
    if steps := _steps(codec, info):
        return 1000 * next((step for step in steps if 1000 * step >= bit_rate * (1 - _MEASURING_ERROR)), steps[-1])
    highest = {"opus": _OPUS_CHANNEL, "aac": _AAC_BITS_PER_SAMPLE * info.rate}.get(codec, HIGHEST) * info.channels
    return round(min(bit_rate, highest, HIGHEST))
