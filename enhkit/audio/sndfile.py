"""Files that libsndfile reads and writes: WAV, FLAC, AIFF, Ogg and their like."""

import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from enhkit.audio import iff, layouts, xiph
from enhkit.audio.formats import AudioInfo, Original
from enhkit.audio.samples import SAMPLE_BYTES, AudioWarning, warn_cut_short, warn_longer_than_stated

_UNKNOWN_LENGTH = 1 << 62
# Commands, from sndfile.h.
_SET_ADD_PEAK_CHUNK = 0x1050
_UPDATE_HEADER_NOW = 0x1060
_SET_RAW_START_OFFSET = 0x1090
_GET_CHANNEL_MAP = 0x1100
_SET_CHANNEL_MAP = 0x1101
_NEEDS_BYTE_SWAP = 0x1110
#: Each loudspeaker's `SF_CHANNEL_MAP_*` number, from sndfile.h.
_SPEAKER_CODES = dict(
    zip(layouts.SPEAKERS, (2, 3, 4, 11, 9, 10, 12, 13, 8, 14, 15, 16, 17, 19, 18, 20, 22, 21), strict=True)
)
_SPEAKER_NAMES = {code: name for name, code in _SPEAKER_CODES.items()} | {1: "FC", 5: "FL", 6: "FR", 7: "FC"}
_FULL_LOG = 1900  # libsndfile's log holds 2,048 characters.
_LOGGED_CUT = re.compile(r"^ *(?:data|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_LOGGED_HOLE = re.compile(r"\bhole\b|missing data|lost sync", re.IGNORECASE)
_LEAST_GAP = 0.002  # Seconds.
_VORBIS_BLOCK = 1 << 15  # The Vorbis encoder keeps a whole block on the stack.


class Irregular(Exception):
    """libsndfile cannot be trusted with the rest of this file, and FFmpeg should take over."""


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after every read, which restarts lossy decoders and fails on a FLAC of unknown length."""

    def seekable(self) -> bool:
        return False

    def command(self, number: int, values: np.ndarray | None = None) -> int:
        """`sf_command`, which soundfile does not offer. It may fill `values`."""
        data = soundfile._ffi.NULL if values is None else soundfile._ffi.from_buffer(values)
        return soundfile._snd.sf_command(self._file, number, data, 0 if values is None else values.nbytes)


def _native(path: Path) -> str | bytes:
    return os.fsencode(path) if os.name == "posix" else str(path)


class SndfileDecoder:
    """Fast, and able to seek. `blocks` raises `Irregular` where a file is damaged or changes midway."""

    note = None

    def __init__(self, file: _Sequential, path: Path, name: str) -> None:
        self._file = file
        self._path = path
        self._name = name
        self._is_cut = False
        self._stated_samples: int | None = None  # Set if the header states too few.
        self._is_joined = False
        self.exact = file.frames < _UNKNOWN_LENGTH
        codec = {"FLAC": "flac", "OGG": file.subtype.lower()}.get(file.format)
        self.info = AudioInfo(
            file.samplerate,
            file.channels,
            file.frames if self.exact else 0,
            file.format,
            file.subtype,
            self._layout(),
            Original(path, codec="alac" if file.subtype.startswith("ALAC") else codec),
        )
        if file.format == "OGG":
            self._is_cut = xiph.ogg_is_cut(path)
            # Only FFmpeg reads joined streams and sorts surround channels; a full log would hide a hole.
            is_plain = xiph.ogg_is_one_stream(path) and file.channels <= 2 and len(file.extra_info) < _FULL_LOG
            self.exact = self.exact and is_plain and not self._is_cut
        elif file.format != "FLAC":
            self._check_length()

    @classmethod
    def open(cls, path: Path, name: str) -> "SndfileDecoder | None":
        """`None` for a file that libsndfile does not know, or only guesses the length of."""
        if path.suffix.lower() in (".mp3", ".raw"):
            return None
        try:
            file = _Sequential(_native(path))
        except soundfile.LibsndfileError:
            return None
        if file.subtype.startswith("MPEG"):
            file.close()
            return None
        return cls(file, path, name)

    def _layout(self) -> layouts.Layout | None:
        channels = self._file.channels
        if self._file.format == "FLAC":
            if channels > 2 and xiph.flac_has_metadata(self._path):
                from enhkit.audio.tagging import flac_layout

                return layouts.known(flac_layout(self._path), channels) or layouts.USUAL[channels - 1]
            return layouts.USUAL[channels - 1]
        if self._file.format in ("AIFF", "CAF") and channels > 2:  # libsndfile misses many of their layouts.
            from enhkit.audio.containers import stated_layout

            return layouts.known(stated_layout(self._path), channels)
        codes = np.zeros(channels, np.intc)
        self._file.command(_GET_CHANNEL_MAP, codes)
        return layouts.known([_SPEAKER_NAMES.get(code, "") for code in codes.tolist()], channels)

    def _check_length(self) -> None:
        """Compare the header with the file. If they differ, the file is right."""
        file = self._file
        with self._path.open("rb") as raw:
            contents = iff.read_contents(raw)
        if contents is None:
            self._is_cut = any(int(stated) > int(real) for stated, real in _LOGGED_CUT.findall(file.extra_info))
            return
        data = contents.samples
        stated = contents.stated
        self._is_joined = any(chunk.name == b"RIFF" for chunk in contents.others)
        self._is_cut = stated is not None and data.size < stated
        if data.size == stated and file.format != "W64":  # There libsndfile takes later chunks for samples.
            return
        is_longer = stated is not None and data.size > stated
        if file.subtype not in SAMPLE_BYTES:  # ADPCM and GSM cannot be read without their header.
            self.exact = not is_longer
            return
        frame_bytes = SAMPLE_BYTES[file.subtype] * file.channels
        if stated is not None and is_longer:
            self._stated_samples = stated // frame_bytes
        # Open the samples again as raw data, which has no header to mislead libsndfile.
        other_order = "big" if sys.byteorder == "little" else "little"
        endian = (other_order if file.command(_NEEDS_BYTE_SWAP) else sys.byteorder).upper()
        self._file = _Sequential(_native(self._path), "r", file.samplerate, file.channels, file.subtype, endian, "RAW")
        file.close()
        self._file.command(_SET_RAW_START_OFFSET, np.array([data.start], np.int64))
        self._file.seek(0)
        self.info = replace(self.info, num_samples=data.size // frame_bytes)

    def reaches_its_end(self) -> bool:
        """Whether the last sample that the header states is there. This moves the position."""
        if self.info.format != "FLAC" or not self.info.num_samples:
            return True
        try:
            self._file.seek(self.info.num_samples - 1)
        except soundfile.LibsndfileError:
            return False
        return True

    def _is_regular(self) -> bool:
        """False for what libsndfile would overlook: a FLAC that changes midway, or a gap in an Ogg's time stamps."""
        if self.info.format == "OGG":
            from enhkit.audio.containers import coded_seconds

            return not 0 < coded_seconds(self._path) < self.info.seconds - _LEAST_GAP
        return self.info.format != "FLAC" or xiph.flac_is_uniform(self._path, self.info.num_samples)

    def blocks(self, size: int, start: int, to_end: bool) -> Iterator[np.ndarray]:
        info = self.info
        if to_end and not start and not self._is_regular():
            raise Irregular
        position = 0
        try:
            if start and info.subtype != "GSM610":
                position = self._file.seek(min(start, info.num_samples))
            while len(block := self._file.read(min(size, info.num_samples - position), "float32", always_2d=True)):
                if info.format == "OGG" and _LOGGED_HOLE.search(self._file.extra_info):
                    raise Irregular
                yield block[max(start - position, 0) :]
                position += len(block)
        except soundfile.LibsndfileError:
            raise Irregular from None
        self._report(position)

    def _report(self, position: int) -> None:
        seconds = position / self.info.rate
        if self._is_cut or position < self.info.num_samples:
            warn_cut_short(self._name, seconds)
        elif self._stated_samples is not None:
            stated = self._stated_samples / self.info.rate
            warn_longer_than_stated(self._name, stated, seconds)
        elif self._is_joined:
            message = f"{self._name}: another WAV file is joined to its end; only the first {seconds:.1f} s are read"
            warnings.warn(message, AudioWarning, stacklevel=1)

    def close(self) -> None:
        self._file.close()


class SndfileEncoder:
    """Writes a file as `info` says. `quality` is Vorbis's, from 0 to 1; of `tags`, the usual ones are written."""

    def __init__(
        self, path: Path, info: AudioInfo, quality: float | None = None, tags: Mapping[str, str] | None = None
    ) -> None:
        level = None if quality is None else 1 - quality
        self._file = _Sequential(
            _native(path), "w", info.rate, info.channels, info.subtype, format=info.format, compression_level=level
        )
        # The PEAK chunk of a float file holds the time of day, so that no two runs would write the same bytes.
        self._file.command(_SET_ADD_PEAK_CHUNK)
        if info.layout and info.format in ("WAVEX", "RF64", "AIFF", "CAF") and info.layout not in layouts.STEREO:
            self._file.command(_SET_CHANNEL_MAP, np.array([_SPEAKER_CODES[name] for name in info.layout], np.intc))
        for name in ("title", "artist", "album", "comment", "copyright", "date", "genre"):
            if tags and tags.get(name):
                setattr(self._file, name, tags[name])
        if info.format == "FLAC":  # Otherwise a FLAC without samples is left without a header too.
            self._file.command(_UPDATE_HEADER_NOW)

    def write(self, samples: np.ndarray) -> None:
        for start in range(0, len(samples), _VORBIS_BLOCK):
            self._file.write(samples[start : start + _VORBIS_BLOCK])

    def finish(self) -> None:
        self._file.close()

    def close(self) -> None:
        """Let go of the file, finished or not."""
        with suppress(soundfile.LibsndfileError):
            self._file.close()
