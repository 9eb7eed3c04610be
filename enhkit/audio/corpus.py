"""Where a corpus keeps each signal of its recordings: the one layout that training, scoring and running share."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from enhkit.audio.formats import find_audio
from enhkit.errors import ConfigError


@dataclass(frozen=True)
class Field:
    """The usual names of one signal, in any letter case. `{}` stands for 1, 2, ..., one for each source.

    Of `folders`, the first that exists counts.
    """

    folders: tuple[str, ...]
    table: str


FIELDS = {
    "mixture": Field(("noisy", "mix"), "wav.scp"),
    "references": Field(("s{}", "clean"), "spk{}.scp"),
    "noises": Field(("noise{}", "noise"), "noise{}.scp"),
    "dereverberated": Field(("dereverb{}", "dereverb"), "dereverb{}.scp"),
}


def usual_names(field: str) -> Field:
    """Any field outside `FIELDS` is a model's input, kept in `NAME/` or `NAME.scp`."""
    return FIELDS.get(field) or Field((field,), f"{field}.scp")


def matching_names(names: Iterable[str], pattern: str) -> list[str]:
    """Those of `names` that equal `pattern` in any letter case, with 1, 2, ... for its `{}`. A gap is an error.

    Examples:
        >>> matching_names(["S2", "mix", "S1"], "s{}")
        ['S1', 'S2']
    """
    if "{}" not in pattern:
        matches = [name for name in names if name.lower() == pattern.lower()]
        return [pattern] if pattern in matches else matches[:1]
    expression = re.escape(pattern).replace(r"\{\}", r"(\d+)")
    found = {int(match[1]): name for name in names if (match := re.fullmatch(expression, name, re.IGNORECASE))}
    numbers = list(takewhile(found.__contains__, count(1)))
    if stray := found.keys() - set(numbers):
        missing = pattern.format(len(numbers) + 1)
        raise ConfigError(f"found {found[min(stray)]} but no {missing}: number them from 1, without gaps")
    return [found[number] for number in numbers]


def _find(root: Path, pattern: str, folders: bool) -> list[Path]:
    names = [path.name for path in sorted(root.iterdir()) if path.is_dir() == folders] if root.is_dir() else []
    try:
        return [root / name for name in matching_names(names, pattern)]
    except ConfigError as error:
        raise ConfigError(f"{root}: {error}") from None


def field_folders(root: Path, field: str) -> list[Path]:
    """Find a signal's folders in a corpus by their usual names, such as `clean/` or `s1/`, `s2/`.

    Args:
        root: The corpus.
        field: `mixture`, `references`, `noises`, `dereverberated`, or the name of a model's input.

    Returns:
        A folder for each source; none if the corpus lacks the signal.

    Raises:
        ConfigError: The numbers have a gap, or there are two folders of mixtures.
    """
    found = [paths for pattern in usual_names(field).folders if (paths := _find(root, pattern, folders=True))]
    if field == "mixture" and len(found) > 1:
        raise ConfigError(f"{root} holds both {found[0][0].name}/ and {found[1][0].name}/; name the mixtures' folder")
    return found[0] if found else []


def field_tables(root: Path, field: str) -> list[Path]:
    """Find a signal's tables in a Kaldi directory by their usual names, such as `wav.scp` or `spk1.scp`.

    Args:
        root: The directory.
        field: As in `field_folders`.

    Returns:
        A table for each source; none if the directory lacks the signal.
    """
    return _find(root, usual_names(field).table, folders=False)


def field_paths(root: Path, field: str) -> list[Path]:
    """Find a signal in a corpus of either layout.

    Args:
        root: The corpus.
        field: As in `field_folders`.

    Returns:
        Its `field_tables`, or if there are none, its `field_folders`.
    """
    return field_tables(root, field) or field_folders(root, field)


def recording_id(file: Path, folder: Path) -> str:
    """What pairs a file with those of other folders: its path inside `folder`, without the suffix."""
    return unicodedata.normalize("NFC", file.relative_to(folder).with_suffix("").as_posix())


def matched_id(key: str, match: str | re.Pattern[str]) -> str | None:
    """The part of an id that fits the regular expression `match`, or its first group; `None` if no part does."""
    found = re.search(match, key)
    if found is None:
        return None
    part = found[1] if found.lastindex else found[0]
    return part or None


def list_recordings(folder: Path, match: str | re.Pattern[str] | None = None) -> tuple[dict[str, Path], list[str]]:
    """List the audio files under a folder by id: the path inside the folder, without the suffix.

    Args:
        folder: It is searched recursively.
        match: A regular expression. If given, the id is the part that matches, or its first group.

    Returns:
        The files by id, and a message for each file that repeats an id or does not fit `match`.

    Raises:
        ConfigError: `folder` is no folder, or holds no audio.
    """
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder")
    files = find_audio(folder)
    if not files:
        raise ConfigError(f"there are no audio files in {folder}")
    recordings: dict[str, Path] = {}
    problems = []
    for file in files:
        key = matched_id(recording_id(file, folder), match) if match else recording_id(file, folder)
        if key is None:
            problems.append(f"{file}: its name does not hold {getattr(match, 'pattern', match)}")
        elif recordings.setdefault(key, file) != file:
            problems.append(f"{file} and {recordings[key]} have the same id, {key}")
    return recordings, problems
