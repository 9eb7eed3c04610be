"""How a recording is stored in the format that a suffix names: its codec, depth, rate and layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import soundfile

from enhkit.audio import layouts
from enhkit.audio.formats import CONTAINERS, AudioInfo
from enhkit.audio.layouts import Layout, Placement
from enhkit.audio.samples import SAMPLE_BYTES
from enhkit.audio.sources import STDIO
from enhkit.errors import ConfigError, InputError

#: The most that a WAV or AIFF file holds, less room for its metadata.
MAX_BYTES = (1 << 32) - (1 << 24)
#: A WAV becomes RF64 if it comes within this factor of that, since its length may be only an estimate.
_LENGTH_MARGIN = 1.01


class _Codec(NamedTuple):
    """What a compressing codec can hold. No `rates` or `layouts` means any."""

    subtype: str
    rates: Sequence[int] = ()
    layouts: Sequence[Layout] = ()
    most_channels: int = 8


_MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_AC3_LAYOUTS = [layouts.in_wav_order(layout) for layout in layouts.AC3]
_XIPH_LAYOUTS = [layouts.in_wav_order(layout) for layout in layouts.VORBIS]
LOSSY = {
    "aac": _Codec("AAC", (*_MPEG_RATES, 64000, 88200, 96000), layouts.AAC),
    "ac3": _Codec("AC3", _MPEG_RATES[-3:], _AC3_LAYOUTS, 6),
    "eac3": _Codec("EAC3", _MPEG_RATES[-3:], _AC3_LAYOUTS, 6),
    "mp2": _Codec("MP2", _MPEG_RATES[3:], layouts.STEREO, 2),
    "mp3": _Codec("MPEG_LAYER_III", _MPEG_RATES, layouts.STEREO, 2),
    "opus": _Codec("OPUS", (8000, 12000, 16000, 24000, 48000), _XIPH_LAYOUTS, 255),
    "vorbis": _Codec("VORBIS", (), _XIPH_LAYOUTS, 255),
}
_CODECS = LOSSY | {"alac": _Codec("ALAC", layouts=layouts.ALAC), "flac": _Codec("PCM")}
_PCM = _Codec("PCM", most_channels=128)
_PCM_CODECS = {"PCM_U8": "pcm_u8", "PCM_16": "pcm_s16le", "PCM_24": "pcm_s24le", "PCM_32": "pcm_s32le"}
_PCM_CODECS |= {"FLOAT": "pcm_f32le", "DOUBLE": "pcm_f64le"}
#: The subtypes of more than 16 bits.
_DEEP = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_20", "ALAC_24", "ALAC_32")


class _Choice(NamedTuple):
    """The codecs that a container keeps from the input, and those for other lossy and for lossless inputs."""

    kept: str
    lossy: str
    lossless: str


_CHOICES = {
    "MP3": _Choice("mp3", "mp3", "mp3"),
    "OGG": _Choice("vorbis opus flac", "vorbis", "vorbis"),
    "M4A": _Choice("aac alac ac3 eac3 flac opus mp3", "aac", "aac"),
    "MP4": _Choice("aac alac ac3 eac3 flac opus mp3 mp2", "aac", "alac"),
    "MOV": _Choice("aac alac ac3 eac3 mp3 mp2 pcm", "aac", "pcm"),
    "MATROSKA": _Choice("aac alac ac3 eac3 flac opus vorbis mp3 mp2 pcm", "opus", "flac"),
    "WEBM": _Choice("opus vorbis", "opus", "opus"),
}
#: The codecs to fall back on for channels that those above cannot hold.
_FOR_OTHER_LAYOUTS = {"M4A": ["alac"], "MP4": ["flac"], "MOV": ["pcm"], "MATROSKA": ["pcm"]}


@dataclass(frozen=True)
class Encoding:
    """`info` describes the file. `codec` is FFmpeg's name, or `None` in WAV, FLAC, AIFF and their like."""

    info: AudioInfo
    codec: str | None
    placement: Placement | None


def choose_encoding(path: Path, recording: AudioInfo, subtype: str | None) -> Encoding:
    """The encoding nearest to that of `recording` in the format of `path`. `subtype` overrides the recording's."""
    suffix = ".wav" if path == STDIO else path.suffix.lower()
    if suffix not in CONTAINERS:
        raise ConfigError(f"{path}: cannot write this format; use one of {', '.join(CONTAINERS)}")
    container = CONTAINERS[suffix]
    if container not in _CHOICES:
        return _uncompressed(path, container, recording, subtype or recording.subtype)
    candidates = _candidates(suffix, recording, subtype)
    for codec in candidates:
        if encoding := _compressed(container, codec, recording, subtype or recording.subtype):
            return encoding
    raise _too_many_channels(path, candidates[0], recording)


def size_in_bytes(info: AudioInfo, num_samples: float) -> float:
    return num_samples * info.channels * SAMPLE_BYTES[info.subtype]


def _too_many_channels(path: Path, codec: str, recording: AudioInfo) -> InputError:
    layout = f" ({' '.join(recording.layout)})" if recording.layout else ""
    return InputError(f"{path}: {codec.upper()} cannot hold these {recording.channels} channels{layout}; write .wav")


def _uncompressed(path: Path, container: str, recording: AudioInfo, subtype: str) -> Encoding:
    is_offered = subtype in (*SAMPLE_BYTES, "ALAC_16", "ALAC_24") and soundfile.check_format(container, subtype)
    if not is_offered:
        subtype = "PCM_24" if subtype in _DEEP else "PCM_16"
    rate = recording.rate
    channels = recording.channels
    length = recording.num_samples
    if container == "FLAC" and channels > _CODECS["flac"].most_channels:
        raise _too_many_channels(path, "flac", recording)
    placement = None
    if recording.layout:
        # AIFF and CAF name layouts from a list, in which one pair of surround channels is at the back.
        offered = [layout for layout in layouts.ALAC if len(layout) == channels] if container in ("AIFF", "CAF") else []
        placement = layouts.place(recording.layout, [*offered, layouts.in_wav_order(recording.layout)])
    layout = placement.layout if placement else None
    needs_mask = layout is not None and layout not in layouts.STEREO
    if container == "WAV":
        if _LENGTH_MARGIN * length * channels * SAMPLE_BYTES[subtype] > MAX_BYTES:
            container = "RF64"
        elif needs_mask or (recording.format == "WAVEX" and channels <= 2):
            container = "WAVEX"
    codec = _PCM_CODECS.get(subtype) if container == "W64" and needs_mask else None  # libsndfile writes no mask there.
    return Encoding(AudioInfo(rate, channels, length, container, subtype, layout), codec, placement)


def _candidates(suffix: str, recording: AudioInfo, subtype: str | None) -> list[str]:
    """The codecs to try, the best first."""
    container = CONTAINERS[suffix]
    original = recording.original
    if suffix == ".opus":
        return ["opus"]
    choice = _CHOICES[container]
    named = subtype or recording.subtype
    codec = next((name for name, codec in _CODECS.items() if named.startswith(codec.subtype) and name != "flac"), "")
    if subtype is None and original and original.codec:
        codec = original.codec
    kept = choice.kept.split()
    was_container = original and CONTAINERS.get(original.path.suffix.lower()) == container
    if container in ("M4A", "OGG") and not was_container:  # A conversion: what every player expects there.
        kept = kept[:2]
    elif container == "MP4" and was_container:  # As some cameras record.
        kept.append("pcm")
    candidates = [codec] if codec.partition("_")[0] in kept else []
    candidates.append(choice.lossy if codec in LOSSY and not candidates else choice.lossless)
    return candidates + _FOR_OTHER_LAYOUTS.get(container, [])


def _compressed(container: str, codec: str, recording: AudioInfo, subtype: str) -> Encoding | None:
    """`None` if the codec cannot hold the recording's channels."""
    limits = _CODECS.get(codec, _PCM)
    channels = recording.channels
    layout = recording.layout
    if channels > limits.most_channels:
        return None
    if channels == 1 or (channels == 2 and layout is None):
        layout = layouts.USUAL[channels - 1]
    elif layout is None and codec != "opus":  # Opus alone can say that its channels are not loudspeakers.
        layout = next((offered for offered in limits.layouts if len(offered) == channels), None)
        if layout is None and limits.layouts and codec != "vorbis":
            return None
    placement = None
    if layout:
        offered = layouts.VORBIS if codec == "vorbis" else limits.layouts or [layouts.in_wav_order(layout)]
        if container == "MOV" and codec.startswith("pcm"):  # It names each channel, so they can stay in their order.
            offered = [layout]
        placement = layouts.place(layout, offered)
        if placement is None:
            return None
        layout = placement.layout
        channels = len(placement.layout)
    bits = 24 if subtype in _DEEP else 16
    if codec in LOSSY:
        subtype = limits.subtype
    elif codec in _CODECS:
        subtype = f"{limits.subtype}_{bits}"
    elif codec == "pcm" or subtype not in _PCM_CODECS:
        subtype = subtype if subtype in _PCM_CODECS else f"PCM_{bits}"
        codec = codec if codec in ("pcm_mulaw", "pcm_alaw") and container == "MOV" else _PCM_CODECS[subtype]
    rate = recording.rate
    if limits.rates:
        rate = next((offered for offered in limits.rates if offered >= rate), limits.rates[-1])
    length = round(recording.seconds * rate)
    return Encoding(AudioInfo(rate, channels, length, container, subtype, layout), codec, placement)
