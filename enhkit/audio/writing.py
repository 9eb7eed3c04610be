"""Writing audio so that it never wraps, and never stands half-written under its final name."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile
import soxr

from enhkit.audio.formats import CONTAINERS, AudioInfo
from enhkit.audio.samples import AudioWarning, check_finite, quantize, to_float
from enhkit.audio.sndfile import SndfileEncoder
from enhkit.audio.sources import STDIO
from enhkit.errors import ConfigError, EnhkitError, InputError
from enhkit.files import atomic_path

_INTEGER_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "ULAW": 16, "ALAW": 16, "PCM_24": 24, "PCM_32": 32}
_INTEGER_BITS |= {"ALAC_16": 16, "ALAC_24": 24}
_BITS = _INTEGER_BITS | {"FLOAT": 32, "DOUBLE": 64}
_LOSSY_RATES = {
    "OPUS": (8000, 12000, 16000, 24000, 48000),
    "MPEG_LAYER_III": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
    "AAC": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000),
}
_MAX_BYTES = (1 << 32) - (1 << 12)  # Of a WAV or AIFF file.


class AudioWriter:
    """Writes blocks to a file that gets its name when the `with` block ends well. The path `-` is a WAV on stdout.

    The suffix gives the format. The depth is `subtype`, or else that of the recording `like`, or else 16 bits; where
    the format lacks it, the nearest is used. A lossy format that lacks the rate gets the next higher one.
    Clipping gives an `AudioWarning`.
    """

    def __init__(
        self, path: str | Path, rate: int, channels: int, subtype: str | None = None, like: AudioInfo | None = None
    ) -> None:
        self.path, self._rate = Path(path), rate
        self.name = "stdout" if self.path == STDIO else str(path)
        self.info = _choose_encoding(self.path, rate, channels, subtype, like or AudioInfo(rate, channels, 0))
        self.clipped = self._position = 0
        self._resampler = soxr.ResampleStream(rate, self.info.rate, channels) if rate != self.info.rate else None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self._writing())
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with _to_stdout() if self.path == STDIO else atomic_path(self.path) as self._partial:
            with self._explained():
                self._partial.touch()
                self._encoder = _open_encoder(self._partial, self.info)
            try:
                yield
                if self._resampler:
                    self._encode(self._resampler.resample_chunk(np.zeros((0, self.info.channels), "f4"), last=True))
            finally:
                with self._explained():
                    self._encoder.close()
            self._check_room()
        if self.clipped:
            message = f"{self.name}: {self.clipped:,} samples were beyond full scale and are clipped"
            warnings.warn(message, AudioWarning, stacklevel=1)

    def write(self, samples: np.ndarray) -> None:
        """Append `(samples, channels)`, or `(samples,)` to a mono file."""
        samples = np.ascontiguousarray(to_float(samples)).reshape(len(samples), self.info.channels)
        check_finite(samples, self._rate, f"the result for {self.name}", self._position)
        self._position += len(samples)
        if self.info.format in ("WAV", "WAVEX", "AIFF") and _size(self.info, self._position) > _MAX_BYTES:
            raise InputError(f"{self.name}: this format ends at 4 GB; write .flac or .rf64")
        self._encode(self._resampler.resample_chunk(samples) if self._resampler else samples)

    def _encode(self, samples: np.ndarray) -> None:
        if bits := _INTEGER_BITS.get(self.info.subtype):
            samples, clipped = quantize(samples, bits)
            if self.info.subtype in ("ULAW", "ALAW"):  # libsndfile negates these, which overflows at the lowest value.
                samples = samples.clip(min=-32767)
            samples <<= 32 - bits
            self.clipped += clipped
        elif self.info.subtype not in _BITS:
            self.clipped += int(np.count_nonzero(np.abs(samples) > 1))
            samples = samples.clip(-1, 1)
        if len(samples):
            with self._explained():
                self._encoder.write(samples)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # soundfile reports a short write by an assertion, and PyAV has its own errors.
            self._check_room()
            info = self.info
            what = f"{info.channels} channels at {info.rate} Hz as {info.format}"
            raise EnhkitError(f"{self.name}: cannot write {what}; a .wav file holds any audio") from error

    def _check_room(self) -> None:
        """Try one byte more. libsndfile hides the cause of a failed write, and ignores one while it closes a file."""
        try:
            with self._partial.open("ab", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                file.write(b"\0")
                file.truncate(size)
        except OSError as error:
            raise EnhkitError(f"{self.name}: cannot be written: {error.strerror}") from None


def _open_encoder(path: Path, info: AudioInfo) -> Any:
    if info.format != "M4A":
        return SndfileEncoder(path, info)
    from enhkit.audio.ffmpeg import M4aEncoder

    return M4aEncoder(path, info)


@contextmanager
def _to_stdout() -> Iterator[Path]:
    """Through a temporary file, so that the header states the true length and a failed job writes nothing."""
    with tempfile.TemporaryDirectory(prefix="enhkit-") as folder:
        path = Path(folder, "output")
        yield path
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _size(info: AudioInfo, num_samples: float) -> float:
    return num_samples * info.channels * _BITS[info.subtype] / 8


def _choose_encoding(path: Path, rate: int, channels: int, subtype: str | None, like: AudioInfo) -> AudioInfo:
    suffix = ".wav" if path == STDIO else path.suffix.lower()
    if suffix not in CONTAINERS:
        raise ConfigError(f"{path}: cannot write this format; use one of {', '.join(CONTAINERS)}")
    container, subtype = CONTAINERS[suffix], subtype or like.subtype
    if container == "OGG":
        subtype = "OPUS" if suffix == ".opus" or subtype == "OPUS" else "VORBIS"
    elif container == "MP3":
        subtype = "MPEG_LAYER_III"
    elif container == "M4A":
        subtype = subtype if subtype in ("ALAC_16", "ALAC_24") else "AAC"
    elif subtype not in _BITS or not soundfile.check_format(container, subtype):
        subtype = "PCM_24" if _BITS.get(subtype, 16) > 16 else "PCM_16"
    if rates := _LOSSY_RATES.get(subtype):
        rate = next((offered for offered in rates if offered >= rate), rates[-1])
    expected = round(like.seconds * rate)
    if container == "WAV" and 1.01 * _size(AudioInfo(rate, channels, 0, container, subtype), expected) > _MAX_BYTES:
        container = "RF64"
    elif container == "WAV" and like.format == "WAVEX":
        container = "WAVEX"
    return AudioInfo(rate, channels, expected, container, subtype)


def write_audio(
    path: str | Path, samples: np.ndarray, rate: int, subtype: str | None = None, like: AudioInfo | None = None
) -> None:
    """Write `(samples,)` or `(samples, channels)` as `AudioWriter` does: 16 bits unless, say, `subtype="FLOAT"`."""
    samples = np.asarray(samples)
    with AudioWriter(path, rate, samples.shape[1] if samples.ndim > 1 else 1, subtype, like) as writer:
        writer.write(samples)
