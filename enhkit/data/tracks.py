"""One signal of every recording in a corpus, and the stretches of files that hold it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from enhkit.audio import AudioInfo, Segment, Source, audio_info, read_audio
from enhkit.audio.joined import Joined
from enhkit.errors import InputError

#: How far a segment may run past the end of its recording, as in Kaldi.
OVERSHOOT_SECONDS = 0.5
THREADS = 8
#: The headers that a thread reads in one go. Ctrl-C waits for those.
SHARE = 16


@dataclass
class Track:
    """One signal, such as the mixture or the first reference, of every recording: a folder or a table.

    Args:
        name: What messages call it.
        sources: Each recording's audio, by id.
        segments: The ids that are only a stretch of one of `sources`.
        problems: Faults found while listing it, to be reported with all the others.
    """

    name: str
    sources: Mapping[str, Source]
    segments: Mapping[str, Segment] = field(default_factory=dict)
    problems: Sequence[str] = ()

    def source(self, key: str) -> Source | None:
        """Find the audio that holds an id.

        Args:
            key: The id of a recording or of a segment.

        Returns:
            Its source, or `None` if the track lacks it.
        """
        return self.sources.get(self.segments[key].recording if key in self.segments else key)


@dataclass(slots=True)
class Span:
    """`size` samples of a file from `start`, and the file's `channels` to keep."""

    source: Source
    info: AudioInfo
    start: int
    size: int
    channels: Sequence[int]

    def read(self, rate: int, start: int, stop: int, length: int) -> np.ndarray:
        """Its own samples from `start` to `stop`, converted to `rate`, as `(channels, length)`."""
        if isinstance(self.source, Joined):
            samples = self.source.read(rate, self.start + start, self.start + stop)
        else:
            samples = read_audio(self.source, rate, self.start + start, self.start + stop)[0]
        rounding = 1 + rate // self.info.rate
        if len(samples) < length - rounding:
            raise InputError(f"{self.source}: the file is shorter than its header says")
        samples = samples[:length].T[list(self.channels)]
        return np.pad(samples, [(0, 0), (0, length - samples.shape[1])])


def inspect_all(sources: Iterable[Source]) -> dict[Source, AudioInfo | str]:
    """Each source's header, or why it cannot be read. In threads: on a network disk the time goes on waiting."""
    distinct = list(dict.fromkeys(sources))

    def inspect_share(first: int) -> list[AudioInfo | str]:
        return [_inspect(source) for source in distinct[first : first + SHARE]]

    with ThreadPoolExecutor(THREADS) as threads:
        shares = threads.map(inspect_share, range(0, len(distinct), SHARE))
        return dict(zip(distinct, chain.from_iterable(shares), strict=True))


def _inspect(source: Source) -> AudioInfo | str:
    try:
        return source.info() if isinstance(source, Joined) else audio_info(source)
    except InputError as error:
        return str(error)


def find_span(track: Track, key: str, infos: Mapping[Source, AudioInfo | str]) -> Span | str:
    """Where `track` holds the recording `key`, or what is wrong."""
    source = track.source(key)
    if source is None:
        of = f"its recording {track.segments[key].recording} is " if key in track.segments else ""
        return f"{key}: {of}missing from {track.name}"
    info = infos[source]
    if isinstance(info, str):
        return info
    if not info.num_samples:
        return f"{source}: it holds no samples"
    segment = track.segments.get(key, Segment(key, 0, None))
    start = round(segment.start * info.rate)
    stop = info.num_samples if segment.end is None else round(segment.end * info.rate)
    if start >= min(stop, info.num_samples) or stop > info.num_samples + OVERSHOOT_SECONDS * info.rate:
        times = f"{segment.start:g} to {stop / info.rate:g} s"
        return f"{key}: the segment runs from {times}, and {source} lasts {info.seconds:g} s"
    channels = segment.channels if segment.channels and info.channels > 1 else range(info.channels)
    if max(channels) >= info.channels:
        return f"{key}: the segment is on channel {max(channels)}, counted from 0, and {source} has {info.channels}"
    return Span(source, info, start, min(stop, info.num_samples) - start, channels)
