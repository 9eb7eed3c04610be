"""Writing what needs FFmpeg's libraries, through PyAV: MP3, Opus, M4A, and video with a new sound."""

import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from enhkit.audio.containers import MATROSKA, MP4, open_input
from enhkit.audio.encoding import Encoding
from enhkit.audio.formats import Original
from enhkit.audio.metadata import Metadata
from enhkit.audio.sndfile import SndfileEncoder
from enhkit.audio.streams import StreamCopier
from enhkit.errors import InputError

_MUXERS = {"M4A": "ipod"}
_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
#: Samples by which FFmpeg's encoders delay the sound, for codecs whose delay a file may leave unstated.
_DELAYS = {"aac": 1024, "ac3": 256, "eac3": 256, "mp2": 481, "mp3": 1105}
#: LAME's presets scale the sound by so much, up to these bit rates.
_LAME_GAINS = {160_000: 0.95, 192_000: 0.97, 224_000: 0.98}
_INTERLEAVE = 1_000_000  # Microseconds of packets that the muxer may hold while it waits for a sparse stream.
_SKIP_SAMPLES = struct.Struct("<IIxx")  # FFmpeg's note on a packet: the samples to drop at its start, and at its end.


class FfmpegEncoder:
    """One new audio track, alone or among the other streams of the file that it came from.

    Args:
        path: The file to write.
        name: What messages call it.
        encoding: Its codec, rate and layout.
        bit_rate: For a lossy codec.
        metadata: What to put in an MP4 or Matroska header.
        original: The file whose other streams and time stamps are kept.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        encoding: Encoding,
        bit_rate: int | None,
        metadata: Metadata,
        original: Original | None,
    ) -> None:
        self._info = encoding.info
        self._codec = str(encoding.codec)
        self._bit_rate = bit_rate
        self._original = original
        self._copier: StreamCopier | None = None
        self._position = 0
        self._to_skip = 0
        self._coded_end: int | None = None  # The position that the packets so far reach when they are decoded.
        with ExitStack() as opened:
            self._opened = opened
            self._output = self._open_output(path, metadata)
            opened.callback(self._abandon)
            if original is None or original.stream is None:
                self._add_track()
            else:
                if not original.path.exists():
                    raise InputError(f"{name}: the input is gone, so its picture and other streams cannot be copied")
                self._source = opened.enter_context(open_input(original.path, str(original.path)))
                self._copier = StreamCopier(
                    self._source, self._output, name, original.stream, original.start, self._add_track
                )
                self._position = round(self._copier.start * self._info.rate)
            if self._info.format not in ("MP3", "OGG"):
                metadata.put_in_header(self._output, self._position / self._info.rate)
            self._output.start_encoding()
            self.close = opened.pop_all().close

    def _open_output(self, path: Path, metadata: Metadata) -> Any:
        muxer = _MUXERS.get(self._info.format, self._info.format.lower())
        if muxer == "ipod" and self._codec not in ("aac", "alac", "ac3"):
            muxer = "mp4"
        # `unofficial` keeps Dolby Vision and spherical video; `bitexact` gives the same bytes for the same input.
        options = {"max_interleave_delta": str(_INTERLEAVE), "strict": "unofficial", "fflags": "+bitexact"}
        if muxer in ("ipod", "mp4", "mov"):
            options["movie_timescale"] = str(self._info.rate)  # Edit lists are then exact to the sample.
            options["movflags"] = "+faststart+use_metadata_tags" if metadata.needs_mdta(muxer) else "+faststart"
        elif muxer == "mp3":
            options = {"id3v2_version": "0"}
        return av.open(f"file:{path}", "w", muxer, container_options=options)

    def _add_track(self) -> Any:
        info = self._info
        original = self._original
        self._layout = "+".join(info.layout) if info.layout else f"{info.channels} channels"
        if self._codec == "flac" and not info.layout:
            self._layout = f"{info.channels}c"
        encoder_name = _ENCODERS.get(self._codec, self._codec)
        self._track = self._output.add_stream(encoder_name, info.rate) if not self._keeps_delay() else None
        encoder: Any = self._track.codec_context if self._track else av.CodecContext.create(encoder_name, "w")
        encoder.sample_rate = info.rate
        encoder.time_base = Fraction(1, info.rate)
        encoder.layout = self._layout
        encoder.format = self._sample_format(encoder.codec)
        encoder.bit_rate = self._bit_rate or 0
        if self._codec == "opus" and not info.layout:
            encoder.options = {"mapping_family": "255"}
        elif self._codec == "opus" and info.channels > 2:  # FFmpeg's default mapping puts 5.0 and 6.1 out of order.
            encoder.options = {"mapping_family": "1"}
        encoder.open()
        self._encoder = encoder
        if self._track is None:
            assert original is not None and original.stream is not None
            self._track = self._output.add_stream_from_template(self._source.streams[original.stream], opaque=True)
            for key in ("layout", "extradata", "bit_rate"):
                setattr(self._track.codec_context, key, getattr(encoder, key))
            self._track.time_base = encoder.time_base
            self._to_skip = _DELAYS[self._codec]
        return self._track

    def _keeps_delay(self) -> bool:
        """Whether the input's track begins with its encoder's delay, so that ours can take the place of it.

        The new track then starts exactly where the old one did, also in players that know no delays or edit lists.
        """
        original = self._original
        if original is None or not original.shows_delay or original.codec != self._codec or self._codec not in _DELAYS:
            return False
        if self._source.format.name not in (MP4, MATROSKA, "mpegts") or original.stream is None:
            return False
        old: Any = self._source.streams[original.stream]
        return old.sample_rate == self._info.rate and old.profile in (None, "LC")

    def _sample_format(self, codec: Any) -> str:
        offered = [format.name for format in codec.audio_formats]
        depth = self._info.subtype.rpartition("_")[2]
        wanted = {"16": "s16", "24": "s32"}.get(depth, "flt")
        return next((name for name in offered if name.startswith(wanted)), offered[0])

    def _after_delay(self, samples: np.ndarray) -> np.ndarray:
        """Without those first samples whose time the encoder's delay takes."""
        skipped = min(self._to_skip, len(samples))
        self._to_skip -= skipped
        self._position += skipped
        return samples[skipped:]

    def write(self, samples: np.ndarray) -> None:
        samples = np.ascontiguousarray(self._after_delay(samples))
        if self._codec == "mp3":
            lame_gain = next((gain for most, gain in _LAME_GAINS.items() if self._encoder.bit_rate <= most), 1)
            samples = samples / lame_gain
        if len(samples):
            kind = "s32" if samples.dtype == np.int32 else "flt"
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), kind, self._layout)
            frame.sample_rate = self._info.rate
            frame.time_base = self._encoder.time_base
            frame.pts = self._position
            self._position += len(samples)
            self._mux(self._encode(frame))

    def _encode(self, frame: av.AudioFrame | None) -> Iterator[Any]:
        """The packets that `frame` completes, or with `None` the last. Those beyond the end state their padding."""
        for packet in self._encoder.encode(frame):
            if self._codec in _DELAYS and packet.pts is not None:  # Opus states its own, and lossless codecs have none.
                start = packet.pts if self._coded_end is None else self._coded_end
                self._coded_end = start + self._encoder.frame_size
                if frame is None and self._coded_end > self._position:
                    self._state_padding(packet, self._coded_end - self._position)
            yield packet

    def _state_padding(self, packet: Any, padding: int) -> None:
        """An MP3's header takes the whole padding from the last packet; Matroska needs each packet's own."""
        if self._info.format != "MP3":
            padding = min(padding, self._encoder.frame_size)
        note: Any = packet.get_sidedata("skip_samples")
        delay = _SKIP_SAMPLES.unpack(note)[0] if note else 0
        note = PacketSideData(packet_sidedata_type_from_literal("skip_samples"), _SKIP_SAMPLES.size)  # type: ignore[call-arg]
        note.update(_SKIP_SAMPLES.pack(delay, padding))
        packet.set_sidedata(note)

    def _mux(self, packets: Any) -> None:
        for packet in packets:
            if self._copier and packet.pts is not None:
                self._copier.copy_until(float(packet.pts * packet.time_base))
            packet.stream = self._track
            self._output.mux(packet)

    def _flush(self) -> None:
        self._mux(self._encode(None))

    def finish(self) -> None:
        """Write the rest of every stream, and the index."""
        self._flush()
        if self._copier:
            self._copier.copy_until(float("inf"))
        self._output.close()

    def _abandon(self) -> None:
        with suppress(av.FFmpegError):
            self._output.close()


class MatroskaVorbisEncoder(FfmpegEncoder):
    """Vorbis in WebM or MKV. libsndfile encodes it to a temporary Ogg file, whose packets are copied at the end."""

    def _add_track(self) -> Any:
        from enhkit.audio.vorbis import empty_vorbis, vorbis_quality

        info = self._info
        quality = vorbis_quality(info.rate, info.channels, self._bit_rate or 0)
        self._ogg = Path(self._opened.enter_context(tempfile.TemporaryDirectory(prefix="enhkit-")), "sound.ogg")
        self._encoder = SndfileEncoder(self._ogg, replace(info, format="OGG"), quality)
        self._opened.callback(self._encoder.close)
        with av.open(empty_vorbis(info.rate, info.channels, quality), "r") as headers:
            self._track = self._output.add_stream_from_template(headers.streams.audio[0])
            delay = next(headers.demux()).duration or 0
        original = self._original
        # The first packet gives no sound. Before time 0, it would make the muxer move every stream.
        if original is None or original.stream is None:
            self._position = delay
        elif self._source.format.name == MATROSKA:  # The input began with such a packet too.
            self._to_skip = max(delay - round(original.start * info.rate), 0)
        return self._track

    def write(self, samples: np.ndarray) -> None:
        self._encoder.write(self._after_delay(samples))

    def _flush(self) -> None:
        self._encoder.finish()
        with open_input(self._ogg, str(self._ogg)) as ogg:
            shift = None
            for packet in ogg.demux():
                if packet.pts is None:
                    continue
                # The sound begins with the second packet, which a very short file stamps later than 0.
                if shift is None:
                    shift = self._position - packet.pts - (packet.duration or 0)
                packet.pts = packet.dts = packet.pts + shift
                self._mux([packet])
