"""LJSpeech's `metadata.csv`, as corpora ship it and as spreadsheets and editors save it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from enhkit import ConfigError
from enhkit.audio import read_text

_ID_HEADING = re.compile(r"(?i)((audio|wav|clip|utt(erance)?|file)?[ _-]?(id|name|file(name)?|path)?)")
_TEXT_HEADING = re.compile(r"(?i)(?!.*(id|length)$).*(text|transcript|sentence)")
_FIRST_CELL = re.compile(r"""\s*"?([^|\t;,"]*)"?[ ]*([|\t;,])""")


@dataclass
class Line:
    where: str
    id: str
    audio: Path
    text: str


def _key(cell: str, recordings: Mapping[str, Path]) -> str:
    """A recording is named by its stem, or by its file's name or path."""
    name = cell.replace("\\", "/").rpartition("/")[2].strip()
    stem = name.rpartition(".")[0]
    return stem if name not in recordings and stem in recordings else name


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Between bars, quotes are text: LJSpeech opens them on one line and closes them on another."""
    quote = None if delimiter == "|" else '"'
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    for row in reader:
        # A spreadsheet that took the bars for text has quoted whole lines, or padded them with its own delimiter.
        cells = [cell.strip(' \t\xa0"') for cell in row]
        if any(cell.strip(",;") for cell in cells) and not cells[0].startswith("#"):
            yield reader.line_num, cells


def read_metadata(path: Path, recordings: Mapping[str, Path]) -> tuple[list[Line], list[str]]:
    """The lines that name one of `recordings`, and what is wrong with the others.

    A line is `id|text` or `id|text|normalised text`, with bars, tabs, semicolons or commas between the cells.
    The last text counts. With a header row, that is the last column whose heading says that it is text.
    """
    text = read_text(path)
    starts = (_FIRST_CELL.match(line) for line in text.split("\n"))
    delimiter = next((start[2] for start in starts if start and _key(start[1], recordings) in recordings), None)
    if delimiter is None:
        raise ConfigError(f"{path}: no line starts with the name of a recording and a delimiter, as in 'name|Text.'")
    try:
        rows = list(_rows(text, delimiter))
    except csv.Error as error:
        raise ConfigError(f"{path}: {error}; is a quote left open?") from None
    lines: dict[str, Line] = {}
    problems: list[str] = []
    columns: list[int] = []
    # A comma or semicolon that belongs to unquoted text has a space after it, and a spreadsheet's has none.
    unquoted = re.sub(r'"[^"]*"', "", text)
    width = 2 if delimiter in ",;" and re.search(f"{delimiter}.*{delimiter} ", unquoted) else 3
    for number, cells in rows:
        where, key = f"{path}:{number}", _key(cells[0], recordings)
        headings = [index for index, cell in enumerate(cells) if index and _TEXT_HEADING.match(cell)]
        texts = [cell for index, cell in enumerate(cells) if index in (columns or range(1, 3)) and cell.strip(",;")]
        if key not in recordings:
            if _ID_HEADING.fullmatch(cells[0]) and (headings or not lines):
                columns, width = headings, len(cells) if headings else width
            elif lines or (any(cells[1:]) and not cells[0].startswith("sep=")):  # Anything else is a title.
                problems.append(f"{where}: there is no recording named {key!r}")
        elif key in lines:
            problems.append(f"{where}: {key} is also at {lines[key].where}")
        elif any(cell.strip(",;") for cell in cells[width:]):
            problems.append(
                f"{where}: too many cells; quote text that holds {delimiter!r}, or name them in a header row"
            )
        elif not texts:
            problems.append(f"{where}: {key} has no text")
        elif any(_key(re.split(r"[|\t;,]", rest)[0], recordings) in recordings for rest in texts[-1].split("\n")[1:]):
            problems.append(f"{where}: a quote in the text of {key} is left open")
        else:
            lines[key] = Line(where, key, recordings[key], texts[-1])
    if len(lines) > 2 and len({line.text for line in lines.values()}) == 1:
        problems.append(f"{path}: all lines end in the same text; name the columns in a header row")
    return list(lines.values()), problems
