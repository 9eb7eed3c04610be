"""Files that libsndfile reads and writes: WAV, FLAC, AIFF, Ogg and their like."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from enhkit.audio.formats import AudioInfo
from enhkit.audio.samples import AudioWarning
from enhkit.errors import InputError

_UNKNOWN_LENGTH = 1 << 62
_SET_ADD_PEAK_CHUNK, _UPDATE_HEADER_NOW = 0x1050, 0x1060
_LONGEST_OGG_PAGE = 65_307
_PIPE_LENGTH = 0x7FFF0000  # A WAV written to a pipe states about 2 or 4 GB, whatever its length.


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after every read, which restarts lossy decoders and fails on a FLAC of unknown length."""

    def seekable(self) -> bool:
        return False


def _native(path: Path) -> str | bytes:
    return os.fsencode(path) if os.name == "posix" else str(path)


class SndfileDecoder:
    def __init__(self, file: _Sequential, name: str, size: int) -> None:
        self._file, self._name = file, name
        self.exact = file.frames < _UNKNOWN_LENGTH
        self.info = AudioInfo(file.samplerate, file.channels, file.frames * self.exact, file.format, file.subtype)
        logged = re.search(r"^data : (\d+)", file.extra_info, re.MULTILINE) if file.format.startswith("WAV") else None
        stated = int(logged[1]) if logged else size
        #: A WAV whose recorder stopped before it wrote the length, or that has outgrown its header.
        self.understates_length = size > (1024 if stated == 0 else max(stated, _PIPE_LENGTH) + (1 << 20))
        self._cut_short = size < stated < _PIPE_LENGTH

    @classmethod
    def open(cls, path: Path, name: str) -> "SndfileDecoder | None":
        """`None` for a file that libsndfile would not read to its end."""
        if path.suffix.lower() in (".mp3", ".raw"):
            return None
        try:
            file = _Sequential(_native(path))
        except soundfile.LibsndfileError:
            return None
        # It guesses an MP3's length and stops there, and it reads only the first of several Ogg streams.
        if file.subtype.startswith("MPEG") or (file.format == "OGG" and not _is_one_stream(path)):
            file.close()
            return None
        return cls(file, name, path.stat().st_size)

    def blocks(self, size: int, start: int) -> Iterator[np.ndarray]:
        position = 0
        try:
            if start and self.exact and self.info.subtype != "GSM610":
                position, start = self._file.seek(min(start, self.info.num_samples)), 0
            while len(block := self._file.read(size, "float32", always_2d=True)):
                yield block[start:]
                position, start = position + len(block), max(start - len(block), 0)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self._name}: the file is damaged or cut short ({error.error_string})") from None
        if self._cut_short or position < self.info.num_samples:
            message = f"{self._name}: the file is shorter than its header says; only {position / self.info.rate:.1f} s"
            warnings.warn(f"{message} could be read", AudioWarning, stacklevel=1)

    def close(self) -> None:
        self._file.close()


def _is_one_stream(path: Path) -> bool:
    """Whether an Ogg file's first and last pages carry the same serial number."""
    with path.open("rb") as file:
        first = file.read(18)
        file.seek(max(path.stat().st_size - _LONGEST_OGG_PAGE, 0))
        tail = file.read()
    last = tail.rfind(b"OggS\0")
    return last < 0 or tail[last + 14 : last + 18] == first[14:]


class SndfileEncoder:
    def __init__(self, path: Path, info: AudioInfo) -> None:
        self._file = _Sequential(_native(path), "w", info.rate, info.channels, info.subtype, format=info.format)
        # The PEAK chunk of a float file holds the time of day, so that no two runs would write the same bytes.
        soundfile._snd.sf_command(self._file._file, _SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0)
        if info.format == "FLAC":  # Otherwise a FLAC without samples is left without a header too.
            soundfile._snd.sf_command(self._file._file, _UPDATE_HEADER_NOW, soundfile._ffi.NULL, 0)

    def write(self, samples: np.ndarray) -> None:
        for start in range(0, len(samples), 1 << 15):  # The Vorbis encoder keeps a whole block on the stack.
            self._file.write(samples[start : start + (1 << 15)])

    def close(self) -> None:
        self._file.close()
