"""Recordings stored as aligned files: a mixture and, sample for sample, the signals that belong to it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from enhkit.audio.corpus import FIELDS
from enhkit.audio.joined import Joined
from enhkit.data.needs import Needs
from enhkit.data.tracks import Span, Track, find_span, inspect_all
from enhkit.errors import ConfigError
from enhkit.interfaces import Dataset, Model
from enhkit.spatial import downmix

#: The most problems that one error message lists.
MAX_LISTED = 1000
#: An item takes at most this much of a `once` input, so that one long file cannot exhaust a device's memory.
MAX_ONCE_SECONDS = 60

#: One recording's spans by field, one for each source.
Recording = dict[str, list[Span]]


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        lines = [f"{len(problems)} problem(s) with the audio:", *problems[:MAX_LISTED]]
        if len(problems) > MAX_LISTED:
            lines.append(f"and {len(problems) - MAX_LISTED:,} more")
        raise ConfigError("\n  ".join(lines))


def _mismatch(key: str, pairs: Sequence[tuple[Track, Span]]) -> str | None:
    """Why signals that should be aligned are not."""
    if len({span.info.rate for _, span in pairs}) > 1:
        return f"{key}: the rates differ: " + ", ".join(f"{span.info.rate} Hz in {t.name}" for t, span in pairs)
    is_segment = any(key in track.segments for track, _ in pairs)
    tolerance = 1 if is_segment else 0  # A segment's times are rounded to samples.
    sizes = [span.size for _, span in pairs]
    if max(sizes) - min(sizes) > tolerance:
        return f"{key}: the lengths differ: " + ", ".join(f"{span.size} samples in {t.name}" for t, span in pairs)
    return None


class Aligned(Dataset):
    """The base of datasets whose mixtures and references exist as files: `folders`, `kaldi` and `lhotse`.

    Only headers are read at first; an item reads just its own stretch of each file. A recording longer than `seconds`
    gives several items: random stretches for training, and for validation equal pieces that cover it once.
    An aligned input is cut with the mixture, and a `once` input keeps its own length.

    Args:
        groups: For each of one or more corpora, the tracks of each field, one for each source.
        rate: The sample rate of the items in Hz. Files are resampled to it.
        seconds: The longest item, or `None` for whole recordings.
        channels: The channels to keep, counted from 0, or `None` for all.
        model: The model that is trained, which says what to load.
        training: Whether items are for training or for validation.
        needs: What to load; by default, what `model` needs.

    Raises:
        ConfigError: Files are missing, unreadable or not aligned. The message lists them all.
    """

    def __init__(
        self,
        groups: Sequence[Mapping[str, Sequence[Track]]],
        rate: int,
        seconds: float | None,
        channels: Sequence[int] | None,
        model: Model | None,
        training: bool,
        needs: Needs | None = None,
    ) -> None:
        if seconds is not None and not 0.01 <= seconds <= 86_400:
            raise ValueError(f"seconds must be from 0.01 to 86400, or null for whole recordings, not {seconds:g}")
        if channels is not None and (not channels or min(channels) < 0):
            raise ValueError("channels must list at least one channel, counted from 0")
        layouts = [{name: len(tracks) for name, tracks in group.items() if tracks} for group in groups]
        if not layouts or any(layout != layouts[0] for layout in layouts):
            raise ValueError(f"needs one or more paths that all hold the same signals, and they hold {layouts}")
        self.rate = rate
        self.training = training
        self.fields = frozenset(layouts[0])
        self.chunk = None if seconds is None else round(seconds * rate)
        self.channels = channels
        self.needs = needs or Needs.of(model, None, None)
        self.once = {name for name, kind in self.needs.inputs.items() if kind == "once"}
        if channels is not None and (self.needs.only_channel or 0) >= len(channels):
            place = self.needs.only_channel
            raise ValueError(f"the model's ref_channel is {place}, and channels keeps only {len(channels)}")
        self.ids: list[str] = []
        self.recordings: list[Recording] = []
        problems = []
        for group in groups:
            prefix = f"{group['mixture'][0].name}: " if len(groups) > 1 else ""
            problems += self._add({name: group[name] for name in layouts[0]}, prefix)
        for name in (name for name in layouts[0] if name in FIELDS):
            problems += self._choose_channels(name)
        _refuse(list(dict.fromkeys(problems)))
        self._cut()

    def _add(self, group: Mapping[str, Sequence[Track]], prefix: str) -> list[str]:
        """Add a corpus's recordings, and return its faults. A `once` input may have files that no recording uses."""
        tracks = [(name, track) for name in group for track in group[name]]
        aligned = [track for name, track in tracks if name not in self.once]
        keys = sorted({key for track in aligned for key in track.segments or track.sources})
        infos = inspect_all(source for _, track in tracks for key in keys if (source := track.source(key)) is not None)
        problems = [problem for _, track in tracks for problem in track.problems]
        problems += [info for info in infos.values() if isinstance(info, str)]
        for key in keys:
            recording: Recording = {}
            pairs = []
            faults = []
            for name, track in tracks:
                span = find_span(track, key, infos)
                if isinstance(span, str):
                    faults.append(span)
                    continue
                recording.setdefault(name, []).append(span)
                if name not in self.once:
                    pairs.append((track, span))
            problems += faults
            if pairs and (mismatch := _mismatch(key, pairs)):
                problems.append(mismatch)
            if not faults:
                self.ids.append(prefix + key)
                self.recordings.append(recording)
        return problems

    def _choose_channels(self, name: str) -> list[str]:
        """Narrow each span of a field to the channels that the model reads, and return the faults."""
        problems = []
        narrowed = []
        for recording in self.recordings:
            for span in recording[name]:
                if problem := self._narrow(name, span, recording["mixture"][0]):
                    problems.append(f"{span.source}: {problem}")
                else:
                    narrowed.append(span)
        for usual, _ in Counter(len(span.channels) for span in narrowed).most_common(1):
            advice = f"and most give {usual}; choose some with the key channels"
            unusual = [span for span in narrowed if len(span.channels) != usual]
            problems += [f"{span.source}: it gives {len(span.channels)} channel(s) {advice}" for span in unusual]
        return problems

    def _narrow(self, name: str, span: Span, mixture: Span) -> str | None:
        """Keep the chosen channels of `span`, or return why that cannot be done.

        A mixture needs every chosen channel. Other signals may instead have one, or as many as the estimates.
        """
        num_channels = len(span.channels)
        out_channels = None if name == "mixture" else self.needs.out_channels
        chosen = self.channels
        if (
            name != "mixture"
            and isinstance(span.source, Joined)
            and num_channels > mixture.info.channels
            and not out_channels
        ):
            return (
                "several files on a line are channels, and the mixture has fewer; give each source a table of its own"
            )
        if out_channels:
            can_choose = chosen and len(chosen) == num_channels and max(chosen) < num_channels
            if num_channels == out_channels and not can_choose:
                return None
            if not chosen or len(chosen) != out_channels:
                return f"it has {num_channels} channel(s), and the model gives {out_channels}"
        elif num_channels == 1 and name != "mixture":
            return None
        elif self.needs.only_channel is not None:  # The model reads one channel, so load no other.
            chosen = [self.needs.only_channel if chosen is None else chosen[self.needs.only_channel]]
        if chosen and max(chosen) >= num_channels:
            return f"it has {num_channels} channel(s), and {max(chosen) + 1} are needed"
        if chosen:
            span.channels = [span.channels[place] for place in chosen]
        return None

    def _cut(self) -> None:
        """Divide the recordings into items.

        `pieces` is each recording's number of items and `firsts` its first item; `owners` is each item's recording.
        """
        mixtures = [recording["mixture"][0] for recording in self.recordings]
        lengths = np.array([span.size * self.rate / span.info.rate for span in mixtures])
        shares = lengths / (self.chunk or np.inf)
        self.pieces = np.maximum(1, np.rint(shares) if self.training else np.ceil(shares)).astype(int)
        self.owners = np.repeat(np.arange(len(lengths)), self.pieces)
        self.firsts = self.pieces.cumsum() - self.pieces
        if self.chunk is None or not self.training:
            self.sizes = (lengths / self.pieces)[self.owners].tolist()

    def __len__(self) -> int:
        return len(self.owners)

    def item_id(self, index: int) -> str:
        """Name an item for messages.

        Args:
            index: The item.

        Returns:
            The id of the recording that it comes from.
        """
        return self.ids[self.owners[index]]

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Read one item.

        Args:
            index: From 0 to `len(self) - 1`.
            rng: Chooses the stretch, in training.

        Returns:
            `mixture` as `([C,] N)`, each other signal as `(S, [C,] N)`, and each further input as `(N,)`.
        """
        owner = self.owners[index]
        recording = self.recordings[owner]
        total = min(span.size for name, spans in recording.items() if name not in self.once for span in spans)
        ratio = self.rate / recording["mixture"][0].info.rate
        if self.training and self.chunk is not None and total * ratio >= self.chunk:
            length = self.chunk
            length_in_file = round(length / ratio)
            start = int(rng.integers(max(total - length_in_file, 0) + 1))
            stop = min(total, start + length_in_file)
        else:
            place = int(index - self.firsts[owner])
            pieces = int(self.pieces[owner])
            start = total * place // pieces
            stop = total * (place + 1) // pieces
            length = max(1, round((stop - start) * ratio))
        item = {}
        for name, spans in recording.items():
            if name in self.once:
                signals = [self._read_once(span, rng) for span in spans]
            else:
                signals = [span.read(self.rate, start, stop, length) for span in spans]
            if name in self.needs.inputs:
                item[name] = downmix(signals[0].T, self.rate)
            else:
                stacked = np.stack([signal[0] if len(signal) == 1 else signal for signal in signals])
                item[name] = stacked[0] if name == "mixture" else stacked
        return item

    def _read_once(self, span: Span, rng: np.random.Generator) -> np.ndarray:
        size = min(span.size, MAX_ONCE_SECONDS * span.info.rate)
        start = int(rng.integers(span.size - size + 1)) if self.training else 0
        return span.read(self.rate, start, start + size, max(1, round(size * self.rate / span.info.rate)))
