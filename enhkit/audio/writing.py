"""Writing audio so that it never wraps, and never stands half-written under its final name."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import soxr

from enhkit.audio import encoding
from enhkit.audio.bit_rates import HIGHEST, LOWEST, choose_bit_rate
from enhkit.audio.formats import VIDEO_SUFFIXES, AudioInfo
from enhkit.audio.metadata import Metadata
from enhkit.audio.samples import AudioWarning, check_finite, quantize, to_float
from enhkit.audio.sndfile import SndfileEncoder
from enhkit.audio.sources import STDIO
from enhkit.errors import ConfigError, EnhkitError, InputError
from enhkit.files import atomic_path

_INTEGER_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "ULAW": 16, "ALAW": 16, "PCM_24": 24, "PCM_32": 32}
_INTEGER_BITS |= {"ALAC_16": 16, "ALAC_24": 24}


class _Encoder(Protocol):
    def write(self, samples: np.ndarray) -> None: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...


class AudioWriter:
    """Writes audio block by block. Use it in a `with` block: the file appears only if that ends without an error.

    Samples beyond full scale are clipped, with an `AudioWarning`, unless the file holds floats.

    Args:
        path: Its suffix gives the format. `-` is a WAV on stdout.
        rate: The sample rate of the blocks in Hz. A lossy format that lacks it gets the next higher one.
        channels: The number of channels in the blocks.
        subtype: The depth, such as `PCM_24` or `FLOAT`; by default that of `like`, or else 16 bits. Where the format
            lacks it, the nearest is used.
        like: The `info` of the recording that this one is made from. Its codec, bit rate, channel layout, metadata
            and permissions are kept, and in a video format its picture and other streams. If those do not fit,
            entering the `with` block raises an `InputError`.
        bit_rate: The bit rate of a lossy format, in bit/s for all channels.

    Attributes:
        info: The file as it is written.
        layout: The loudspeaker of each channel of the blocks, if `like` names them.

    Examples:
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with AudioWriter(f"{folder}/out.flac", 16000, channels=2) as writer:
        ...         writer.write(np.zeros((160, 2)))
        >>> writer.info.format, writer.info.subtype
        ('FLAC', 'PCM_16')
    """

    def __init__(
        self,
        path: str | Path,
        rate: int,
        channels: int,
        subtype: str | None = None,
        like: AudioInfo | None = None,
        bit_rate: int | None = None,
    ) -> None:
        self.path = Path(path)
        self.name = "stdout" if self.path == STDIO else str(path)
        if bit_rate is not None and not LOWEST <= bit_rate <= HIGHEST:
            raise ConfigError(f"{self.name}: the bit rate must be from {LOWEST:,} to {HIGHEST:,} bit/s, not {bit_rate}")
        self._rate = rate
        self._channels = channels
        self._bit_rate = bit_rate
        self._like = like = like or AudioInfo(rate, channels, 0)
        self.layout = layout = like.layout if channels == like.channels else None
        recording = replace(like, rate=rate, channels=channels, num_samples=round(like.seconds * rate), layout=layout)
        self._encoding = encoding.choose_encoding(self.path, recording, subtype)
        self.info = self._encoding.info
        self.clipped = 0
        self._position = 0
        self._resampler = soxr.ResampleStream(rate, self.info.rate, channels) if rate != self.info.rate else None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self._writing())
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        status = self._like.original.status if self._like.original else None
        metadata = Metadata(self._like)
        with ExitStack() as stack:
            try:
                target = _to_stdout() if self.path == STDIO else atomic_path(self.path, status)
                self._partial = stack.enter_context(target)
            except OSError as error:
                raise EnhkitError(f"{self.name}: cannot be written: {error.strerror}") from None
            with self._explained():
                self._encoder = self._open_encoder(metadata)
            stack.callback(self._encoder.close)
            yield
            if self._resampler:
                self._encode(self._resampler.resample_chunk(np.zeros((0, self._channels), np.float32), last=True))
            with self._explained():
                self._encoder.finish()
                self._check_room()
                metadata.put_in_file(self._partial, self.info, self.name)
        if self.clipped:
            message = f"{self.name}: {self.clipped:,} samples were beyond full scale and are clipped"
            warnings.warn(message, AudioWarning, stacklevel=1)

    def _open_encoder(self, metadata: Metadata) -> _Encoder:
        info = self.info
        codec = self._encoding.codec
        if codec is None:
            return SndfileEncoder(self._partial, info, tags=metadata.common.tags if info.format == "CAF" else None)
        bit_rate = choose_bit_rate(codec, info, self._like, self._bit_rate) if codec in encoding.LOSSY else None
        if codec == "vorbis" and info.format == "OGG":
            from enhkit.audio.vorbis import vorbis_quality

            return SndfileEncoder(self._partial, info, vorbis_quality(info.rate, info.channels, bit_rate or 0))
        from enhkit.audio.muxing import FfmpegEncoder, MatroskaVorbisEncoder

        encoder = MatroskaVorbisEncoder if codec == "vorbis" else FfmpegEncoder
        original = self._like.original if self._keeps_other_streams() else None
        return encoder(self._partial, self.name, self._encoding, bit_rate, metadata, original)

    def _keeps_other_streams(self) -> bool:
        """Video formats do. So does an `.mka` or `.m4a` made from another, which may have several tracks."""
        original = self._like.original
        suffix = self.path.suffix.lower()
        if original is None or self.info.format in ("MP3", "OGG"):
            return False
        return suffix in VIDEO_SUFFIXES or (suffix == original.path.suffix.lower() and original.path.exists())

    def write(self, samples: np.ndarray) -> None:
        """Append a block.

        Args:
            samples: `(samples, channels)`, or `(samples,)` for a mono file. Floats have full scale at 1.

        Raises:
            InputError: A sample is not finite, or the file outgrows its format.
        """
        samples = np.ascontiguousarray(to_float(samples)).reshape(len(samples), self._channels)
        check_finite(samples, self._rate, f"the result for {self.name}", self._position)
        self._position += len(samples)
        is_limited = self.info.format in ("WAV", "WAVEX", "AIFF")
        if is_limited and encoding.size_in_bytes(self.info, self._position) > encoding.MAX_BYTES:
            raise InputError(f"{self.name}: this format ends at 4 GB; write .flac or .rf64")
        self._encode(self._resampler.resample_chunk(samples) if self._resampler else samples)

    def _encode(self, samples: np.ndarray) -> None:
        if self._encoding.placement:
            samples = self._encoding.placement.apply(samples)
        if bits := _INTEGER_BITS.get(self.info.subtype):
            samples, clipped = quantize(samples, bits)
            if self.info.subtype in ("ULAW", "ALAW"):  # libsndfile negates these, which overflows at the lowest value.
                samples = samples.clip(min=-32767)
            samples <<= 32 - bits  # The encoders take int32 at its own full scale.
            self.clipped += clipped
        elif self.info.subtype not in ("FLOAT", "DOUBLE"):
            self.clipped += int(np.count_nonzero(np.abs(samples) > 1))
            samples = samples.clip(-1, 1)
        if len(samples):
            with self._explained():
                self._encoder.write(samples)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EnhkitError, Warning):
            raise
        except Exception as error:  # soundfile reports a short write by an assertion, and PyAV has its own errors.
            self._check_room()
            info = self.info
            what = f"{info.channels} channels at {info.rate} Hz as {info.format}"
            raise EnhkitError(f"{self.name}: cannot write {what} ({error}); a .wav file holds any audio") from error

    def _check_room(self) -> None:
        """Try one byte more. libsndfile hides the cause of a failed write, and ignores one while it closes a file."""
        try:
            with self._partial.open("ab", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                file.write(b"\0")
                file.truncate(size)
        except OSError as error:
            raise EnhkitError(f"{self.name}: cannot be written: {error.strerror}") from None


@contextmanager
def _to_stdout() -> Iterator[Path]:
    """Through a temporary file, so that the header states the true length and a failed job writes nothing."""
    with tempfile.TemporaryDirectory(prefix="enhkit-") as folder:
        path = Path(folder, "output")
        yield path
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def write_audio(
    path: str | Path,
    samples: np.ndarray,
    rate: int,
    subtype: str | None = None,
    like: AudioInfo | None = None,
    bit_rate: int | None = None,
) -> None:
    """Write a whole recording, as `AudioWriter` does.

    Args:
        path: Its suffix gives the format. `-` is a WAV on stdout.
        samples: `(samples,)` or `(samples, channels)`. Floats have full scale at 1.
        rate: The sample rate in Hz.
        subtype: The depth, such as `PCM_24` or `FLOAT`; by default that of `like`, or else 16 bits.
        like: The `AudioInfo` of a recording whose codec, layout, metadata and picture are to be kept.
        bit_rate: The bit rate of a lossy format, in bit/s.

    Raises:
        ConfigError: The suffix names no format that can be written.
        EnhkitError: The file cannot be written, or the format cannot hold the audio.
    """
    samples = np.asarray(samples)
    with AudioWriter(path, rate, samples.shape[1] if samples.ndim > 1 else 1, subtype, like, bit_rate) as writer:
        writer.write(samples)
