"""Kaldi and ESPnet data directories."""

from pathlib import Path

from enhkit.audio import Segment, read_scp, read_segments
from enhkit.data.aligned import Aligned, Track, numbered
from enhkit.data.folders import Paths, as_list
from enhkit.errors import ConfigError
from enhkit.interfaces import Model

_TABLES = {"references": "spk{}.scp", "noises": "noise{}.scp", "dereverberated": "dereverb{}.scp"}


def _track(table: Path, segments: dict[str, Segment], allow_pipes: bool) -> Track:
    """`segments` cuts `wav.scp`, and any other table that lists recordings and not the segments themselves."""
    sources = read_scp(table, allow_pipes, option="allow_pipes: true in this section")
    if not sources:
        raise ConfigError(f"{table} is empty")
    is_cut = table.name == "wav.scp" or any(segment.recording in sources for segment in segments.values())
    return Track(str(table), sources, segments if is_cut else {})


def _group(folder: Path, allow_pipes: bool) -> dict[str, list[Track]]:
    folder = folder.parent if folder.name == "wav.scp" else folder
    if not (folder / "wav.scp").is_file():
        raise ConfigError(f"{folder} has no wav.scp" if folder.is_dir() else f"{folder} is not a folder")
    segments = {}
    if (folder / "segments").exists() and not (segments := read_segments(folder / "segments")):
        raise ConfigError(f"{folder / 'segments'} is empty; remove it to use whole recordings")
    tables = {"mixture": [folder / "wav.scp"]}
    tables |= {name: numbered(folder.iterdir(), pattern) for name, pattern in _TABLES.items()}
    return {name: [_track(table, segments, allow_pipes) for table in paths] for name, paths in tables.items()}


class Kaldi(Aligned):
    """`wav.scp` and `spk1.scp`, `spk2.scp`, ...; `noise1.scp`, `dereverb1.scp` and `segments` where they exist."""

    def __init__(
        self,
        path: Paths,
        allow_pipes: bool = False,
        seconds: float | None = 4.0,
        channels: list[int] | None = None,
        rate: int = 16000,
        model: Model | None = None,
        training: bool = True,
    ) -> None:
        groups = [_group(folder, allow_pipes) for folder in as_list(path)]
        super().__init__(groups, rate, seconds, channels, model, training)
