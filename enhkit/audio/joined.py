"""A recording whose channels lie in several files, as ESPnet and Lhotse list arrays."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import soundfile

from enhkit.audio.formats import AudioInfo
from enhkit.audio.reading import AudioReader, audio_info, read_audio
from enhkit.audio.samples import SAMPLE_BYTES
from enhkit.audio.sources import Source
from enhkit.errors import InputError

_SAFE_WAV_BYTES = 2**31
_INT32_FULL_SCALE = 2.0**31


@dataclass(frozen=True)
class Joined:
    """A recording whose channels lie in several files.

    It is a source for `read_audio` and `AudioReader`, which first copy it whole; its own `info` and `read` do not.

    Args:
        parts: The files, in the order of the channels. They need the same rate and length.
    """

    parts: tuple[Source, ...]

    def __str__(self) -> str:
        return " ".join(map(str, self.parts))

    def info(self) -> AudioInfo:
        """The rate, the length and the total number of channels. Parts that differ are an `InputError`."""
        infos = [audio_info(part) for part in self.parts]
        if len({(info.rate, info.num_samples) for info in infos}) > 1:
            found = ", ".join(f"{info.num_samples} samples at {info.rate} Hz" for info in infos)
            raise InputError(f"{self}: these are the channels of one recording, and they differ: {found}")
        return replace(infos[0], channels=sum(info.channels for info in infos))

    def read(self, rate: int | None = None, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read all the channels.

        Args:
            rate: The rate to resample to, in Hz; by default the files' own.
            start: The first sample, counted at the files' own rate.
            stop: The sample after the last; by default the end.

        Returns:
            Float32 `(samples, channels)`.
        """
        return _side_by_side([read_audio(part, rate, start, stop)[0] for part in self.parts])

    def copy_to(self, file: BinaryIO) -> None:
        """Write all the channels as one WAV file.

        Args:
            file: Open for writing bytes.
        """
        info = self.info()
        subtype = info.subtype if info.subtype in ("PCM_16", "PCM_24") else "FLOAT"
        if any(audio_info(part).subtype != subtype for part in self.parts[1:]):
            subtype = "FLOAT"
        most_bytes = SAMPLE_BYTES["FLOAT"] * info.num_samples * info.channels
        container = "WAV" if most_bytes < _SAFE_WAV_BYTES else "RF64"
        with ExitStack() as opened:
            readers = [opened.enter_context(AudioReader(part)) for part in self.parts]
            streams = [reader.blocks() for reader in readers]
            held = [np.zeros((0, reader.channels), np.float32) for reader in readers]
            sink = soundfile.SoundFile(file, "w", info.rate, info.channels, subtype, format=container)
            opened.enter_context(sink)
            while True:
                held = [rest if len(rest) else next(stream, rest) for rest, stream in zip(held, streams, strict=True)]
                block = _side_by_side(held)
                if not len(block):
                    return
                # As integers, so that the samples come back exactly.
                sink.write(block if subtype == "FLOAT" else (block * _INT32_FULL_SCALE).astype(np.int32))
                held = [rest[len(block) :] for rest in held]


def _side_by_side(parts: Sequence[np.ndarray]) -> np.ndarray:
    size = min(map(len, parts))
    return np.hstack([part[:size] for part in parts])
