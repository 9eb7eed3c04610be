"""The chunks in which a WAV keeps its timecode, cue points and tags."""

import io
import struct
from collections.abc import Mapping, Sequence

from enhkit.audio import iff
from enhkit.audio.formats import AudioInfo

Chunks = list[tuple[bytes, bytes]]

#: The tags that FFmpeg keeps in the `INFO` list, and in the `bext` chunk.
INFO_TAGS = frozenset(
    {"title", "artist", "album", "comment", "copyright", "date", "genre", "language", "track", "encoded_by", "timecode"}
)
BEXT_TAGS = frozenset({"time_reference", "originator", "originator_reference", "origination_date", "origination_time"})
BEXT_TAGS |= {"umid", "coding_history"}

_TIME_REFERENCE = slice(338, 346)  # In `bext` (EBU Tech 3285): samples since midnight.
_CUE_POINT = struct.Struct("<II4sIII")  # Id, position, chunk, chunk start, block start, sample offset.
_PER_CHANNEL = (b"chna", b"axml")


def adapt_chunks(chunks: Chunks, like: AudioInfo, info: AudioInfo) -> Chunks:
    """The chunks of the file `like`, made right for the file `info`, whose rate and channels may be others."""
    ratio = info.rate / like.rate
    adapted = []
    for name, content in chunks:
        if name in _PER_CHANNEL and info.channels != like.channels:
            continue
        changed = bytearray(content)
        # Both of these count samples, so they change with the rate.
        if ratio != 1 and name == b"bext" and len(content) >= _TIME_REFERENCE.stop:
            samples = round(int.from_bytes(content[_TIME_REFERENCE], "little") * ratio)
            changed[_TIME_REFERENCE] = (samples % 2**64).to_bytes(8, "little")
        elif ratio != 1 and name == b"cue ":
            for offset in range(4, len(content) - _CUE_POINT.size + 1, _CUE_POINT.size):
                number, _, *place, sample = _CUE_POINT.unpack_from(content, offset)
                sample = round(sample * ratio) % 2**32
                _CUE_POINT.pack_into(changed, offset, number, sample, *place, sample)
        adapted.append((name, bytes(changed)))
    return adapted


def cue_chunks(points: Sequence[tuple[int, str]]) -> Chunks:
    """Cue points, from the sample and the label of each. FFmpeg reads these, but does not write them."""
    cues = len(points).to_bytes(4, "little")
    labels = b"adtl"
    for number, (sample, label) in enumerate(points, 1):
        cues += _CUE_POINT.pack(number, sample % 2**32, b"data", 0, 0, sample % 2**32)
        labels += iff.pack(b"labl", number.to_bytes(4, "little") + label.encode() + b"\0")
    return [(b"cue ", cues), (b"LIST", labels)] if points else []


def tag_chunks(tags: Mapping[str, str], rate: int) -> Chunks:
    """The `INFO` list and, if there is a timecode, the `bext` chunk that FFmpeg writes for `tags`."""
    import av

    tags = dict(tags)
    has_bext = not BEXT_TAGS.isdisjoint(tags)
    if has_bext:  # FFmpeg reads these fields under other names than it writes them.
        names = {"description": "comment", "originator": "encoded_by"}
        names |= {"origination_date": "date", "origination_time": "creation_time"}
        tags = {written: tags[read] for written, read in names.items() if read in tags} | tags
    file = io.BytesIO()
    with av.open(file, "w", "wav", container_options={"write_bext": str(int(has_bext)), "fflags": "+bitexact"}) as wav:
        wav.add_stream("pcm_s16le", rate)
        wav.metadata.update(tags)
        wav.start_encoding()
    return [(name, content) for name, content in iff.read_chunks(file) if name in (b"bext", b"LIST")]
