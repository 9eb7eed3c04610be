"""Copying a file's picture and other streams, packet by packet, beside a new audio track."""

import io
import warnings
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Stream

from enhkit.audio.containers import MATROSKA, MP4, is_cover
from enhkit.audio.metadata import without_technical_tags
from enhkit.audio.samples import AudioWarning
from enhkit.errors import InputError


class StreamCopier:
    """Gives `output` all streams of `source` in their order, with a new one in place of the audio track `replaced`.

    Args:
        source: The input file.
        output: The file that is being written.
        name: What messages call the output.
        replaced: The index of the audio track among the source's streams.
        start: The time stamp of the source's sample 0, in seconds.
        add_track: Adds the new track to `output`.

    Attributes:
        start: The time stamp that sample 0 gets in the output.
    """

    def __init__(
        self,
        source: InputContainer,
        output: OutputContainer,
        name: str,
        replaced: int,
        start: float,
        add_track: Callable[[], Stream],
    ) -> None:
        self._source = source
        self._output = output
        self._name = name
        # A broadcast's time stamps start anywhere, while MP4 and Matroska are played from 0, so they are shifted.
        # So are those of a lone audio track that moves to another kind of container.
        is_converted = source.format.name != (MATROSKA if output.format.name in ("matroska", "webm") else MP4)
        is_alone = all(
            stream.index == replaced or is_cover(stream) or stream.type == "data" for stream in source.streams
        )
        is_shifted = source.format.name not in (MP4, MATROSKA) or (is_converted and is_alone)
        self._shift = start if is_shifted else 0.0
        self.start = start - self._shift
        self._copies: dict[int, Stream] = {}
        self._last_dts: dict[int, int] = {}
        timecodes = [stream for stream in source.streams if stream.type == "data" and "timecode" in stream.metadata]
        for stream in source.streams:
            if stream.index == replaced:
                copy = add_track()
                copy.metadata.update(without_technical_tags(stream.metadata))
            elif is_cover(stream) or stream in timecodes or stream.discard == Discard.all:
                continue  # Covers, timecodes and the text of chapters are written anew from the metadata.
            elif self._fits(stream):
                copy = self._copies[stream.index] = _add_copy(output, stream)
                if stream.type == "video":
                    self._check_pixel_shape(stream)
                if stream.type == "video" and timecodes:
                    _set_timecode(copy, stream, timecodes[0])
            else:
                continue
            copy.disposition = stream.disposition
        self._packets = self._read()
        self._reached = float("-inf")

    def _fits(self, stream: Any) -> bool:
        """Whether the output can hold `stream`. One that people would see or hear must fit."""
        try:
            with av.open(io.BytesIO(), "w", self._output.format.name, dict(self._output.options)) as trial:
                if stream.type == "attachment":  # A file needs at least one track.
                    trial.add_stream("flac")
                _add_copy(trial, stream)
                trial.start_encoding()
        except (av.FFmpegError, ValueError):
            codec = stream.codec_context.codec.canonical_name if stream.codec_context else getattr(stream, "name", None)
            what = f"the input's {stream.type} stream {stream.index} ({codec or 'of an unknown kind'})"
            if stream.type in ("data", "unknown"):
                warnings.warn(f"{self._name}: {what} cannot be copied, and is left out", AudioWarning, stacklevel=1)
                return False
            raise InputError(
                f"{self._name}: this format cannot hold {what}; keep the input's, or write .wav for the sound alone"
            ) from None
        return True

    def _check_pixel_shape(self, picture: Any) -> None:
        """PyAV cannot give Matroska a shape of pixels, so only one that the codec itself states is kept there."""
        ratio = picture.sample_aspect_ratio or 1
        codec_ratio = picture.codec_context.sample_aspect_ratio or 1
        if self._output.format.name in ("matroska", "webm") and ratio != codec_ratio:
            message = f"{self._name}: the pixels' aspect ratio of {ratio} is lost; write .mp4 to keep it"
            warnings.warn(message, AudioWarning, stacklevel=1)

    def _read(self) -> Iterator[av.Packet]:
        if not self._copies:
            return
        try:
            for packet in self._source.demux([self._source.streams[index] for index in self._copies]):
                if packet.size or packet.pts is not None:
                    yield packet
        except av.FFmpegError:  # The reader reports a file that is cut short.
            return

    def copy_until(self, seconds: float) -> None:
        """Copy packets up to that time of the output, so that the muxer never has to hold many."""
        while self._reached <= seconds and (packet := next(self._packets, None)) is not None:
            if self._source.format.name == "avi":
                _add_reordering_delay(packet)
            shift = round(self._shift / packet.time_base)
            if packet.pts is not None:
                packet.pts -= shift
            if packet.dts is not None:
                packet.dts -= shift
                self._keep_rising(packet)
                if packet.stream.type in ("video", "audio"):
                    self._reached = float(packet.dts * packet.time_base)
            packet.stream = self._copies[packet.stream_index]
            self._output.mux(packet)

    def _keep_rising(self, packet: Any) -> None:
        """Muxers need decoding times that rise. Recorders repeat one now and then."""
        last = self._last_dts.get(packet.stream_index)
        if last is not None and packet.dts <= last:
            if (last - packet.dts) * packet.time_base > 1:
                raise InputError(
                    f"{self._name}: the input's time stamps jump back at {self._reached:.1f} s, as in joined files, "
                    "so its picture cannot be copied; write .wav"
                )
            packet.dts = last + 1
            if packet.pts is not None:
                packet.pts = max(packet.pts, packet.dts)
        self._last_dts[packet.stream_index] = packet.dts


def _add_reordering_delay(packet: Any) -> None:
    """AVI states only decoding times. FFmpeg guesses that a picture is shown one frame later; H.264 may take more."""
    codec = packet.stream.codec_context
    if codec and codec.name == "h264" and codec.reorder_depth > 1 and None not in (packet.pts, packet.dts):
        packet.pts = packet.dts + codec.reorder_depth * (packet.pts - packet.dts)


def _add_copy(output: OutputContainer, stream: Any) -> Stream:
    copy = output.add_stream_from_template(stream, opaque=True)
    copy.metadata.update(stream.metadata)
    if stream.type == "video":
        copy.codec_context.framerate = stream.average_rate or stream.guessed_rate or Fraction(0)
        if stream.sample_aspect_ratio:
            copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        if output.format.name in ("mp4", "mov"):
            tag = stream.codec_context.codec_tag
            if stream.container.format.name == MP4 and (output.format.name == "mov" or tag in ("hvc1", "dvh1", "avc3")):
                copy.codec_context.codec_tag = tag  # Apple's players tell ProRes's kinds by it, and need `hvc1`.
    return copy


def _set_timecode(copy: Any, picture: Any, timecode: Stream) -> None:
    """The MP4 and MOV muxers make a timecode track from these tags, and count its frames at the picture's rate."""
    for key in ("timecode", "reel_name"):
        if key in timecode.metadata:
            copy.metadata.setdefault(key, timecode.metadata[key])
    if copy.container.format.name in ("mp4", "mov") and picture.guessed_rate:
        copy.codec_context.framerate = picture.guessed_rate
