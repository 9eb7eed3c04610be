"""The text files that come with audio: their bytes and lines, and CTM alignments."""

import codecs
import gzip
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from enhkit.errors import ConfigError

#: How much of a faulty line a message shows.
SHOWN_LETTERS = 80


class Interval(NamedTuple):
    """A labelled stretch of a recording.

    Attributes:
        start: In seconds.
        end: In seconds.
        label: Such as a speaker, a word or a phone.
    """

    start: float
    end: float
    label: str


def read_bytes(path: str | Path) -> bytes:
    """Read a whole file.

    Args:
        path: If its name ends in `.gz`, it is decompressed.

    Returns:
        Its content.

    Raises:
        ConfigError: It cannot be read.
    """
    try:
        content = Path(path).read_bytes()
        return gzip.decompress(content) if Path(path).suffix.lower() == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise ConfigError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def decode_text(content: bytes, path: str | Path, utf16: bool = False) -> str:
    """Decode the bytes of a text file.

    Args:
        content: UTF-8, with or without a byte-order mark.
        path: What messages call the file.
        utf16: Also accept UTF-16 with a byte-order mark, as Praat saves it.

    Returns:
        The text, with Unix line ends.

    Raises:
        ConfigError: It is in another encoding, or is not text.
    """
    wide = utf16 and content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    advice = "save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text (at byte {error.start}); {advice}") from None
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text (it holds zero bytes); {advice}")
    return re.sub(r"\r+\n|\r", "\n", text)


def read_text(path: str | Path, utf16: bool = False) -> str:
    """Read a text file, as `decode_text` of `read_bytes`.

    Args:
        path: The file, which may be compressed as `.gz`.
        utf16: Also accept UTF-16 with a byte-order mark.

    Returns:
        The text, with Unix line ends.

    Raises:
        ConfigError: It cannot be read, or is not such text.
    """
    return decode_text(read_bytes(path), path, utf16)


def text_lines(text: str, comments: tuple[str, ...] = ("#",)) -> Iterator[tuple[int, str]]:
    """Go through the lines of a text that are neither blank nor comments.

    Args:
        text: From `read_text`.
        comments: What a comment line starts with.

    Yields:
        Each line's number, from 1, and its stripped text.

    Examples:
        >>> list(text_lines("# two takes\\n a 1\\n\\nb 2"))
        [(2, 'a 1'), (4, 'b 2')]
    """
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip("\ufeff").strip()  # Joined files keep their byte-order marks.
        if line and not line.startswith(comments):
            yield number, line


def parse_ctm(text: str) -> tuple[dict[str, list[Interval]], dict[str, str]]:
    """Parse a CTM alignment, and keep going after a bad line.

    Args:
        text: Lines of `id channel start duration label [confidence]`, in any order.

    Returns:
        Each id's intervals in order of time; and, for each id that has one, what is wrong with its first bad line.

    Examples:
        >>> parse_ctm("take1 1 0.5 0.25 hello")
        ({'take1': [Interval(start=0.5, end=0.75, label='hello')]}, {})
    """
    intervals: dict[str, list[Interval]] = {}
    problems: dict[str, str] = {}
    for number, line in text_lines(text, (";;", "#")):
        key, *words = line.split()
        own = intervals.setdefault(key, [])
        try:
            start = float(words[1])
            duration = float(words[2])
            label = words[3]
        except (ValueError, IndexError):
            start = duration = math.nan
        if 0 <= start < math.inf and 0 <= duration < math.inf:
            own.append(Interval(start, start + duration, label))
        else:
            form = "'id channel start duration label', with times in seconds"
            problems.setdefault(key, f"line {number} is not {form}: {line[:SHOWN_LETTERS]!r}")
    return {key: sorted(own, key=lambda interval: interval[:2]) for key, own in intervals.items()}, problems


def read_ctm(path: str | Path) -> dict[str, list[Interval]]:
    """Read a CTM alignment.

    Args:
        path: A file of the lines that `parse_ctm` takes.

    Returns:
        Each id's intervals in order of time.

    Raises:
        ConfigError: The file cannot be read, or has a bad line.
    """
    intervals, problems = parse_ctm(read_text(path))
    for problem in problems.values():
        raise ConfigError(f"{path}: {problem}")
    return intervals
