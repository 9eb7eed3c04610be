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
# A boundary that falls on a frame's start stays there, whichever way its time was rounded.
_TOLERANCE_FRAMES = 1e-3
_MAX_SECONDS = 1e9  # Later times are clipped to this, so that they stay finite when counted in frames.
# How much of a list of unknown labels a message shows.
_SHOWN_LABELS = 8
_SHOWN_CHARACTERS = 20


@dataclass
class Labels:
    """Where a corpus's alignments are, and how to read them: the `labels` section of a dataset.

    Args:
        path: A file, a folder, a pattern such as `exp/ali.*.txt`, or a list of them.
        hop_ms: The hop of labels that have one value a frame, as Kaldi's do. It need not be the model's.
        offset_ms: When the first of those labels starts.
        first_label: The id of the first class: 1, or 0 for pdf ids.
        max_gap: How many of the model's frames may be trimmed from the audio or the labels, whichever is longer.
        tier: The TextGrid tier that holds the phones. By default it is the only one, or the one named like "phones".
        rename: Maps a label to a class's name, or to `None` to leave its frames out of the loss.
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
    """Recordings paired with their alignments, and checked against them.

    Args:
        audio: A folder, where a file's stem is its id, or a `wav.scp`.
        labels: Where the alignments are, and how to read them.
        space: The model's frames, onto which the labels are mapped.
        classes: The names of the model's classes, in column order.
        ids: A file that lists the ids to use, one a line; `None` for all.

    Attributes:
        utterances: Those that can be trained on, sorted by id.
        offenders: A message for each fault that was found.
        unaligned: The ids of recordings without an alignment. With `ids`, those count as faults instead.
        num_trimmed: How many utterances had their audio or labels trimmed.

    Raises:
        ConfigError: If there are no recordings or alignments at all, or labels for each frame lack `hop_ms`.
    """

    def __init__(
        self, audio: Path, labels: Labels, space: FeatureSpace, classes: Sequence[str], ids: Path | None = None
    ) -> None:
        self.labels = labels
        self.space = space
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
        missing = [name for name in wanted or () if name not in origins]
        self.offenders += [f"{name}: it has no alignment (listed in {ids})" for name in missing]
        self.unaligned = sorted(recordings.keys() - origins.keys()) if wanted is None else []
        if not self.utterances and not self.offenders:
            raise ConfigError(f"there are no utterances in {ids or labels.path}")

    def _alignments(self) -> Iterator[Alignment]:
        sources = self.labels.path if isinstance(self.labels.path, list) else [self.labels.path]
        paths = [path for source in sources for path in find_alignments(source)]
        for path in dict.fromkeys(paths):
            try:
                yield from read_alignments(path, self.labels.tier)
            except (ConfigError, InputError) as error:
                self.offenders.append(str(error))

    def _pair(self, alignment: Alignment, sources: Sequence[Source]) -> Utterance:
        """Give each frame of the recording its class. Raises `InputError` if the two do not belong together."""
        if alignment.problem or not alignment.segments:
            raise InputError(alignment.problem or "it has no labels")
        if not sources:
            raise InputError("it has no audio")
        if len(sources) > 1:
            raise InputError(f"{' and '.join(map(str, sources))} share this id")
        starts, ends, names = self._in_frames(alignment)
        info = audio_info(sources[0])
        num_samples = round(info.num_samples * self.space.rate / info.rate)
        if not num_samples:
            raise InputError("its audio is empty")

        audio_frames = self.space.framing.num_frames(num_samples)
        label_frames = math.ceil(ends.max() - _TOLERANCE_FRAMES)
        classes = {name: self.phones.find(name, ids_first=alignment.per_frame) for name in dict.fromkeys(names)}
        self._check(classes, audio_frames, label_frames)
        if audio_frames != label_frames:
            self.num_trimmed += 1

        time = np.arange(min(audio_frames, label_frames)) + _TOLERANCE_FRAMES
        segment = np.maximum(np.searchsorted(starts, time) - 1, 0)
        phones = np.array([classes[name] for name in names], np.int16)[segment]
        in_hole = (time >= ends[segment]) | (time < starts[segment])
        phones[in_hole] = self.phones.silence
        if alignment.per_frame:
            phones[time < starts[0]] = UNLABELLED
        num_samples = min(num_samples, samples_for(len(phones), self.space))
        return Utterance(alignment.name, sources[0], info.rate, num_samples, phones)

    def _check(self, classes: Mapping[str, int | None], audio_frames: int, label_frames: int) -> None:
        """Raise `InputError` for labels that have no class, and for a gap in length above `max_gap`."""
        faults = []
        if unknown := [name for name, found in classes.items() if found is None]:
            faults.append(self._describe_unknown(unknown))
        if abs(audio_frames - label_frames) > self.labels.max_gap or label_frames < 1:
            faults.append(
                f"the audio has {audio_frames} frames of {1000 / self.space.frame_rate:g} ms and the labels cover "
                f"{label_frames}, a gap of more than max_gap ({self.labels.max_gap})"
            )
        if faults:
            raise InputError("; ".join(faults))

    def _in_frames(self, alignment: Alignment) -> tuple[np.ndarray, np.ndarray, Sequence[str]]:
        """The segments in order: their starts and ends in the model's frames, and their labels."""
        first, last, names = zip(*sorted(alignment.segments), strict=True)
        times = np.array([first, last], float)
        if alignment.per_frame:
            if self.labels.hop_ms is None:
                raise ConfigError(
                    f"{alignment.origin} has a label for each frame: state their hop in milliseconds "
                    "(labels.hop_ms in a config, or --hop-ms; Kaldi's default is 10)"
                )
            times = (times * self.labels.hop_ms + self.labels.offset_ms) / 1000
        starts, ends = times
        is_valid = np.isfinite(times).all() and starts[0] >= 0 and (starts <= ends).all()
        if not alignment.per_frame and not is_valid:
            raise InputError("a segment has a negative time or duration, or one that is no number")
        holes = starts[1:] - ends[:-1]
        if (holes < -_ROUNDING_SECONDS).any():
            raise InputError(f"two segments overlap at {starts[holes.argmin() + 1]:g} s")
        ends[:-1] = np.where(holes < _ROUNDING_SECONDS, starts[1:], ends[:-1])
        frame_rate = self.space.frame_rate
        return starts.clip(max=_MAX_SECONDS) * frame_rate, ends.clip(max=_MAX_SECONDS) * frame_rate, names

    def _describe_unknown(self, unknown: Sequence[str]) -> str:
        shown = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in unknown[:_SHOWN_LABELS])
        if len(unknown) > _SHOWN_LABELS:
            shown += ", ..."
        first = self.labels.first_label
        count = len(self.phones.names)
        if all(name.lstrip("-").isdecimal() for name in unknown):
            advice = "; for pdf ids, set first_label to 0" if "0" in unknown else ""
            return f"labels out of the range {first} to {first + count - 1}: {shown}{advice}"
        return f"labels that are none of the model's {count} classes: {shown}"


def samples_for(frames: int, space: FeatureSpace) -> int:
    """The most samples that give `frames` frames."""
    candidates = range(1, frames * space.hop + space.window)
    return bisect_right(candidates, frames, key=space.framing.num_frames)


def _recordings(audio: Path) -> dict[str, list[Source]]:
    """The recordings that have each id. More than one is a fault, which the caller reports."""
    if audio.is_file() and audio.suffix.lower() == ".scp":
        return {name: [source] for name, source in read_scp(audio, option="the folder of the audio instead").items()}
    if not audio.is_dir():
        raise ConfigError(f"{audio} is neither a folder nor a wav.scp")
    recordings: dict[str, list[Source]] = defaultdict(list)
    for path in find_audio(audio):
        recordings[path.stem].append(path)
    return dict(recordings)
