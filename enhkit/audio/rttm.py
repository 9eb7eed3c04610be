"""NIST's RTTM: who spoke when, with one line for each turn."""

from collections.abc import Iterable
from pathlib import Path

from enhkit.audio.text import Interval
from enhkit.files import atomic_path


def write_rttm(path: str | Path, recording: str, turns: Iterable[Interval]) -> None:
    """Write who spoke when as an RTTM file. Spaces separate its columns, so those in names become `_`.

    Args:
        path: The file to write.
        recording: The recording's name.
        turns: Each turn's start and end in seconds, and its speaker.
    """
    lines = [
        f"SPEAKER {_one_word(recording)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {_one_word(label)} <NA> <NA>\n"
        for start, end, label in turns
    ]
    with atomic_path(path) as partial:
        partial.write_text("".join(lines), encoding="utf-8")


def _one_word(name: str) -> str:
    return "".join(letter if letter.isprintable() and not letter.isspace() else "_" for letter in name)
