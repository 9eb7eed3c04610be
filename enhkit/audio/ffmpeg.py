"""Reading what needs FFmpeg's libraries, through PyAV: MP3, M4A, a video's sound, and damaged files."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np

from enhkit.audio import iff, layouts, xiph
from enhkit.audio.containers import MATROSKA, MP4, choose_track, describe_choice, is_cover, open_input
from enhkit.audio.formats import AudioInfo, Original
from enhkit.audio.packets import Decoded, TrackDecoder
from enhkit.audio.resampling import resample_blocks
from enhkit.audio.samples import AudioWarning, warn_cut_short, warn_longer_than_stated
from enhkit.audio.timeline import Frame, Timeline, silence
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
_LOSSLESS = ("alac", "flac", "wavpack", "ape", "tta", "truehd", "mlp", "wmalossless", "pcm_bluray", "pcm_dvd")
_LONGEST_OVERLAP = 0.5  # Seconds.
_LONGEST_PADDING = 4096  # Samples that an encoder adds to fill its last frame.
_TRANSPORT_PACKETS = (188, 192, 204)  # The sizes in bytes that MPEG-TS comes in.
_DURATION_SLACK = 0.1  # Seconds by which a whole file may fall short of the duration that it states.
_LONGEST_ASF_FRAME = 0.5  # Seconds. A packet of WMA holds several frames, and may not say how long it lasts.


class FfmpegDecoder:
    """One audio track, at its first rate and layout. Its length is known only once it is decoded.

    Args:
        path: The file.
        name: What messages call it.
        track: The track's number or language; by default, the one that a player would choose.
        known: What libsndfile found in a file that it could open but not read. The samples then come at that rate.
    """

    exact = False

    def __init__(self, path: Path, name: str, track: int | str | None = None, known: AudioInfo | None = None) -> None:
        self._path = path
        self._name = name
        with ExitStack() as opened:
            self._container = opened.enter_context(open_input(path, name, ignore_length=known is not None))
            self._format = self._container.format.name
            self._track = choose_track(self._container, track, name)
            self.note = describe_choice(self._container, self._track, name)
            undecodable = InputError(f"{name}: the audio is damaged, or in a codec that cannot be decoded")
            codec = self._track.codec_context
            if codec is None:
                raise undecodable
            self._decoder = TrackDecoder(self._container, self._track)
            decoded = iter(self._decoder)
            first = next(decoded, None)  # The header may be wrong about the rate and layout, as with HE-AAC.
            if first is None and (self._decoder.bad or not codec.sample_rate or codec.format is None):
                raise undecodable
            self._decoded = chain([first] if first else [], decoded)
            self._layout = first.frame.layout if first else codec.layout
            self._start = self._start_time(first)
            self.info = self._describe(first, known)
            self.close = opened.pop_all().close

    def _start_time(self, first: Decoded | None) -> float:
        """The time stamp at which a player starts: that of the earliest stream."""
        if first is None or first.time is None or self._decoder.is_bare:
            return 0.0
        streams = [stream for stream in self._container.streams if stream.type in ("audio", "video")]
        is_alone = sum(not is_cover(stream) for stream in streams) == 1
        if self._container.start_time is None or (is_alone and not self._decoder.bad):
            return first.time
        return min(self._container.start_time / av.time_base, first.time)

    def _describe(self, first: Decoded | None, known: AudioInfo | None) -> AudioInfo:
        codec = self._track.codec_context
        rate = first.frame.sample_rate if first else codec.sample_rate
        channels = self._layout.nb_channels
        shows_delay = first is not None and first.time is not None and first.time == self._decoder.first_time
        duration = max(self._container.duration or 0, 0)
        num_samples = duration * (known.rate if known else rate) // av.time_base
        info = AudioInfo(
            rate,
            channels,
            num_samples,
            self._format,
            _subtype(codec),
            layouts.known([channel.name for channel in self._layout.channels], channels),
            Original(self._path, None, codec.codec.canonical_name, self._track.index, self._start, shows_delay),
        )
        if known is None or self.note:
            return info
        if known.channels != channels:
            self._layout = av.AudioLayout(f"{known.channels}c")
            info = replace(info, channels=known.channels, layout=None)
        return replace(info, rate=known.rate, format=known.format, subtype=known.subtype)

    def blocks(self, size: int, start: int, to_end: bool) -> Iterator[np.ndarray]:
        pieces = []
        count = 0
        for piece in self._samples():
            pieces.append(piece[start:])
            start = max(start - len(piece), 0)
            count += len(pieces[-1])
            if count >= size:
                yield np.concatenate(pieces)
            if count >= size or not count:
                pieces = []
                count = 0
        if pieces:
            yield np.concatenate(pieces)

    def _samples(self) -> Iterator[np.ndarray]:
        """The whole track in small pieces, each at its time and at one rate."""
        restarts = self._format in ("ogg", "flac", "wav")  # Their stamps count samples, from 0 in each joined file.
        tick = 0.0 if self._decoder.is_bare else float(self._track.time_base or 0)
        timeline = Timeline(self._name, tick, 0.0 if restarts else _LONGEST_OVERLAP)
        count = 0
        try:
            for rate, frames in groupby(timeline.place(self._trimmed()), key=lambda frame: frame.rate):
                for piece in resample_blocks((frame.samples for frame in frames), rate, self.info.rate):
                    count += len(piece)
                    yield piece
        except av.FFmpegError as error:
            raise InputError(
                f"{self._name}: the audio changes midway and cannot be joined ({error.strerror})"
            ) from None
        self._report(count / self.info.rate, timeline.filled)

    def _frames(self) -> Iterator[Frame]:
        """Float frames in the track's first layout, which broadcasts and joined files can change midway."""
        converter = av.AudioResampler()
        current = None
        is_stamped = True
        for frame, time in self._decoded:
            kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            if kind != current:
                if current and self._format in ("flac", "ogg") and current[-1] != frame.sample_rate:
                    is_stamped = False  # The stamps go on counting samples, at the old rate.
                converter = av.AudioResampler("flt", self._layout, frame.sample_rate)
                current = kind
            frame.pts = None
            for converted in converter.resample(frame):
                plane: Any = converted.planes[0]
                samples = np.frombuffer(plane, np.float32, converted.samples * self.info.channels)
                time = time - self._start if is_stamped and time is not None else None
                yield Frame(samples.reshape(-1, self.info.channels), converted.sample_rate, time)

    def _trimmed(self) -> Iterator[Frame]:
        """The frames, ending where the track does: without an encoder's padding, and with any damaged last packets."""
        held: list[Frame] = []
        for frame in self._frames():
            held.append(frame)
            if len(held) > _LONGEST_PADDING // len(frame.samples) + 1:
                yield held.pop(0)
        if not held or held[-1].time is None or self._decoder.is_bare:
            yield from held
            return
        last = held[-1]
        assert last.time is not None
        excess = len(last.samples) - round((self._stated_end(last.rate) - last.time) * last.rate)
        if self._format == MP4 and 0 < excess <= _LONGEST_PADDING:
            while held and excess >= len(held[-1].samples):
                excess -= len(held.pop().samples)
            if held and excess:
                held[-1] = held[-1]._replace(samples=held[-1].samples[:-excess])
        yield from held
        if self._decoder.ends_badly and self._format in (MP4, MATROSKA) and not self._is_cut(last.time):
            yield from silence(min(-excess, self._decoder.bad * len(last.samples)), last)

    def _stated_end(self, rate: int) -> float:
        """Seconds from sample 0 to the end of the track, by the shortest of what the container says."""
        track = self._track
        ends = [self._decoder.track_end - self._start]
        if self._format == MP4 and track.duration and track.time_base:
            ends.append(float(((track.start_time or 0) + track.duration) * track.time_base) - self._start)
        gapless = self._container.metadata.get("iTunSMPB", "").split()  # Apple's: 0, delay, padding, length, in hex.
        with suppress(IndexError, ValueError):
            ends.append(int(gapless[3], 16) / rate)
        return min(end for end in ends if end >= ends[0] - _LONGEST_PADDING / rate)

    def _is_cut(self, seconds: float) -> bool:
        """Once all is decoded, to that many `seconds`: whether the file ends before it says it does."""
        track = self._track
        decoder = self._decoder
        if self._format == "ogg":
            return xiph.ogg_is_cut(self._path)
        if self._format in ("avi", "caf"):
            return iff.is_cut(self._path)
        if self._format == "mpegts":
            return all(self._path.stat().st_size % size for size in _TRANSPORT_PACKETS)
        if self._format in (MATROSKA, "flv", "asf") and (duration := self._stated_duration()):
            frame_rates = [stream.average_rate for stream in self._container.streams.video if stream.average_rate]
            last_picture = 1 / min(frame_rates, default=float("inf"))
            return decoder.file_end + last_picture + _DURATION_SLACK < duration
        stated = float((track.duration or 0) * (track.time_base or 0))
        decoded = seconds if self._format == "flac" else decoder.track_end + decoder.uncounted
        reached = decoded + _DURATION_SLACK
        if reached < stated and self._format in (MP4, "flac"):
            return True
        if reached < stated and self._format == "mp3" and track.start_time:  # Only then is there a header.
            from enhkit.audio.tagging import stated_seconds

            return reached < stated_seconds(self._path, "mp3")  # For joined files, FFmpeg's is only a guess.
        return decoder.ends_badly and self._format != MP4

    def _stated_duration(self) -> float:
        """Of the whole file, in seconds."""
        if self._format == "asf":  # FFmpeg passes over the header's if the file has another size than it states.
            from enhkit.audio.tagging import stated_seconds

            return stated_seconds(self._path, "asf") - _LONGEST_ASF_FRAME
        return (self._container.duration or 0) / av.time_base

    def _report(self, seconds: float, filled: float) -> None:
        """Once `seconds` are decoded, `filled` of them with silence: warn or raise about any damage."""
        decoder = self._decoder
        if decoder.is_bare and decoder.bad > decoder.good:
            raise InputError(f"{self._name}: the audio is damaged; most of it cannot be decoded")
        if decoder.error is not None and self._format == "ogg" and not xiph.ogg_ends_as_it_began(self._path):
            raise InputError(
                f"{self._name}: at {seconds:.1f} s another Ogg file is joined to it, with another rate, codec or "
                "number of channels; process the parts one by one"
            )
        is_cut = decoder.error is not None or self._is_cut(seconds)
        stated = (self._container.duration or 0) / av.time_base
        if is_cut:
            warn_cut_short(self._name, seconds)
        elif self._format == "flac" and 0 < stated < seconds - _DURATION_SLACK:
            warn_longer_than_stated(self._name, stated, seconds)
        expected_bad = 1 if is_cut else 0  # The packet in which the file ends has just been reported.
        if filled or decoder.bad > expected_bad:
            amount = f"{filled:.2f} s of the audio are" if filled else "a part of the audio is"
            warnings.warn(f"{self._name}: {amount} missing or damaged, and read as silence", AudioWarning, stacklevel=1)


def _subtype(codec: av.AudioCodecContext) -> str:
    name = codec.codec.canonical_name
    if name in _LOSSLESS:
        bits = 16 if codec.format.bits <= 16 else 24
        return f"ALAC_{bits}" if name == "alac" else f"PCM_{bits}"
    return _SUBTYPES.get(name.removesuffix("le").removesuffix("be"), name.upper())
