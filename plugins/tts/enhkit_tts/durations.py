"""How long each symbol of a sentence lasts, from a forced alignment."""

import math
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np

from enhkit import ConfigError
from enhkit_tts.metadata import read_text
from enhkit_tts.text import BREAKS

SILENCES = ("SIL", "SP", "PAU", "<EPS>")
#: The least similarity between the aligner's phones and the lexicon's, from 0 to 1.
MIN_AGREEMENT = 0.6


class Phone(NamedTuple):
    start: float
    end: float
    name: str


def _plain(phone: str) -> str:
    """Without stress, or Kaldi's mark for the place in the word."""
    return phone.upper().partition("_")[0].rstrip("012")


def read_ctm(path: Path) -> dict[str, list[Phone]]:
    """Each utterance's phones in order, without silences, from lines of `id channel start duration phone`."""
    phones = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip() or line.lstrip().startswith((";;", "#")):
            continue
        try:
            key, _, first, second, name, *_ = line.split()
            start, duration = float(first), float(second)
        except ValueError:
            start = duration = math.nan
        if not (0 <= start < math.inf and 0 <= duration < math.inf):
            raise ConfigError(f"{path}:{number}: expected 'id channel start duration phone', with times in seconds")
        if _plain(name) not in SILENCES:
            phones[key].append(Phone(start, start + duration, _plain(name)))
    return {key: sorted(own) for key, own in phones.items()}


def symbol_durations(symbols: Sequence[str], phones: Sequence[Phone], seconds: float) -> np.ndarray:
    """Seconds for each symbol, which add up to the recording's. Raises `ValueError` if the phones do not fit.

    Where the aligner chose another pronunciation, its time is shared out evenly. A pause goes to the nearest break.
    """
    is_break = np.isin(symbols, BREAKS)
    wanted = [_plain(symbol) for symbol in symbols if symbol not in BREAKS]
    matcher = SequenceMatcher(None, wanted, [phone.name for phone in phones], autojunk=False)
    if matcher.ratio() < MIN_AGREEMENT:
        raise ValueError("its phones are not those of the text")
    starts, ends = np.array([phone[:2] for phone in phones]).T
    if ends[-1] > seconds + 0.05:
        raise ValueError(f"its phones end at {ends[-1]:.2f} s and the recording at {seconds:.2f} s")
    anchors = {ours: theirs for _, ours, _, theirs, _ in matcher.get_opcodes()} | {0: 0, len(wanted): len(phones)}
    places = np.interp(np.arange(len(wanted) + 1), list(anchors), list(anchors.values()))
    spoken = np.r_[0, np.cumsum(ends - starts)]
    durations = np.zeros(len(symbols))
    durations[~is_break] = np.diff(np.interp(places, np.arange(len(spoken)), spoken))
    nearest = np.abs(spoken[:, None] - np.cumsum(durations)[is_break]).argmin(1)
    np.add.at(durations, np.flatnonzero(is_break)[nearest], (np.r_[starts, seconds] - np.r_[0, ends]).clip(min=0))
    return durations.astype(np.float32)
