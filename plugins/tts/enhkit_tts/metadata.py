"""LJSpeech's `metadata.csv`, as corpora ship it and as spreadsheets and editors save it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from enhkit import ConfigError
from enhkit.audio import read_text

# The headings of the column of recordings and of a column of text, in a header row.
_ID_HEADING = re.compile(r"(?i)((audio|wav|clip|utt(erance)?|file)?[ _-]?(id|name|file(name)?|path)?)")
_TEXT_HEADING = re.compile(r"(?i)(?!.*(id|length)$).*(text|transcript|sentence)")
# A line's first cell, and the delimiter after it.
_FIRST_CELL = re.compile(r"""\s*"?([^|\t;,"]*)"?[ ]*([|\t;,])""")
# Without a header row, these columns hold the text and the normalised text.
_TEXT_COLUMNS = (1, 2)


@dataclass
class Line:
    """One usable line. `where` is its file and line number, for messages."""

    where: str
    id: str
    audio: Path
    text: str


def _key(cell: str, recordings: Mapping[str, Path]) -> str:
    """The id in a cell that names a recording by its stem, or by its file's name or path."""
    name = cell.replace("\\", "/").rpartition("/")[2].strip()
    stem = name.rpartition(".")[0]
    return stem if name not in recordings and stem in recordings else name


def _has_content(cell: str) -> bool:
    """A spreadsheet may have padded a row with its own delimiters."""
    return bool(cell.strip(",;"))


def _find_delimiter(text: str, recordings: Mapping[str, Path]) -> str | None:
    """The delimiter of the first line that starts with a recording's name."""
    for line in text.split("\n"):
        start = _FIRST_CELL.match(line)
        if start and _key(start[1], recordings) in recordings:
            return start[2]
    return None


def _max_cells(text: str, delimiter: str) -> int:
    """How many cells a row may have if there is no header row: three, or two if a third would be a piece of the text.

    A comma or semicolon that belongs to unquoted text has a space after it, and a spreadsheet's has none.
    """
    unquoted = re.sub(r'"[^"]*"', "", text)
    splits_text = delimiter in ",;" and re.search(f"{delimiter}.*{delimiter} ", unquoted)
    return 2 if splits_text else 3


def _holds_later_rows(cell: str, recordings: Mapping[str, Path]) -> bool:
    """Whether a further line of the cell starts with a recording's name, as happens when a quote is left open."""
    first_cells = (re.split(r"[|\t;,]", line)[0] for line in cell.split("\n")[1:])
    return any(_key(first, recordings) in recordings for first in first_cells)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each row that is neither empty nor a comment.

    With bars as the delimiter, quotes are part of the text: LJSpeech opens them on one line and closes them on another.
    """
    quote = None if delimiter == "|" else '"'
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    for row in reader:
        # A spreadsheet that took the bars for text has quoted whole lines, or padded them with its own delimiter.
        cells = [cell.strip(' \t\xa0"') for cell in row]
        if any(map(_has_content, cells)) and not cells[0].startswith("#"):
            yield reader.line_num, cells


def read_metadata(path: Path, recordings: Mapping[str, Path]) -> tuple[list[Line], list[str]]:
    """The lines that name one of `recordings`, and what is wrong with the others.

    A line is `id|text` or `id|text|normalised text`, with bars, tabs, semicolons or commas between the cells.
    The last text counts. With a header row, that is the last column whose heading says that it is text.
    """
    text = read_text(path)
    delimiter = _find_delimiter(text, recordings)
    if delimiter is None:
        raise ConfigError(f"{path}: no line starts with the name of a recording and a delimiter, as in 'name|Text.'")
    try:
        rows = list(_rows(text, delimiter))
    except csv.Error as error:
        raise ConfigError(f"{path}: {error}; is a quote left open?") from None
    lines: dict[str, Line] = {}
    problems: list[str] = []
    text_columns: Sequence[int] = _TEXT_COLUMNS
    max_cells = _max_cells(text, delimiter)
    for number, cells in rows:
        where = f"{path}:{number}"
        key = _key(cells[0], recordings)
        texts = [cell for index, cell in enumerate(cells) if index in text_columns and _has_content(cell)]
        if key not in recordings:
            headings = [index for index, cell in enumerate(cells) if index and _TEXT_HEADING.match(cell)]
            is_header = _ID_HEADING.fullmatch(cells[0]) and (headings or not lines)
            is_title = not lines and (not any(cells[1:]) or cells[0].startswith("sep="))  # Excel writes sep=.
            if is_header:
                text_columns = headings or _TEXT_COLUMNS
                max_cells = len(cells) if headings else max_cells
            elif not is_title:
                problems.append(f"{where}: there is no recording named {key!r}")
        elif key in lines:
            problems.append(f"{where}: {key} is also at {lines[key].where}")
        elif any(map(_has_content, cells[max_cells:])):
            problems.append(
                f"{where}: too many cells; quote text that holds {delimiter!r}, or name them in a header row"
            )
        elif not texts:
            problems.append(f"{where}: {key} has no text")
        elif _holds_later_rows(texts[-1], recordings):
            problems.append(f"{where}: a quote in the text of {key} is left open")
        else:
            lines[key] = Line(where, key, recordings[key], texts[-1])
    if len(lines) > 2 and len({line.text for line in lines.values()}) == 1:
        problems.append(f"{path}: all lines end in the same text; name the columns in a header row")
    return list(lines.values()), problems
