"""Reading any recording, whole or in blocks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from enhkit.audio.formats import AudioInfo
from enhkit.audio.resampling import resample, resample_blocks
from enhkit.audio.samples import check_finite, check_limits
from enhkit.audio.sndfile import Irregular, SndfileDecoder
from enhkit.audio.sources import Source, local_file, source_name, source_status
from enhkit.errors import InputError

#: A block holds at most this many samples over all its channels, and lasts at most this long.
BLOCK_VALUES = 1 << 17
BLOCK_SECONDS = 10


class _Decoder(Protocol):
    info: AudioInfo
    exact: bool

    @property
    def note(self) -> str | None: ...

    def blocks(self, size: int, start: int, to_end: bool) -> Iterator[np.ndarray]: ...

    def close(self) -> None: ...


class AudioReader:
    """Reads an audio or video file once through, in bounded memory. Use it in a `with` block.

    Every sample is at its time: sample 0 is where a player starts, and a late start, a gap or a damaged stretch is
    silence.

    Args:
        source: A path, `-` for stdin, or an entry of a `wav.scp`.
        on_block: Called with the position, in the file's samples, before each block is handed over.
        track: The number of an audio track, from 1, or its language. By default, the one that a player would choose.

    Attributes:
        name: What messages call the recording.
        rate: Its sample rate in Hz.
        channels: Its number of channels.
        info: Its properties, for a writer's `like`.
        exact: Whether `info.num_samples` is exact. MP3, M4A and piped files state no length, so it is an estimate, or
            0.
        note: A line that says which track is read, if the file has several.
        status: The file's `os.stat` result, for `atomic_path(like=...)`. `None` for a pipe.

    Raises:
        InputError: The file is missing, empty, or not audio.

    Examples:
        >>> with AudioReader("talk.m4a") as reader:  # doctest: +SKIP
        ...     for block in reader.blocks(rate=16000): ...
    """

    def __init__(
        self, source: Source, on_block: Callable[[int], None] | None = None, track: int | str | None = None
    ) -> None:
        self.name = source_name(source)
        self.on_block = on_block
        self.status = source_status(source)
        with ExitStack() as opened:
            try:
                self._path = opened.enter_context(local_file(source)).absolute()
                self._decoder = _open(self._path, self.name, track)
            except OSError as error:
                raise InputError(f"{self.name}: {error.strerror}") from None
            opened.callback(self._decoder.close)
            info = self._decoder.info
            self.info = replace(info, original=info.original and replace(info.original, status=self.status))
            self.exact = self._decoder.exact
            self.note = self._decoder.note
            self.rate = info.rate
            self.channels = info.channels
            check_limits(self.rate, self.channels, self.name)
            self.close = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def blocks(self, rate: int | None = None, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Read the recording in blocks of a few seconds.

        Args:
            rate: The rate to resample to, in Hz; by default the file's own.
            start: The first sample, counted at the file's own rate.
            stop: The sample after the last; by default the end.

        Returns:
            An iterator of float32 blocks `(samples, channels)`, none of them empty.
        """
        return resample_blocks(self._blocks(start, stop), self.rate, rate or self.rate)

    def read(self, rate: int | None = None, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read the recording as one array.

        Args:
            rate: The rate to resample to, in Hz; by default the file's own.
            start: The first sample, counted at the file's own rate.
            stop: The sample after the last; by default the end.

        Returns:
            Float32 `(samples, channels)`.
        """
        samples = np.concatenate([np.zeros((0, self.channels), np.float32), *self._blocks(start, stop)])
        return resample(samples, self.rate, rate or self.rate)

    def _blocks(self, position: int, stop: int | None) -> Iterator[np.ndarray]:
        size = min(BLOCK_VALUES // self.channels, BLOCK_SECONDS * self.rate)
        if stop is not None:
            size = min(size, max(stop - position, 1))
        for block in self._decoded(size, position, stop is None):
            block = block if stop is None else block[: max(stop - position, 0)]
            check_finite(block, self.rate, self.name, position)
            position += len(block)
            if self.on_block:
                self.on_block(position)
            if len(block):
                yield block
            if stop is not None and position >= stop:
                return

    def _decoded(self, size: int, position: int, to_end: bool) -> Iterator[np.ndarray]:
        try:
            for block in self._decoder.blocks(size, position, to_end):
                position += len(block)
                yield block
        except Irregular:
            yield from self._with_ffmpeg(size, position)

    def _with_ffmpeg(self, size: int, position: int) -> Iterator[np.ndarray]:
        from enhkit.audio.ffmpeg import FfmpegDecoder

        with closing(FfmpegDecoder(self._path, self.name, known=self.info)) as decoder:
            yield from decoder.blocks(size, position, to_end=True)

    def _count(self) -> int:
        """The number of samples, from the header if that is borne out, or else by decoding them."""
        if not isinstance(self._decoder, SndfileDecoder):
            return sum(map(len, self.blocks()))
        if self._decoder.reaches_its_end():
            return self.info.num_samples
        return sum(map(len, self._with_ffmpeg(BLOCK_VALUES, 0)))


def _open(path: Path, name: str, track: int | str | None) -> _Decoder:
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError(f"{name}: the file is empty (0 bytes)")
    decoder = SndfileDecoder.open(path, name)
    if decoder is not None:
        if decoder.exact and track in (None, 1, "1"):
            return decoder
        decoder.close()
    from enhkit.audio.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(path, name, track, known=decoder.info if decoder and track is None else None)


def read_audio(
    path: Source, rate: int | None = None, start: int = 0, stop: int | None = None, track: int | str | None = None
) -> tuple[np.ndarray, int]:
    """Read an audio file, or the sound of a video.

    Args:
        path: A path, `-` for stdin, or an entry of a `wav.scp`.
        rate: The rate to resample to, in Hz; by default the file's own.
        start: The first sample, counted at the file's own rate.
        stop: The sample after the last; by default the end.
        track: The number of an audio track, from 1, or its language.

    Returns:
        Float32 `(samples, channels)` with full scale at 1, and their rate.

    Raises:
        InputError: The file cannot be read, or holds a NaN.

    Examples:
        >>> import tempfile
        >>> from enhkit.audio import write_audio
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_audio(f"{folder}/silence.wav", np.zeros(48000), 48000)
        ...     samples, rate = read_audio(f"{folder}/silence.wav", rate=16000)
        >>> samples.shape, rate
        ((16000, 1), 16000)
    """
    with AudioReader(path, track=track) as reader:
        return reader.read(rate, start, stop), rate or reader.rate


def audio_info(path: Source, track: int | str | None = None) -> AudioInfo:
    """Find a recording's rate, channels and exact length. A file that does not state its length is decoded.

    Args:
        path: As in `read_audio`.
        track: As in `read_audio`.

    Returns:
        Its properties.

    Raises:
        InputError: The file cannot be read.
    """
    with AudioReader(path, track=track) as reader:
        return replace(reader.info, num_samples=reader._count())
