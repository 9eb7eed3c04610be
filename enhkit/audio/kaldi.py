"""Kaldi's tables: lines of an id and a value, as in `wav.scp`, `segments` and `text`."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from enhkit.audio.formats import AUDIO_SUFFIXES
from enhkit.audio.joined import Joined
from enhkit.audio.sources import Archived, Command
from enhkit.audio.text import read_text, text_lines
from enhkit.errors import ConfigError


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording, as a line of Kaldi's `segments` gives it.

    Args:
        recording: The recording's id.
        start: In seconds.
        end: In seconds, or `None` for the recording's end, which the file writes as -1.
        channels: Those to keep, counted from 0; `None` keeps all.
    """

    recording: str
    start: float
    end: float | None
    channels: tuple[int, ...] | None = None


def _rows(path: str | Path) -> Iterator[tuple[str, str, str]]:
    """Each row's id, its value, and where it stands."""
    lines: dict[str, int] = {}
    for number, line in text_lines(read_text(path)):
        key, *value = line.split(maxsplit=1)
        if key in lines:
            raise ConfigError(f"{path}, line {number}: the id {key} is already on line {lines[key]}")
        lines[key] = number
        yield key, "".join(value), f"{path}, line {number}"


def read_table(path: str | Path) -> dict[str, str]:
    """Read a Kaldi table, such as `text` or `utt2spk`. Blank lines and `#` lines are skipped.

    Args:
        path: The table.

    Returns:
        By id, the rest of its line, which may be empty, in the file's order.

    Raises:
        ConfigError: The file cannot be read, or repeats an id.
    """
    return {key: value for key, value, _ in _rows(path)}


def read_scp(
    path: str | Path, allow_pipes: bool = False, option: str = "--allow-pipes"
) -> dict[str, Path | Command | Archived | Joined]:
    """Read a `wav.scp`.

    A relative path starts at the working directory, as in Kaldi, or failing that at the table's folder.
    Several files on a line are the channels of one recording, as in ESPnet.

    Args:
        path: The table.
        allow_pipes: Whether to accept entries that are shell commands. They run when they are read.
        option: What the message that refuses a command calls this setting.

    Returns:
        Each id's audio, for `read_audio`, `audio_info` or `AudioReader`.

    Raises:
        ConfigError: A line is malformed, or is a command that is not allowed.
    """
    sources: dict[str, Path | Command | Archived | Joined] = {}
    folder = Path(path).parent
    for key, value, place in _rows(path):
        if not value:
            raise ConfigError(f"{place}: expected an id, a space and a path, but found only {key!r}")
        if value.endswith("|"):
            if not allow_pipes:
                raise ConfigError(f"{place}: this entry is a shell command. If you trust the file, use {option}")
            sources[key] = Command(value[:-1].strip())
        elif archived := re.fullmatch(r"(.+\.ark):(\d{1,18})", value):
            sources[key] = Archived(locate(archived[1], folder), int(archived[2]))
        else:
            sources[key] = _files(value, folder)
    return sources


def _files(value: str, folder: Path) -> Path | Joined:
    """A path may hold spaces, so a line is cut only after an audio file's suffix, and only if it is no file itself."""
    whole = locate(value, folder)
    names = []
    start = 0
    for word in re.finditer(r'"[^"]+"|\S+', value):
        if os.path.splitext(word[0].rstrip("\"'"))[1].lower() in AUDIO_SUFFIXES:
            names.append(value[start : word.end()].strip())
            start = word.end()
    if len(names) < 2 or start < len(value) or os.path.exists(whole):
        return whole
    return Joined(tuple(locate(name, folder) for name in names))


def locate(value: str, folder: Path) -> Path:
    """The path in a table that lies in `folder`: from the working directory, or failing that from there."""
    if len(value) > 2 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    path = Path(os.path.expanduser(value))
    if path.is_absolute() or os.path.exists(path):
        return path
    return folder / path if os.path.exists(folder / path) else path.absolute()


def read_segments(path: str | Path) -> dict[str, Segment]:
    """Read Kaldi's `segments`.

    Args:
        path: Lines of `id recording start end`, in seconds, and perhaps a channel, counted from 0.

    Returns:
        The segments by id.

    Raises:
        ConfigError: A line is malformed.
    """
    segments = {}
    for key, value, place in _rows(path):
        try:
            recording, first, last, *rest = value.split()
            start = float(first)
            end = float(last)
        except ValueError:
            raise ConfigError(
                f"{place}: expected an id, a recording, and a start and an end in seconds (as 1.5), not {key} {value}"
            ) from None
        if not 0 <= start < math.inf or not (end == -1 or start < end < math.inf):
            raise ConfigError(f"{place}: a segment starts at 0 s or later and ends after that, not {start} to {end}")
        if rest and not re.fullmatch(r"\d{1,4}", " ".join(rest)):
            raise ConfigError(f"{place}: only a channel's number, from 0, may follow the end, not {' '.join(rest)}")
        channels = (int(rest[0]),) if rest else None
        segments[key] = Segment(recording, start, None if end == -1 else end, channels)
    return segments
