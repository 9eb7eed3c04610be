"""How long each symbol of a sentence lasts, from a forced alignment."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from enhkit.audio import Interval, read_ctm
from enhkit_tts.text import BREAKS

SILENCES = ("SIL", "SP", "PAU", "<EPS>")
#: The least similarity between the aligner's phones and the lexicon's, from 0 to 1.
MIN_AGREEMENT = 0.6
#: An aligner counts whole frames, so its last phone may end this long after the recording.
_OVERRUN_SECONDS = 0.05


def _plain(phone: str) -> str:
    """Without stress, or Kaldi's mark for the place in the word."""
    return phone.upper().partition("_")[0].rstrip("012")


def read_phones(path: Path) -> dict[str, list[Interval]]:
    """Each utterance's phones in order, without silences, from a CTM file."""
    phones = {}
    for key, intervals in read_ctm(path).items():
        plain = [interval._replace(label=_plain(interval.label)) for interval in intervals]
        if spoken := [phone for phone in plain if phone.label not in SILENCES]:
            phones[key] = spoken
    return phones


def symbol_durations(symbols: Sequence[str], phones: Sequence[Interval], seconds: float) -> np.ndarray:
    """Seconds for each symbol, which add up to the recording's. Raises `ValueError` if the phones do not fit.

    Where the aligner chose another pronunciation, its time is shared out evenly. A pause goes to the nearest break.
    """
    is_break = np.isin(symbols, BREAKS)
    expected = [_plain(symbol) for symbol in symbols if symbol not in BREAKS]
    matcher = SequenceMatcher(None, expected, [phone.label for phone in phones], autojunk=False)
    if matcher.ratio() < MIN_AGREEMENT:
        raise ValueError("its phones are not those of the text")
    starts, ends = np.array([phone[:2] for phone in phones]).T
    if ends[-1] > seconds + _OVERRUN_SECONDS:
        raise ValueError(f"its phones end at {ends[-1]:.2f} s and the recording at {seconds:.2f} s")

    # Place each boundary between the text's phones among the aligner's, and read its time, pauses left out.
    anchors = {in_text: in_alignment for _, in_text, _, in_alignment, _ in matcher.get_opcodes()}
    anchors |= {0: 0, len(expected): len(phones)}
    boundaries = np.interp(np.arange(len(expected) + 1), list(anchors), list(anchors.values()))
    aligned_times = np.r_[0, np.cumsum(ends - starts)]
    times = np.interp(boundaries, np.arange(len(aligned_times)), aligned_times)
    durations = np.zeros(len(symbols))
    durations[~is_break] = np.diff(times)

    pauses = (np.r_[starts, seconds] - np.r_[0, ends]).clip(min=0)  # Before each phone, and after the last.
    break_times = np.cumsum(durations)[is_break]
    nearest_breaks = np.abs(aligned_times[:, None] - break_times).argmin(1)
    np.add.at(durations, np.flatnonzero(is_break)[nearest_breaks], pauses)
    return durations.astype(np.float32)
