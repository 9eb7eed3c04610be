"""Kaldi and ESPnet data directories."""

from collections.abc import Mapping
from pathlib import Path

from enhkit.audio import Segment, read_scp, read_segments
from enhkit.audio.corpus import field_tables
from enhkit.data.aligned import Aligned
from enhkit.data.folders import Paths, as_list
from enhkit.data.needs import Needs
from enhkit.data.tracks import Track
from enhkit.errors import ConfigError
from enhkit.interfaces import Model


def _track(table: Path, segments: dict[str, Segment], name: str, needs: Needs, allow_pipes: bool) -> Track:
    """`segments` cuts the mixtures, and any other table that lists recordings and not the segments themselves.

    A `once` input is never cut: a segment takes its own entry, or failing that its recording's.
    """
    sources = read_scp(table, allow_pipes, option="allow_pipes: true in this section")
    if not sources:
        raise ConfigError(f"{table} is empty")
    if needs.inputs.get(name) == "once":
        shared = {key: sources[segment.recording] for key, segment in segments.items() if segment.recording in sources}
        return Track(str(table), shared | sources)
    is_cut = name == "mixture" or any(segment.recording in sources for segment in segments.values())
    return Track(str(table), sources, segments if is_cut else {})


def _group(folder: Path, named: Mapping[str, Path], needs: Needs, allow_pipes: bool) -> dict[str, list[Track]]:
    folder = folder.parent if folder.name == "wav.scp" else folder
    tables = {name: [folder / named[name]] if name in named else field_tables(folder, name) for name in needs.names}
    if not tables["mixture"]:
        raise ConfigError(f"{folder} has no wav.scp" if folder.is_dir() else f"{folder} is not a folder")
    segments = {}
    if (folder / "segments").exists():
        segments = read_segments(folder / "segments")
        if not segments:
            raise ConfigError(f"{folder / 'segments'} is empty; remove it to use whole recordings")
    return {name: [_track(table, segments, name, needs, allow_pipes) for table in tables[name]] for name in tables}


class Kaldi(Aligned):
    """A Kaldi or ESPnet data directory.

    It holds `wav.scp` and `spk1.scp`, `spk2.scp`, ..., and may hold `noise1.scp`, `dereverb1.scp` and `segments`.
    The trainer supplies `rate`, `model`, `training`, `needed` and `input_kinds`.

    Args:
        path: The directory, or a list of them.
        allow_pipes: Whether to run the shell commands in the tables.
        seconds: The longest item, or `None` for whole recordings.
        channels: The channels to keep, counted from 0; by default all.
        rate: The sample rate of the items in Hz.
        model: The model that is trained.
        training: Whether items are random stretches, or pieces that cover each recording once.
        needed: The fields that the task needs, as keys.
        input_kinds: The kind of each further input: `aligned` or `once`.
        inputs: The table of each further input, if it is not `NAME.scp`.
    """

    def __init__(
        self,
        path: Paths,
        allow_pipes: bool = False,
        seconds: float | None = 4.0,
        channels: list[int] | None = None,
        rate: int = 16000,
        model: Model | None = None,
        training: bool = True,
        needed: Mapping[str, str] | None = None,
        input_kinds: Mapping[str, str] | None = None,
        inputs: dict[str, Path] | None = None,
    ) -> None:
        needs = Needs.of(model, needed, input_kinds)
        groups = [_group(folder, needs.named(inputs), needs, allow_pipes) for folder in as_list(path)]
        super().__init__(groups, rate, seconds, channels, model, training, needs)
