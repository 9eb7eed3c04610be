"""The bytes and text of label files."""

import codecs
import gzip
import zlib
from pathlib import Path

from enhkit import InputError


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in `.gz`, as Kaldi's alignments do."""
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def decode(content: bytes, path: Path) -> str:
    """UTF-8, or the UTF-16 that Praat saves as soon as a label is not ASCII."""
    try:
        wide = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def split_rows(text: str) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank."""
    return [(number, words) for number, line in enumerate(text.splitlines(), 1) if (words := line.split())]


def read_rows(path: Path) -> list[tuple[int, list[str]]]:
    return split_rows(decode(read_bytes(path), path))
