"""Recordings stored as aligned files: a mixture and, sample for sample, the signals that belong to it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from enhkit.audio import AudioInfo, Segment, Source, audio_info, read_audio
from enhkit.errors import ConfigError, InputError
from enhkit.interfaces import Dataset, Model

MAX_LISTED = 1000
#: How far a segment may run past the end of its recording, as in Kaldi.
OVERSHOOT_SECONDS = 0.5


@dataclass
class Track:
    """One signal of every recording, by id: a folder or a table. Ids in `segments` are stretches of its files."""

    name: str
    sources: Mapping[str, Source]
    segments: Mapping[str, Segment] = field(default_factory=dict)
    #: Faults found while listing it, to be reported with all the others.
    problems: Sequence[str] = ()

    def source(self, key: str) -> Source | None:
        return self.sources.get(self.segments[key].recording if key in self.segments else key)


@dataclass(slots=True)
class _Span:
    source: Source
    info: AudioInfo
    start: int
    size: int


def numbered(paths: Iterable[Path], pattern: str) -> list[Path]:
    """The paths named as `pattern` with 1, 2, ... in place of `{}`, in any letter case. A gap is an error."""
    expression = re.escape(pattern).replace(r"\{\}", r"(\d+)")
    found = {int(match[1]): path for path in paths if (match := re.fullmatch(expression, path.name, re.IGNORECASE))}
    numbers = list(takewhile(found.__contains__, count(1)))
    if stray := found.keys() - set(numbers):
        missing = pattern.format(len(numbers) + 1)
        raise ConfigError(f"found {found[min(stray)]} but no {missing}: number them from 1, without gaps")
    return [found[number] for number in numbers]


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - MAX_LISTED:,} more"] * (len(problems) > MAX_LISTED)
        raise ConfigError("\n  ".join([f"{len(problems)} problem(s) with the audio:", *problems[:MAX_LISTED], *more]))


def _inspect(source: Source) -> AudioInfo | str:
    try:
        return audio_info(source)
    except InputError as error:
        return str(error)


def _inspect_all(sources: Sequence[Source]) -> dict[Source, AudioInfo | str]:
    """In threads, because on a network disk the time goes on waiting."""
    with ThreadPoolExecutor(8) as threads:
        shares = threads.map(lambda part: {source: _inspect(source) for source in sources[part::8]}, range(8))
        return {source: info for share in shares for source, info in share.items()}


def _span(track: Track, key: str, source: Source, info: AudioInfo) -> _Span | str:
    segment = track.segments.get(key, Segment(key, 0, None))
    if not info.num_samples:
        return f"{source}: it holds no samples"
    start = round(segment.start * info.rate)
    stop = info.num_samples if segment.end is None else round(segment.end * info.rate)
    if start >= min(stop, info.num_samples) or stop > info.num_samples + OVERSHOOT_SECONDS * info.rate:
        times = f"{segment.start:g} to {stop / info.rate:g} s"
        return f"{key}: the segment runs from {times}, and {source} lasts {info.seconds:g} s"
    return _Span(source, info, start, min(stop, info.num_samples) - start)


def _mismatch(key: str, tracks: Sequence[Track], spans: Sequence[_Span]) -> str | None:
    pairs = list(zip(tracks, spans, strict=True))
    if len({span.info.rate for span in spans}) > 1:
        return f"{key}: the rates differ: " + ", ".join(f"{span.info.rate} Hz in {t.name}" for t, span in pairs)
    rounding = any(key in track.segments for track in tracks)
    if max(span.size for span in spans) - min(span.size for span in spans) > rounding:
        return f"{key}: the lengths differ: " + ", ".join(f"{span.size} samples in {t.name}" for t, span in pairs)
    return None


class Aligned(Dataset):
    """The base of `folders` and `kaldi`. `groups` holds each field's tracks, for each of one or more corpora.

    Only headers are read at first; an item reads just its own stretch of each file. A recording longer than `seconds`
    gives several items: random stretches for training, and for validation equal pieces that cover it once.
    """

    def __init__(
        self,
        groups: Sequence[Mapping[str, Sequence[Track]]],
        rate: int,
        seconds: float | None,
        channels: Sequence[int] | None,
        model: Model | None,
        training: bool,
    ) -> None:
        if seconds is not None and not 0.01 <= seconds <= 86_400:
            raise ValueError(f"seconds must be from 0.01 to 86400, or null for whole recordings, not {seconds:g}")
        if channels is not None and (not channels or min(channels) < 0):
            raise ValueError("channels must list at least one channel, counted from 0")
        layouts = [{name: len(tracks) for name, tracks in group.items() if tracks} for group in groups]
        if not layouts or any(layout != layouts[0] for layout in layouts):
            raise ValueError(f"needs one or more paths that all hold the same signals, and they hold {layouts}")
        self.rate, self.training, self.layout = rate, training, layouts[0]
        self.fields = frozenset(self.layout)
        self.chunk = None if seconds is None else round(seconds * rate)
        self.channels = None if channels is None else list(channels)
        if model is not None and not getattr(model, "multichannel", True):  # It reads one channel, so load no other.
            place = getattr(model, "ref_channel", 0)
            if channels is not None and place >= len(channels):
                raise ValueError(f"the model's ref_channel is {place}, and channels keeps only {len(channels)}")
            self.channels = [place if channels is None else channels[place]]
        self.ids: list[str] = []
        self.spans: list[list[_Span]] = []
        problems = []
        for group in groups:
            prefix = f"{group['mixture'][0].name}: " if len(groups) > 1 else ""
            problems += self._add([track for name in self.layout for track in group[name]], prefix)
        _refuse(problems + self._channel_problems())
        self._cut()

    def _add(self, tracks: Sequence[Track], prefix: str) -> list[str]:
        keys = sorted({key for track in tracks for key in track.segments or track.sources})
        used = {source: None for track in tracks for key in keys if (source := track.source(key)) is not None}
        infos = _inspect_all(list(used))
        problems = [problem for track in tracks for problem in track.problems]
        problems += [info for source in used if isinstance(info := infos[source], str)]
        for key in keys:
            spans = []
            for track in tracks:
                if (source := track.source(key)) is None:
                    of = f"its recording {track.segments[key].recording} is " if key in track.segments else ""
                    problems.append(f"{key}: {of}missing from {track.name}")
                elif isinstance(info := infos[source], AudioInfo):
                    span = _span(track, key, source, info)
                    if isinstance(span, str):
                        problems.append(span)
                    else:
                        spans.append(span)
            if len(spans) == len(tracks):
                problems += filter(None, [_mismatch(key, tracks, spans)])
                self.ids.append(prefix + key)
                self.spans.append(spans)
        return problems

    def _by_field(self, spans: Sequence[_Span]) -> dict[str, list[_Span]]:
        remaining = iter(spans)
        return {name: [next(remaining) for _ in range(number)] for name, number in self.layout.items()}

    def _channel_problems(self) -> list[str]:
        """A mixture needs every chosen channel; the other signals may instead have just one."""
        problems = []
        recordings = [self._by_field(spans) for spans in self.spans]
        for name in self.layout:
            spans = [span for recording in recordings for span in recording[name]]
            fit = []
            for span in spans:
                has = span.info.channels
                if self.channels and has <= max(self.channels) and (has > 1 or name == "mixture"):
                    problems.append(f"{span.source}: it has {has} channel(s), and {max(self.channels) + 1} are needed")
                else:
                    fit.append((span, len(self.channels) if self.channels and has > 1 else has))
            usual = Counter(kept for _, kept in fit).most_common(1)[0][0] if fit else 0
            problems += [
                f"{span.source}: it gives {kept} channel(s) and most give {usual}; choose some with the key channels"
                for span, kept in fit
                if kept != usual
            ]
        return list(dict.fromkeys(problems))

    def _cut(self) -> None:
        """Each item's recording, and for validation its place there."""
        lengths = np.array([spans[0].size * self.rate / spans[0].info.rate for spans in self.spans])
        shares = lengths / (self.chunk or np.inf)
        self.pieces = np.maximum(1, np.rint(shares) if self.training else np.ceil(shares)).astype(int)
        self.owners = np.repeat(np.arange(len(lengths)), self.pieces)
        self.firsts = self.pieces.cumsum() - self.pieces
        if self.chunk is None or not self.training:
            self.sizes = (lengths / self.pieces)[self.owners].tolist()

    def __len__(self) -> int:
        return len(self.owners)

    def item_id(self, index: int) -> str:
        return self.ids[self.owners[index]]

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        owner = self.owners[index]
        spans = self.spans[owner]
        total, ratio = min(span.size for span in spans), self.rate / spans[0].info.rate
        if self.training and self.chunk is not None and total * ratio >= self.chunk:
            length = self.chunk
            start = int(rng.integers(max(total - round(length / ratio), 0) + 1))
            stop = min(total, start + round(length / ratio))
        else:
            place, pieces = int(index - self.firsts[owner]), int(self.pieces[owner])
            start, stop = total * place // pieces, total * (place + 1) // pieces
            length = max(1, round((stop - start) * ratio))
        item = {
            name: np.stack([self._read(span, start, stop, length) for span in group])
            for name, group in self._by_field(spans).items()
        }
        return item | {"mixture": item["mixture"][0]}

    def _read(self, span: _Span, start: int, stop: int, length: int) -> np.ndarray:
        """`([C,] length)`."""
        samples = read_audio(span.source, self.rate, span.start + start, span.start + stop)[0][:length].T
        if samples.shape[1] < length - 1 - self.rate // span.info.rate:
            raise InputError(f"{span.source}: the file is shorter than its header says")
        samples = samples[self.channels] if self.channels and len(samples) > 1 else samples
        samples = np.pad(samples, [(0, 0), (0, length - samples.shape[1])])
        return samples[0] if len(samples) == 1 else samples
