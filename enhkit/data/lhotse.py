"""Lhotse's manifests of cuts and of recordings, read without Lhotse."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from enhkit.audio import Command, Segment, Source
from enhkit.audio.corpus import matching_names, usual_names
from enhkit.audio.joined import Joined
from enhkit.audio.kaldi import locate
from enhkit.audio.text import read_text, text_lines
from enhkit.data.aligned import Aligned
from enhkit.data.folders import Paths, as_list
from enhkit.data.needs import Needs
from enhkit.data.tracks import Track
from enhkit.errors import ConfigError
from enhkit.interfaces import Model
from enhkit.registry import hint

Entry = dict[str, Any]
Names = str | list[str]

MANIFEST_SUFFIXES = (".jsonl", ".json", ".jsonl.gz", ".json.gz")
#: Where Lhotse's own enhancement dataset looks for a cut's reference.
TARGET_FIELD = "target_recording"
RENDER_ADVICE = "write the audio out first, with Lhotse's CutSet.save_audios"


def _entries(path: Path) -> dict[str, Entry]:
    """A manifest's cuts or recordings by id. It holds one JSON object a line, or one JSON list of them."""
    text = read_text(path)
    lines = [(1, text)] if text.lstrip().startswith("[") else text_lines(text)
    entries: dict[str, Entry] = {}
    for number, line in lines:
        try:
            parsed = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path}, line {number}: this is not JSON: {error}") from None
        for entry in parsed if isinstance(parsed, list) else [parsed]:
            if not isinstance(entry, dict) or "id" not in entry or not entry.keys() & {"sources", "type", "recording"}:
                raise ConfigError(f"{path}, line {number}: expected a Lhotse cut or recording")
            if entries.setdefault(str(entry["id"]), entry) is not entry:
                raise ConfigError(f"{path}, line {number}: the id {entry['id']} is repeated")
    if not entries:
        raise ConfigError(f"{path} is empty")
    return entries


def _custom_recordings(entry: Entry) -> list[str]:
    custom = entry.get("custom")
    values = custom.items() if isinstance(custom, dict) else ()
    return [name for name, value in values if isinstance(value, dict) and "sources" in value]


@dataclass
class _Manifest:
    path: Path
    entries: dict[str, Entry]
    allow_pipes: bool

    @cached_property
    def custom_fields(self) -> set[str]:
        return {name for entry in self.entries.values() for name in _custom_recordings(entry)}

    def usual_fields(self, field: str) -> list[str]:
        """The custom fields that hold `field`: named as its folders are, with or without `_recording`."""
        patterns = [word + ending for word in usual_names(field).folders for ending in ("", "_recording")]
        if field == "references":
            patterns.append(TARGET_FIELD)
        for pattern in patterns:
            if names := matching_names(self.custom_fields, pattern):
                return names
        return []

    def track(self, custom: str | None = None, whole: bool = False) -> Track:
        """Each entry's own audio, or that of its field `custom`: cut as the entry is, unless `whole`."""
        sources = {}
        segments = {}
        problems = []
        for key, entry in self.entries.items():
            if custom is not None and custom not in _custom_recordings(entry):
                continue
            try:
                sources[key], segments[key] = self._stretch(key, entry, custom, whole)
            except ConfigError as error:
                problems.append(f"{self.path}: {key}: {error}")
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                problems.append(f"{self.path}: {key}: not as Lhotse writes it ({type(error).__name__}: {error})")
        return Track(str(self.path) if custom is None else f"{custom} in {self.path}", sources, segments, problems)

    def _stretch(self, key: str, entry: Entry, custom: str | None, whole: bool) -> tuple[Source, Segment]:
        is_cut = "sources" not in entry
        if is_cut and entry.get("type", "MonoCut") not in ("MonoCut", "MultiCut", "Cut"):
            raise ConfigError(f"the type {entry['type']!r} is not read, only MonoCut and MultiCut; {RENDER_ADVICE}")
        if custom is not None:
            recording = entry["custom"][custom]
            wanted = entry["custom"].get(f"{custom}_channel_selector")
            whole = whole or entry["custom"].get(f"{custom}_unaligned", False)
        elif is_cut and not entry.get("recording"):
            raise ConfigError("the cut has no recording")
        elif is_cut:
            recording = entry["recording"]
            wanted = entry["channel"]
        else:
            recording = entry
            wanted = None
        source, channel_ids = self._source(recording)
        if wanted is None:
            wanted = sorted(channel_ids)
        channels = tuple(map(channel_ids.index, wanted if isinstance(wanted, list) else [wanted]))
        if whole or not is_cut:
            return source, Segment(key, 0, None, channels)
        start = float(entry["start"])
        duration = float(entry["duration"])
        if not (0 <= start < float("inf") and 0 < duration < float("inf")):
            raise ConfigError(f"a cut starts at 0 s or later and has a duration, not {start} and {duration}")
        return source, Segment(key, start, start + duration, channels)

    def _source(self, recording: Entry) -> tuple[Source, list[int]]:
        """A recording's audio, and Lhotse's id of each of its channels."""
        for transform in recording.get("transforms") or ():
            if transform["name"] != "Resample":  # Every item is converted to the model's rate anyway.
                raise ConfigError(f"the transform {transform['name']} is not applied; {RENDER_ADVICE}")
        parts: list[Source] = []
        for part in recording["sources"]:
            if part["type"] == "file":
                parts.append(locate(part["source"], self.path.parent))
            elif part["type"] != "command":
                raise ConfigError(f"a source of the type {part['type']} is not read; {RENDER_ADVICE}")
            elif self.allow_pipes:
                parts.append(Command(part["source"]))
            else:
                raise ConfigError("its source is a shell command. If you trust the file, use allow_pipes: true")
        channel_ids = [channel for part in recording["sources"] for channel in part["channels"]]
        source = Joined(tuple(parts)) if len(parts) > 1 else parts[0]
        return source, channel_ids


class Lhotse(Aligned):
    """Lhotse's manifests of cuts or recordings. Lhotse itself need not be installed.

    The trainer supplies `rate`, `model`, `training`, `needed` and `input_kinds`.

    Args:
        path: The manifest of the mixtures, or a list of them.
        references: For each source, a custom field of the cuts, or another manifest with the same ids. By default, the
            custom fields with the usual names.
        noises: Likewise, for the noises.
        dereverberated: Likewise, for the references without late reverberation.
        inputs: Likewise, for each further input by name.
        allow_pipes: Whether to run sources that are shell commands.
        seconds: The longest item, or `None` for whole cuts.
        channels: The channels to keep, counted from 0; by default all.
        rate: The sample rate of the items in Hz.
        model: The model that is trained.
        training: Whether items are random stretches, or pieces that cover each cut once.
        needed: The fields that the task needs, as keys.
        input_kinds: The kind of each further input: `aligned` or `once`.
    """

    def __init__(
        self,
        path: Paths,
        references: Names | None = None,
        noises: Names | None = None,
        dereverberated: Names | None = None,
        inputs: dict[str, str] | None = None,
        allow_pipes: bool = False,
        seconds: float | None = 4.0,
        channels: list[int] | None = None,
        rate: int = 16000,
        model: Model | None = None,
        training: bool = True,
        needed: Mapping[str, str] | None = None,
        input_kinds: Mapping[str, str] | None = None,
    ) -> None:
        needs = Needs.of(model, needed, input_kinds)
        named = needs.named(inputs, references=references, noises=noises, dereverberated=dereverberated)
        groups = [_group(_Manifest(file, _entries(file), allow_pipes), named, needs) for file in as_list(path)]
        super().__init__(groups, rate, seconds, channels, model, training, needs)


def _group(manifest: _Manifest, named: Mapping[str, Names], needs: Needs) -> dict[str, list[Track]]:
    group = {"mixture": [manifest.track()]}
    for field in needs.names[1:]:
        if field in named:
            names = named[field]
        else:
            names = manifest.usual_fields(field) if field in needs.fields | {"references"} else []
        once = needs.inputs.get(field) == "once"
        group[field] = [_track(manifest, name, once) for name in ([names] if isinstance(names, str) else names)]
    return group


def _track(manifest: _Manifest, name: str, once: bool) -> Track:
    """The signal in the custom field or the other manifest `name`."""
    if name.lower().endswith(MANIFEST_SUFFIXES):
        path = locate(name, manifest.path.parent)
        return _Manifest(path, _entries(path), manifest.allow_pipes).track()
    present = manifest.custom_fields
    if name not in present:
        raise ConfigError(
            f"no cut in {manifest.path} has a recording in the custom field {name}. {hint(name, present)}"
        )
    return manifest.track(name, whole=once)
