"""Pairing recordings with alignments, and checking frames against labels."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from enhkit import ConfigError, FeatureSpace, InputError
from enhkit.audio import Source, audio_info, find_audio, read_scp, read_table
from enhkit_ppg.alignments import Alignment, find_alignments, read_alignments
from enhkit_ppg.phones import UNLABELLED, PhoneSet

# CTM rounds times to 10 ms, which leaves holes and overlaps of that size between phones that touch.
_ROUNDING_SECONDS = 0.0101
_TOLERANCE_FRAMES = 1e-3


@dataclass
class Labels:
    """Where alignments are and how to read them.

    Labels with one value a frame need `hop_ms`; the first one starts at `offset_ms`. Ids count from `first_label`.
    Up to `max_gap` of the model's frames between the end of the labels and that of the audio are trimmed.
    `rename` maps labels to classes, or to null to leave their frames out.
    """

    path: Path | list[Path]
    hop_ms: float | None = None
    offset_ms: float = 0.0
    first_label: int = 1
    max_gap: int = 5
    tier: str | None = None
    rename: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.max_gap < 0 or not (self.hop_ms is None or 0.1 <= self.hop_ms <= 1000):
            raise ValueError("max_gap must be at least 0, and hop_ms from 0.1 to 1000 milliseconds")


@dataclass
class Utterance:
    """`phones` has a class for each frame of the first `num_samples` samples, counted at the model's rate."""

    name: str
    source: Source
    file_rate: int
    num_samples: int
    phones: np.ndarray


class Corpus:
    """The `utterances` that can be trained on, and a line in `offenders` for each fault.

    `audio` is a folder, where a file's stem is its id, or a `wav.scp`. `ids` is a file that lists those to use;
    without it, `unaligned` names the recordings that have no alignment.
    """

    def __init__(
        self, audio: Path, labels: Labels, space: FeatureSpace, classes: Sequence[str], ids: Path | None = None
    ) -> None:
        self.labels, self.space = labels, space
        self.phones = PhoneSet(classes, labels.first_label, labels.rename)
        self.utterances: list[Utterance] = []
        self.offenders: list[str] = []
        self.num_trimmed = 0
        recordings = _recordings(audio)
        wanted = None if ids is None else read_table(ids)
        origins: dict[str, str] = {}
        for alignment in self._alignments():
            name = alignment.name
            if wanted is not None and name not in wanted:
                continue
            try:
                if name in origins:
                    raise InputError(f"it is already aligned in {origins[name]}")
                origins[name] = alignment.origin
                self.utterances.append(self._pair(alignment, recordings.get(name, [])))
            except InputError as error:
                self.offenders.append(f"{name}: {error} ({alignment.origin})")
        self.utterances.sort(key=lambda utterance: utterance.name)
        self.offenders += [
            f"{name}: it has no alignment (listed in {ids})" for name in wanted or () if name not in origins
        ]
        self.unaligned = sorted(recordings.keys() - origins.keys()) if wanted is None else []
        if not self.utterances and not self.offenders:
            raise ConfigError(f"there are no utterances in {ids or labels.path}")

    def _alignments(self) -> Iterator[Alignment]:
        sources = self.labels.path if isinstance(self.labels.path, list) else [self.labels.path]
        for path in dict.fromkeys(path for source in sources for path in find_alignments(source)):
            try:
                yield from read_alignments(path, self.labels.tier)
            except (ConfigError, InputError) as error:
                self.offenders.append(str(error))

    def _pair(self, alignment: Alignment, sources: Sequence[Source]) -> Utterance:
        if alignment.problem or not alignment.segments:
            raise InputError(alignment.problem or "it has no labels")
        if len(sources) != 1:
            raise InputError(f"{' and '.join(map(str, sources))} share this id" if sources else "it has no audio")
        starts, ends, names = self._in_frames(alignment)
        info = audio_info(sources[0])
        if not (num_samples := round(info.num_samples * self.space.rate / info.rate)):
            raise InputError("its audio is empty")
        frames, labelled = self.space.framing.num_frames(num_samples), math.ceil(ends.max() - _TOLERANCE_FRAMES)
        classes = {name: self.phones.find(name, ids_first=alignment.per_frame) for name in dict.fromkeys(names)}
        faults = []
        if unknown := [name for name, found in classes.items() if found is None]:
            faults.append(self._describe_unknown(unknown))
        if abs(frames - labelled) > self.labels.max_gap or labelled < 1:
            faults.append(
                f"the audio has {frames} frames of {1000 / self.space.frame_rate:g} ms and the labels cover "
                f"{labelled}, a gap of more than max_gap ({self.labels.max_gap})"
            )
        if faults:
            raise InputError("; ".join(faults))
        time = np.arange(min(frames, labelled)) + _TOLERANCE_FRAMES
        segment = np.maximum(np.searchsorted(starts, time) - 1, 0)
        phones = np.array([classes[name] for name in names], np.int16)[segment]
        phones[(time >= ends[segment]) | (time < starts[segment])] = self.phones.silence
        if alignment.per_frame:
            phones[time < starts[0]] = UNLABELLED
        self.num_trimmed += frames != labelled
        num_samples = min(num_samples, samples_for(len(phones), self.space))
        return Utterance(alignment.name, sources[0], info.rate, num_samples, phones)

    def _in_frames(self, alignment: Alignment) -> tuple[np.ndarray, np.ndarray, Sequence[str]]:
        """The segments in order: their starts and ends in the model's frames, and their labels."""
        starts, ends, names = zip(*sorted(alignment.segments), strict=True)
        times = np.array([starts, ends], float)
        if alignment.per_frame:
            if self.labels.hop_ms is None:
                raise ConfigError(
                    f"{alignment.origin} has a label for each frame: state their hop in milliseconds "
                    "(labels.hop_ms in a config, or --hop-ms; Kaldi's default is 10)"
                )
            times = (times * self.labels.hop_ms + self.labels.offset_ms) / 1000
        elif not (np.isfinite(times).all() and times[0, 0] >= 0 and (times[0] <= times[1]).all()):
            raise InputError("a segment has a negative time or duration, or one that is no number")
        holes = times[0, 1:] - times[1, :-1]
        if (holes < -_ROUNDING_SECONDS).any():
            raise InputError(f"two segments overlap at {times[0, holes.argmin() + 1]:g} s")
        times[1, :-1] = np.where(holes < _ROUNDING_SECONDS, times[0, 1:], times[1, :-1])
        first, last = times.clip(max=1e9) * self.space.frame_rate
        return first, last, names

    def _describe_unknown(self, unknown: Sequence[str]) -> str:
        shown = ", ".join(repr(name[:20]) for name in unknown[:8]) + ", ..." * (len(unknown) > 8)
        first, count = self.labels.first_label, len(self.phones.names)
        if all(name.lstrip("-").isdecimal() for name in unknown):
            advice = "; for pdf ids, set first_label to 0" if "0" in unknown else ""
            return f"labels out of the range {first} to {first + count - 1}: {shown}{advice}"
        return f"labels that are none of the model's {count} classes: {shown}"


def samples_for(frames: int, space: FeatureSpace) -> int:
    """The most samples that give `frames` frames."""
    return bisect_right(range(1, frames * space.hop + space.window), frames, key=space.framing.num_frames)


def _recordings(audio: Path) -> dict[str, list[Source]]:
    if audio.is_file() and audio.suffix.lower() == ".scp":
        return {name: [source] for name, source in read_scp(audio, option="the folder of the audio instead").items()}
    if not audio.is_dir():
        raise ConfigError(f"{audio} is neither a folder nor a wav.scp")
    recordings: dict[str, list[Source]] = defaultdict(list)
    for path in find_audio(audio):
        recordings[path.stem].append(path)
    return dict(recordings)
