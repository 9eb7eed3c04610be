"""Files that need FFmpeg's libraries, through PyAV: MP3, M4A, WebM, a video's sound."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import numpy as np

from enhkit.audio.formats import AudioInfo
from enhkit.audio.samples import AudioWarning
from enhkit.errors import InputError

_SUBTYPES = {
    "pcm_u8": "PCM_U8",
    "pcm_s16": "PCM_16",
    "pcm_s24": "PCM_24",
    "pcm_s32": "PCM_32",
    "pcm_f32": "FLOAT",
    "pcm_f64": "DOUBLE",
    "pcm_mulaw": "ULAW",
    "pcm_alaw": "ALAW",
    "mp3": "MPEG_LAYER_III",
}


class FfmpegDecoder:
    """The first audio track. Its length is known only once it is decoded."""

    exact = False

    def __init__(self, path: Path, name: str, ignore_length: bool = False) -> None:
        self._name = name
        # No protocol is allowed, so a playlist cannot make FFmpeg open other files or addresses.
        options = {"protocol_whitelist": "none", "ignore_length": str(int(ignore_length))}
        with ExitStack() as opened:
            try:
                file = opened.enter_context(path.open("rb"))
                container = opened.enter_context(av.open(file, "r", options=options, metadata_errors="ignore"))
            except (av.FFmpegError, OSError):
                raise InputError(f"{name}: not audio in a known format, or its header is damaged") from None
            if not container.streams.audio:
                raise InputError(f"{name}: the file has no audio track")
            self._container, self._track = container, container.streams.audio[0]
            codec = self._track.codec_context
            if codec is None or not codec.sample_rate or codec.format is None:
                raise InputError(f"{name}: the audio is damaged, or in a codec that cannot be decoded")
            self._layout = codec.layout
            length = max(container.duration or 0, 0) * codec.sample_rate // av.time_base
            self.info = AudioInfo(codec.sample_rate, codec.channels, length, container.format.name, _subtype(codec))
            self.close = opened.pop_all().close

    def blocks(self, size: int, start: int) -> Iterator[np.ndarray]:
        pieces, count = [], 0
        try:
            for frame in self._converted():
                plane: Any = frame.planes[0]
                piece = np.frombuffer(plane, np.float32, frame.samples * self.info.channels)
                pieces.append(piece.reshape(-1, self.info.channels)[start:])
                start, count = max(start - frame.samples, 0), count + len(pieces[-1])
                if count >= size:
                    yield np.concatenate(pieces)
                    pieces, count = [], 0
        except av.FFmpegError as error:
            raise InputError(f"{self._name}: the file is damaged or cut short ({error.strerror})") from None
        if pieces:
            yield np.concatenate(pieces)

    def _converted(self) -> Iterator[av.AudioFrame]:
        """Frames at the track's first rate and layout, which files joined end to end can change midway."""
        converter, current = av.AudioResampler(), None
        for frame in self._decoded():
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != current:
                yield from converter.resample(None)
                converter, current = av.AudioResampler("flt", self._layout, self.info.rate), kind
            frame.pts = None
            yield from converter.resample(frame)
        yield from converter.resample(None)

    def _decoded(self) -> Iterator[av.AudioFrame]:
        good = bad = 0
        for packet in self._container.demux(self._track):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                bad += 1
                continue
            good += len(frames)
            yield from frames  # type: ignore[misc]
        if bad > good:
            raise InputError(f"{self._name}: the audio is damaged; most of it cannot be decoded")
        if bad:
            warnings.warn(f"{self._name}: skipped {bad} of {good + bad} packets as damaged", AudioWarning, stacklevel=1)


def _subtype(codec: av.AudioCodecContext) -> str:
    name = codec.codec.canonical_name
    if name in ("alac", "flac", "wavpack", "ape"):
        bits = 16 if codec.format.bits <= 16 else 24
        return f"ALAC_{bits}" if name == "alac" else f"PCM_{bits}"
    return _SUBTYPES.get(name.removesuffix("le").removesuffix("be"), name.upper())


class M4aEncoder:
    """AAC, or Apple Lossless for the subtypes `ALAC_16` and `ALAC_24`."""

    def __init__(self, path: Path, info: AudioInfo) -> None:
        self._info, self._position = info, 0
        self._layout = av.AudioLayout(f"{info.channels}c")
        self._container = av.open(f"file:{path}", "w", format="ipod", options={"movie_timescale": str(info.rate)})
        if info.subtype == "AAC":
            self._track = self._container.add_stream("aac", info.rate, layout=self._layout)
            self._track.bit_rate = min(2 * info.rate + 32_000, 128_000) * info.channels
        else:
            depth = "s16p" if info.subtype == "ALAC_16" else "s32p"
            self._track = self._container.add_stream("alac", info.rate, layout=self._layout, format=depth)
        self._container.start_encoding()

    def write(self, samples: np.ndarray) -> None:
        kind = "s32" if samples.dtype == np.int32 else "flt"
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), kind, self._layout.name)
        frame.sample_rate, frame.pts = self._info.rate, self._position
        self._position += len(samples)
        self._container.mux(self._track.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._track.encode(None))
