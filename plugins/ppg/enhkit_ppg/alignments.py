"""Reading phone alignments: Kaldi text and archives, CTM, TextGrid and `.lab`."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from enhkit import ConfigError, InputError
from enhkit.audio import decode_text, parse_ctm, read_bytes, text_lines
from enhkit_ppg.textgrid import Segment, parse_textgrid

_NAMES = re.compile(r"([^.].*\.(ctm|textgrid|lab|ark|ali)|ali([._-].*)?\.txt)(\.gz)?|ali\.\d+\.gz", re.IGNORECASE)
_BINARY_ENTRY = re.compile(rb"(\S+) \0B")
# Kaldi writes each integer of a vector, and the vector's length before them, as its size in bytes and its value.
_BINARY_INTEGER = np.dtype([("size", "u1"), ("value", "<i4")])
_INTEGER_BYTES = 4
_HTK_UNIT_SECONDS = 1e-7


@dataclass
class Alignment:
    """One utterance's `(start, end, label)` segments: in seconds, or with `per_frame` in the labels' own frames.

    If it could not be read, `problem` says why.
    """

    name: str
    origin: str
    segments: Sequence[Segment] = ()
    per_frame: bool = False
    problem: str | None = None


def find_alignments(source: Path) -> list[Path]:
    """A file, the alignment files anywhere in a folder, or what a pattern such as `exp/ali.*.txt` matches."""
    if source.is_dir():
        files = [path for path in source.rglob("*") if _NAMES.fullmatch(path.name) and path.is_file()]
    elif source.exists():
        files = [source]
    else:
        files = [Path(match) for match in glob.glob(str(source), recursive=True)]
    if not files:
        expected = " (ali.*.txt, *.ark, *.ctm, *.TextGrid or *.lab)" if source.is_dir() else ""
        raise ConfigError(f"there are no alignments at {source}{expected}")
    return sorted(files)


def read_alignments(path: Path, tier: str | None = None) -> Iterator[Alignment]:
    """The utterances of one file. Its suffix tells the format, and any other suffix means a Kaldi table.

    A damaged table raises an `EnhkitError`, after the utterances before the damage.
    """
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    suffix = plain.suffix.lower()
    if suffix in (".textgrid", ".lab"):
        try:
            content = read_bytes(path)
            if content.startswith(b"ooBinaryFile"):
                raise ValueError('it is in Praat\'s binary form; use "Save as text file" there')
            text = decode_text(content, path, utf16=True)
            segments = _lab(text) if suffix == ".lab" else parse_textgrid(text, tier)
            yield Alignment(plain.stem, str(path), segments)
        except ValueError as error:
            yield Alignment(plain.stem, str(path), problem=str(error))
        return
    content = read_bytes(path)
    if _BINARY_ENTRY.match(content):
        yield from _kaldi_archive(content, path)
    else:
        parse = _ctm if suffix == ".ctm" else _kaldi_text
        yield from parse(decode_text(content, path, utf16=True), path)


def _runs(runs: Iterator[tuple[str, int]]) -> list[Segment]:
    """Segments, in frames, from each run's label and its number of frames."""
    segments: list[Segment] = []
    for label, count in runs:
        start = segments[-1][1] if segments else 0
        segments.append((start, start + count, label))
    return segments


def _per_frame(labels: Sequence[str | int]) -> list[Segment]:
    """Segments, in frames, from a label for each frame."""
    return _runs((str(label), len(list(run))) for label, run in groupby(labels))


def _kaldi_text(text: str, path: Path) -> Iterator[Alignment]:
    """`id 1 1 5 5 5`, with or without brackets, or `id 1 2 ; 5 3` from `ali-to-phones --write-lengths`."""
    for number, line in text_lines(text):
        name, *labels = line.split()
        if labels[:1] == ["["] and labels[-1] == "]":
            labels = labels[1:-1]
        alignment = Alignment(name, f"{path}, line {number}", per_frame=True)
        if ";" not in labels:
            alignment.segments = _per_frame(labels)
        elif re.fullmatch(r"(\S+ \d{1,9} ; )+", " ".join([*labels, "; "])):
            alignment.segments = _runs(zip(labels[::3], map(int, labels[1::3]), strict=True))
        else:
            alignment.problem = "expected 'label frames ; label frames ...'"
        yield alignment


def _kaldi_archive(content: bytes, path: Path) -> Iterator[Alignment]:
    """A binary archive of integer vectors. kaldiio is not used, because it unpickles any entry that asks for it."""
    position = 0
    while position < len(content):
        entry = _BINARY_ENTRY.match(content, position)
        vector = _integer_vector(content, entry.end()) if entry else None
        if entry is None or vector is None:
            raise InputError(f"{path} is cut short or holds something other than integer vectors (at byte {position})")
        name = entry[1].decode(errors="replace")
        yield Alignment(name, str(path), _per_frame(vector["value"].tolist()), per_frame=True)
        position = entry.end() + _BINARY_INTEGER.itemsize + vector.nbytes


def _integer_vector(content: bytes, position: int) -> np.ndarray | None:
    """The `_BINARY_INTEGER`s of the vector whose length stands at `position`, or `None` if there is no such vector."""
    step = _BINARY_INTEGER.itemsize
    start = position + step
    count = int.from_bytes(content[position + 1 : start], "little")
    end = start + count * step
    sizes = set(content[position:end:step])
    if end > len(content) or sizes != {_INTEGER_BYTES}:
        return None
    return np.frombuffer(content, _BINARY_INTEGER, count, start)


def _ctm(text: str, path: Path) -> Iterator[Alignment]:
    """`id channel start duration label [confidence]`, in any order."""
    utterances, problems = parse_ctm(text)
    for name, segments in utterances.items():
        yield Alignment(name, str(path), segments, problem=problems.get(name))


def _lab(text: str) -> list[Segment]:
    """Festival's `end colour label` after a `#` line, or `start end label` in seconds or in HTK's whole 100 ns."""
    rows = [(number, line.split()) for number, line in text_lines(text, comments=())]
    header_rows = next((index + 1 for index, (_, words) in enumerate(rows) if words == ["#"]), 0)
    is_festival = header_rows > 0
    is_htk = all("".join(words[:2]).isdecimal() for _, words in rows)
    unit = _HTK_UNIT_SECONDS if is_htk else 1
    segments: list[Segment] = []
    for number, words in rows[header_rows:]:
        try:
            first, second = map(float, words[:2])
        except ValueError:
            form = "end colour label" if is_festival else "start end label"
            raise ValueError(f"line {number} is not '{form}': {' '.join(words)[:80]!r}") from None
        if is_festival:
            start = segments[-1][1] if segments else 0
            end = first
        else:
            start = first * unit
            end = second * unit
        label = words[2] if len(words) > 2 else ""
        segments.append((start, end, label))
    return segments
