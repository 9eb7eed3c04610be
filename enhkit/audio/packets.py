"""Decoding a track's packets, and keeping account of those that are damaged or missing."""

from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer

#: Streams without a container. FFmpeg makes up their time stamps by counting the frames that it finds.
_BARE_STREAMS = frozenset({"mp3", "aac", "loas", "ac3", "eac3", "dts"})
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")  # They stand between files that were joined, and take no time.
_CHECKSUMMED = frozenset({"flac", "ac3", "eac3"})
_PADDING_BYTES = 2  # By which the frames of a constant bit rate differ.
_LEAST_ALIKE = 20  # So many frames of one size show a constant bit rate.


class Decoded(NamedTuple):
    """A frame and its time stamp in seconds, if it has one."""

    frame: av.AudioFrame
    time: float | None


class TrackDecoder:
    """Iterates once over the frames of `track`. Packets that cannot be decoded show as a jump in the time stamps.

    Attributes:
        is_bare: The stream has no container, as in an MP3 file, and so no time stamps of its own.
        good: The number of packets decoded so far.
        bad: The number that could not be decoded.
        first_time: The time stamp of the track's first packet in seconds, before any delay is skipped.
        track_end: The same for the end of the track's latest packet.
        file_end: The same for the end of the latest packet in any stream.
        uncounted: Seconds that were lost in a bare stream, and that those two therefore lack.
        ends_badly: The latest packet was damaged or incomplete.
        error: Why the file could not be read further, if it could not.
    """

    def __init__(self, container: InputContainer, track: av.AudioStream) -> None:
        self._container = container
        self._track = track
        self.is_bare = container.format.name in _BARE_STREAMS
        # An MPEG program stream divides its sound without regard to frames.
        is_program = container.format.name == "mpeg" and not track.codec_context.name.startswith("pcm")
        self._may_end_mid_frame = self.is_bare or is_program
        self.good = 0
        self.bad = 0
        self.first_time: float | None = None
        self.track_end = 0.0
        self.file_end = 0.0
        self.uncounted = 0.0
        self.ends_badly = False
        self.error: str | None = None
        self._good_bytes = 0
        self._lost_bytes = 0
        self._smallest = 0
        self._largest = 0
        self._in_tag = False
        self._clock = 0.0
        if track.codec_context.codec.canonical_name in _CHECKSUMMED:
            track.codec_context.options = {"err_detect": "crccheck+explode"}

    def __iter__(self) -> Iterator[Decoded]:
        tick = float(self._track.time_base or 0)
        for packet in self._packets():
            try:
                frames = self._track.codec_context.decode(packet)
            except av.FFmpegError:
                if packet is not None:
                    self._count_bad(packet)
                continue
            if packet is not None:
                self._count_good(packet)
            for frame in frames:
                if self.is_bare:
                    yield Decoded(frame, self._count_time(frame))
                else:
                    yield Decoded(frame, None if frame.pts is None else frame.pts * tick)

    def _packets(self) -> Iterator[av.Packet | None]:
        """The track's packets, and then `None`, which flushes the decoder."""
        ticks = [float(stream.time_base or 0) for stream in self._container.streams]
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                is_ours = packet.stream_index == self._track.index
                if packet.pts is not None:
                    tick = ticks[packet.stream_index]
                    end = (packet.pts + (packet.duration or 0)) * tick
                    self.file_end = max(self.file_end, end)
                    if is_ours:
                        self.track_end = end
                    if is_ours and self.first_time is None:
                        self.first_time = packet.pts * tick
                if is_ours:
                    yield packet
        except av.FFmpegError as error:
            self.error = error.strerror
        except IndexError:  # PyAV cannot flush a stream that turned up midway. All packets have been read by then.
            pass
        yield None

    def _count_good(self, packet: av.Packet) -> None:
        size = len(bytes(packet).lstrip(b"\0")) if self.is_bare else packet.size  # The MP3 decoder skips zeros.
        if not self._in_tag:
            self._lost_bytes += packet.size - size
        self.good += 1
        self._good_bytes += size
        self._in_tag = False
        self.ends_badly = packet.is_corrupt or (self._may_end_mid_frame and self._is_short(packet.size))

    def _is_short(self, size: int) -> bool:
        """Whether a frame is shorter than all before it, which were of one size. Decoders take it without an error."""
        is_constant = self.good > _LEAST_ALIKE and self._largest - self._smallest <= _PADDING_BYTES
        is_short = is_constant and size < self._smallest - _PADDING_BYTES
        self._smallest = min(self._smallest or size, size)
        self._largest = max(self._largest, size)
        return is_short

    def _count_bad(self, packet: av.Packet) -> None:
        self._in_tag = self.is_bare and (self._in_tag or bytes(packet).startswith(_TAGS))
        if not self._in_tag:
            self.bad += 1
            self._lost_bytes += packet.size
            self.ends_badly = True

    def _count_time(self, frame: av.AudioFrame) -> float:
        """The time of a frame in a bare stream, where only their bytes tell how many frames were lost before it."""
        duration = frame.samples / frame.sample_rate
        if self._lost_bytes and self.good > 1:
            lost_frames = round(self._lost_bytes * self.good / max(self._good_bytes, 1))
            lost = lost_frames * duration
            self._clock += lost
            self.uncounted += lost
        self._lost_bytes = 0
        self._clock += duration
        return self._clock - duration
