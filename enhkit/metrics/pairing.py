"""Finding each recording's references, estimates and mixture by name."""

import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from enhkit.audio import Source, find_audio, read_scp, read_table
from enhkit.audio.corpus import matched_id, recording_id
from enhkit.errors import ConfigError
from enhkit.metrics.layout import SOURCE_SUFFIX, corpus_parts, estimate_paths

UNPROCESSED = "unprocessed"

Files = dict[str, Source]
#: The file of each source, by recording; `None` where one is missing.
Sources = dict[str, list[Source | None]]

_SOURCE_FOLDER = r"[sS](?P<source>[1-9]\d?)/(?P<key>.+)"


@dataclass(frozen=True)
class Recording:
    """One recording's files, for scoring.

    Args:
        key: The name that pairs them.
        references: A file for each source; `None` when no recording has references.
        systems: Each system's file for each source. The mixture is the system `unprocessed`.
        text: What is said.
    """

    key: str
    references: list[Source | None] | None
    systems: dict[str, list[Source | None]]
    text: str | None = None


def pair_recordings(
    estimates: Sequence[Path],
    references: Sequence[Path] = (),
    mixture: Path | None = None,
    text: Path | None = None,
    match: str | None = None,
    allow_pipes: bool = False,
) -> list[Recording]:
    """Every recording that the references or any system has, sorted. Each path is a folder, a file or a `wav.scp`.

    Args:
        estimates: A path for each system.
        references: A path for each source, or one for all. That one may be a corpus, which also gives the mixtures.
        mixture: The unprocessed input.
        text: A Kaldi table of what is said.
        match: A regular expression for the part of the names that pairs the files.
        allow_pipes: Whether to run the shell commands in a `wav.scp`.

    Returns:
        Each recording's files, for `score_recordings`.

    Raises:
        ConfigError: A path holds no recordings, or none of its names has a partner.
    """
    try:
        lister = _Lister(re.compile(match) if match else None, allow_pipes)
    except re.error as error:
        raise ConfigError(f"--match is not a regular expression: {error}") from None
    if mixture:
        mixture = corpus_parts(mixture)[1] or mixture
    if len(references) == 1:
        references, usual_mixture = corpus_parts(references[0])
        mixture = mixture or usual_mixture
    partners = [*references, mixture] if mixture else references
    mixtures = lister.sources([mixture], (), split=False) if mixture else {}
    wanted = lister.sources(references, mixtures) if references else {}
    known = wanted or mixtures
    systems = {UNPROCESSED: mixtures} if mixture else {}
    for name, path in zip(_system_names(estimates), estimates, strict=True):
        systems[name] = lister.sources(estimate_paths(path, partners, mixture), known, split=bool(known))
    for name, path in zip(systems, [mixture, *estimates] if mixture else estimates, strict=True):
        if known and len(known) == len(systems[name]) == 1 and _is_audio_file(path):  # Single files pair by any name.
            systems[name] = dict(zip(known, systems[name].values(), strict=True))
        if known and known.keys().isdisjoint(systems[name]):
            raise ConfigError(
                f"no name in {path}, such as {min(systems[name])}, has a partner: those have names like {min(known)}. "
                "Files are paired by name; --match REGEX pairs them by a part of it"
            )
    texts = {_normalised(key): value for key, value in read_table(text).items()} if text else {}
    processed = [files for name, files in systems.items() if name != UNPROCESSED]
    keys = sorted(set(known).union(*processed))
    return [
        Recording(
            key,
            wanted.get(key, []) if references else None,
            {name: files.get(key, []) for name, files in systems.items()},
            texts.get(key, texts.get(key.rpartition("/")[2])),
        )
        for key in keys
    ]


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _is_audio_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".scp"


def _system_names(paths: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]
    for count in range(1, max(map(len, parts)) + 1):
        names = [Path(*each[-count:]).as_posix() for each in parts]
        if len({UNPROCESSED, *names}) > len(names):
            return names
    raise ConfigError("the same --est is given twice")


@dataclass(frozen=True)
class _Lister:
    match: re.Pattern[str] | None
    allow_pipes: bool

    def sources(self, paths: Sequence[Path], known: Collection[str], split: bool = True) -> Sources:
        """Each path holds one source; or one path holds them all, unless its names are `known` as they stand."""
        tracks = [self._list(path) for path in paths]
        if split and len(tracks) == 1 and tracks[0].keys().isdisjoint(known):
            tracks = _split_sources(tracks[0]) or tracks
        tracks = [self._shorten(track) for track in tracks]
        return {key: [track.get(key) for track in tracks] for key in set().union(*tracks)}

    def _list(self, path: Path) -> Files:
        if not path.exists():
            raise ConfigError(f"{path} does not exist")
        found: list[tuple[str, Source]]
        if path.is_dir():
            found = [(recording_id(file, path), file) for file in find_audio(path)]
        else:
            found = [(path.stem, path)] if _is_audio_file(path) else list(read_scp(path, self.allow_pipes).items())
        if not found:
            raise ConfigError(f"{path} holds no recordings")
        return _unique([(_normalised(key), source) for key, source in found])

    def _shorten(self, files: Files) -> Files:
        if self.match is None:
            return files
        return _unique([(matched_id(key, self.match) or key, source) for key, source in files.items()])


def _unique(named: Sequence[tuple[str, Source]]) -> Files:
    files: Files = {}
    for key, source in named:
        if key in files:
            raise ConfigError(f"{files[key]} and {source} would both be scored as {key}; remove or rename one")
        files[key] = source
    return files


def _split_sources(files: Files) -> list[Files] | None:
    """One table for each source, if the names are `s1/x`, `s2/x`, ... or `x_s1`, `x_s2`, ... for most `x`."""
    for pattern in (_SOURCE_FOLDER, SOURCE_SUFFIX):
        found = {name: parts for name in files if (parts := re.fullmatch(pattern, name))}
        num_sources = max((int(parts["source"]) for parts in found.values()), default=0)
        tracks: list[Files] = [{} for _ in range(num_sources)]
        for name, parts in found.items():
            tracks[int(parts["source"]) - 1][parts["key"]] = files[name]
        keys = set().union(*tracks)
        # Beside s1/ and s2/ may lie mix/ and noise1/. A few names that end in _s1 among others are only names.
        covers = (pattern == _SOURCE_FOLDER and len(tracks) > 1) or len(found) == len(files)
        num_complete = sum(all(key in track for track in tracks) for key in keys)
        if keys and covers and 2 * num_complete >= len(keys):
            return tracks
    return None
