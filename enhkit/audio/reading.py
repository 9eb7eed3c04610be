"""Reading any recording, whole or in blocks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from enhkit.audio.formats import AudioInfo
from enhkit.audio.resampling import resample, resample_blocks
from enhkit.audio.samples import check_finite, check_limits
from enhkit.audio.sndfile import SndfileDecoder
from enhkit.audio.sources import Source, local_file, source_name
from enhkit.errors import InputError

BLOCK_VALUES = 1 << 17


class _Decoder(Protocol):
    info: AudioInfo
    exact: bool

    def blocks(self, size: int, start: int) -> Iterator[np.ndarray]: ...

    def close(self) -> None: ...


class AudioReader:
    """One pass over a recording, in bounded memory.

    `info.num_samples` is an estimate, or 0, unless `exact`: MP3, M4A and piped files do not state their length.
    `on_block` is called with the position, in the file's samples, before each block is handed over.

    >>> with AudioReader("talk.m4a") as reader:  # doctest: +SKIP
    ...     for block in reader.blocks(rate=16000): ...
    """

    def __init__(self, source: Source, on_block: Callable[[int], None] | None = None) -> None:
        self.name, self.on_block = source_name(source), on_block
        with ExitStack() as opened:
            try:
                self._decoder = _open(opened.enter_context(local_file(source)), self.name)
            except OSError as error:
                raise InputError(f"{self.name}: {error.strerror}") from None
            opened.callback(self._decoder.close)
            self.info, self.exact = self._decoder.info, self._decoder.exact
            self.rate, self.channels = self.info.rate, self.info.channels
            check_limits(self.rate, self.channels, self.name)
            self.close = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def blocks(self, rate: int | None = None, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Blocks `(samples, channels)` of a few seconds, at `rate` if given. `start` and `stop` count the file's."""
        return resample_blocks(self._blocks(start, stop), self.rate, rate or self.rate)

    def read(self, rate: int | None = None, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The same as `blocks`, joined."""
        samples = np.concatenate([np.zeros((0, self.channels), np.float32), *self._blocks(start, stop)])
        return resample(samples, self.rate, rate or self.rate)

    def _blocks(self, position: int, stop: int | None) -> Iterator[np.ndarray]:
        size = min(BLOCK_VALUES // self.channels, 10 * self.rate)
        if stop is not None:
            size = min(size, max(stop - position, 1))
        for block in self._decoder.blocks(size, position):
            block = block if stop is None else block[: max(stop - position, 0)]
            check_finite(block, self.rate, self.name, position)
            position += len(block)
            if self.on_block:
                self.on_block(position)
            if len(block):
                yield block
            if stop is not None and position >= stop:
                return


def _open(path: Path, name: str) -> _Decoder:
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError(f"{name}: the file is empty (0 bytes)")
    decoder = SndfileDecoder.open(path, name)
    if decoder is not None:
        if not decoder.understates_length:
            return decoder
        decoder.close()
    from enhkit.audio.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(path, name, ignore_length=decoder is not None)


def read_audio(
    path: Source, rate: int | None = None, start: int = 0, stop: int | None = None
) -> tuple[np.ndarray, int]:
    """Float32 `(samples, channels)` and their rate. `start` and `stop` count the file's own samples."""
    with AudioReader(path) as reader:
        return reader.read(rate, start, stop), rate or reader.rate


def audio_info(path: Source) -> AudioInfo:
    """A recording's rate, channels and exact length. A file that does not state its length is decoded to count it."""
    with AudioReader(path) as reader:
        return reader.info if reader.exact else replace(reader.info, num_samples=sum(map(len, reader.blocks())))
