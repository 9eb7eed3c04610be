"""Praat's TextGrid, in its long and short text forms."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

Segment = tuple[float, float, str]

# Praat reads strings and free-standing numbers and skips all else, so both forms give the same tokens.
_TOKEN = re.compile(
    r'"((?:[^"]|"")*+)"'  # A string, in which a quote is doubled.
    r"|![^\r\n]*"  # A comment.
    r"|\[[^\]\s]{0,20}\]"  # An index, as in `item [1]`.
    r'|(?<![^\s=])([-+.]?\d[^\s"!]*)'  # A number.
)
_HEADER_BYTES = 200  # Enough to hold `_OWN_START`.
_OWN_START = re.compile(rb'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = \d+\.\d{7}\n')


def _tiers(tokens: Iterator[str]) -> dict[str, list[Segment]]:
    """The interval tiers by name. Point tiers are skipped."""

    def take(count: int) -> list[str]:
        return [next(tokens) for _ in range(count)]

    tiers: dict[str, list[Segment]] = {}
    _start, _end, num_tiers = take(3)
    for _ in range(int(num_tiers)):
        kind, name, _start, _end, num_rows = take(5)
        row_size = 3 if kind == "IntervalTier" else 2  # Start, end and text; or a point's time and text.
        rows = [take(row_size) for _ in range(int(num_rows))]
        if kind == "IntervalTier":
            if name in tiers:
                name = f"{name} ({len(tiers) + 1})"
            tiers[name] = [(float(start), float(end), text.strip()) for start, end, text in rows]
    return tiers


def parse_textgrid(text: str, tier: str | None = None) -> list[Segment]:
    """The intervals of the named tier, or else of the only interval tier, or the only one with "phon" in its name."""
    matches = (match for match in _TOKEN.finditer(text) if match.lastindex)
    tokens = (match[2] or match[1].replace('""', '"') for match in matches)
    if not next(tokens, "").startswith("ooTextFile") or next(tokens, "") != "TextGrid":
        raise ValueError('it is not a TextGrid in text form; in Praat, use "Save as text file"')
    try:
        tiers = _tiers(tokens)
    except StopIteration:
        raise ValueError("the TextGrid ends before its last interval") from None
    except ValueError as error:
        raise ValueError(f"the TextGrid is damaged: {error}") from None
    if tier:
        chosen = [name for name in tiers if name == tier]
    else:
        chosen = [name for name in tiers if len(tiers) == 1 or "phon" in name.lower()]
    if len(chosen) != 1:
        raise ValueError(f"set `tier` to the interval tier that holds the phones; it has: {', '.join(tiers) or 'none'}")
    return tiers[chosen[0]]


def format_textgrid(segments: Sequence[Segment], seconds: float) -> Iterator[str]:
    """The long form, piece by piece, with one tier named `phones`."""
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {seconds:.7f}\ntiers? <exists>\n'
    yield 'size = 1\nitem []:\n    item [1]:\n        class = "IntervalTier"\n        name = "phones"\n'
    yield f"        xmin = 0\n        xmax = {seconds:.7f}\n        intervals: size = {len(segments)}\n"
    for number, (start, end, label) in enumerate(segments, 1):
        quoted = label.replace('"', '""')
        yield f"        intervals [{number}]:\n            xmin = {start:.7f}\n            xmax = {end:.7f}\n"
        yield f'            text = "{quoted}"\n'


def is_foreign(path: Path) -> bool:
    """Whether there is a file that `format_textgrid` did not write, or that Praat has saved since."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not _OWN_START.match(file.read(_HEADER_BYTES))
