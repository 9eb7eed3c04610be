"""Opening a file with FFmpeg's libraries, and choosing its audio track."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from enhkit.audio.formats import Original
from enhkit.errors import InputError

#: FFmpeg's names for the two families of containers that hold video.
MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
MATROSKA = "matroska,webm"
_MEASURED_PACKETS = 10_000


class _File(io.BufferedReader):
    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Fail as FFmpeg expects. A damaged size can send it anywhere, and PyAV would print the exception."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_input(path: Path, name: str, ignore_length: bool = False) -> Iterator[InputContainer]:
    """Open `path`, which messages call `name`. `ignore_length` reads a WAV past the length in its header."""
    # No protocol is allowed, so a playlist cannot make FFmpeg open other files or addresses.
    options = {"protocol_whitelist": "none", "ignore_length": str(int(ignore_length))}
    with ExitStack() as opened:
        file = opened.enter_context(_File(io.FileIO(path)))
        try:
            container = opened.enter_context(av.open(file, "r", options=options, metadata_errors="replace"))
        except (av.FFmpegError, OSError):
            file.seek(4)
            if file.read(4) == b"ftyp":
                raise InputError(f"{name}: the file is cut short or damaged, and its index is lost") from None
            raise InputError(f"{name}: not audio in a known format, or its header is damaged") from None
        yield container


def is_cover(stream: Stream) -> bool:
    return Disposition.attached_pic in stream.disposition


def choose_track(container: InputContainer, track: int | str | None, name: str) -> av.AudioStream:
    """The audio track of that number (from 1) or language. With `None`, the first default one, or else the first."""
    tracks = list(container.streams.audio)
    if not tracks:
        raise InputError(f"{name}: the file has no audio track")
    if track is not None:
        wanted = str(track).strip().lower()
        tracks = [
            stream
            for number, stream in enumerate(tracks, 1)
            if wanted in (str(number), (stream.language or "und").lower())
        ]
        if not tracks:
            offered = ", ".join(_label(container, stream) for stream in container.streams.audio)
            raise InputError(f"{name}: there is no audio track {track}; the file has {offered}")
    decodable = [stream for stream in tracks if stream.codec_context is not None] or tracks
    return next((stream for stream in decodable if Disposition.default in stream.disposition), decodable[0])


def describe_choice(container: InputContainer, chosen: av.AudioStream, name: str) -> str | None:
    """Which track is read and which others there are; `None` if there is only one."""
    others = [_label(container, stream) for stream in container.streams.audio if stream.index != chosen.index]
    return f"{name}: using audio track {_label(container, chosen)}, not {', '.join(others)}" if others else None


def _label(container: InputContainer, track: av.AudioStream) -> str:
    number = [stream.index for stream in container.streams.audio].index(track.index) + 1
    details = [text for text in (track.language, track.metadata.get("title")) if text and text != "und"]
    return f"{number} ({', '.join(details)})" if details else str(number)


def stated_layout(path: Path) -> list[str]:
    """The name of each channel of a file's first track; none if FFmpeg cannot open the file."""
    with suppress(InputError), open_input(path, str(path)) as container:
        return [channel.name for channel in container.streams.audio[0].layout.channels]
    return []


def coded_seconds(path: Path) -> float:
    """How long the packets of a file's first track last, end to end. 0 if FFmpeg cannot read them."""
    with suppress(InputError, av.FFmpegError), open_input(path, str(path)) as container:
        track = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in container.demux(track))
        return float(ticks * (track.time_base or 0))
    return 0.0


def measure_bit_rate(original: Original) -> float:
    """The bit rate that a track states, or else the mean of its first minutes. 0 if the file is gone."""
    if not original.path.exists():
        return 0.0
    with open_input(original.path, str(original.path)) as container:
        track: Any = container.streams.audio[0] if original.stream is None else container.streams[original.stream]
        if track.bit_rate and (container.format.name in (MP4, "mp3") or original.codec in ("vorbis", "ac3", "eac3")):
            return track.bit_rate
        size = 0
        samples = 0
        with suppress(av.FFmpegError):
            for packet in islice(container.demux(track), _MEASURED_PACKETS):
                samples += sum(frame.samples for frame in packet.decode())
                size += packet.size
        return 8 * size * track.sample_rate / samples if samples else 0.0
