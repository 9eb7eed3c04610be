"""Kaldi's tables: lines of an id and a value, as in `wav.scp`, `segments` and `text`."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from enhkit.audio.sources import Archived, Command
from enhkit.errors import ConfigError


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording, in seconds. `end` is `None` where the file says -1: to the recording's end."""

    recording: str
    start: float
    end: float | None


def _rows(path: str | Path) -> Iterator[tuple[str, str, str]]:
    """Each row's id, its value, and where it stands."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text (it holds zero bytes); save it as UTF-8")
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        key, *value = line.strip().split(maxsplit=1) or ["#"]
        if key.startswith("#"):
            continue
        if key in lines:
            raise ConfigError(f"{path}, line {number}: the id {key} is already on line {lines[key]}")
        lines[key] = number
        yield key, "".join(value), f"{path}, line {number}"


def read_table(path: str | Path) -> dict[str, str]:
    """Each id's rest of the line, which may be empty, in the file's order. Blank lines and `#` lines are skipped."""
    return {key: value for key, value, _ in _rows(path)}


def read_scp(
    path: str | Path, allow_pipes: bool = False, option: str = "--allow-pipes"
) -> dict[str, Path | Command | Archived]:
    """Each id's audio, for `read_audio`, `audio_info` or `AudioReader`.

    A relative path starts at the working directory, as in Kaldi, or failing that at the table's folder.
    A command is refused unless `allow_pipes`; the message calls that setting `option`.
    """
    sources: dict[str, Path | Command | Archived] = {}
    folder = Path(path).parent
    for key, value, place in _rows(path):
        if not value:
            raise ConfigError(f"{place}: expected an id, a space and a path, but found only {key!r}")
        if value.endswith("|"):
            if not allow_pipes:
                raise ConfigError(f"{place}: this entry is a shell command. If you trust the file, use {option}")
            sources[key] = Command(value[:-1].strip())
        elif archived := re.fullmatch(r"(.+\.ark):(\d{1,18})", value):
            sources[key] = Archived(_locate(archived[1], folder), int(archived[2]))
        else:
            sources[key] = _locate(value, folder)
    return sources


def _locate(value: str, folder: Path) -> Path:
    if len(value) > 2 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    path = Path(os.path.expanduser(value))
    if path.is_absolute() or os.path.exists(path):
        return path
    return folder / path if os.path.exists(folder / path) else path.absolute()


def read_segments(path: str | Path) -> dict[str, Segment]:
    """Lines of `id recording start end`."""
    segments = {}
    for key, value, place in _rows(path):
        try:
            recording, *times = value.split()
            start, end = map(float, times)
        except ValueError:
            raise ConfigError(
                f"{place}: expected an id, a recording, and a start and an end in seconds (as 1.5), not {key} {value}"
            ) from None
        if not 0 <= start < math.inf or not (end == -1 or start < end < math.inf):
            raise ConfigError(f"{place}: a segment starts at 0 s or later and ends after that, not {start} to {end}")
        segments[key] = Segment(recording, start, None if end == -1 else end)
    return segments
