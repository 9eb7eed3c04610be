"""Turn the CMU Pronouncing Dictionary into the plugin's lexicon, in which each letter has its own phones.

Usage: python build_lexicon.py cmudict.dict cmudict.txt.xz
"""

import argparse
import lzma
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

Sound = tuple[str, tuple[str, ...]]  # A letter, and the none, one or two phones that it stands for.
MAX_PHONES_PER_LETTER = 2
UNSEEN = -16.0  # The log probability of a sound that was never counted.
TIE_MARGIN = 1e-9  # Of paths whose scores differ only by rounding, the first is kept.
#: The scores are learned from one word in this many.
LEARNING_STRIDE = 10
#: Each letter of one word in this many is also counted as silent, so that any letter can be.
SILENT_STRIDE = 50


def read_dictionary(path: Path) -> dict[str, list[str]]:
    """The first pronunciation of each word that holds only letters and apostrophes."""
    rows = (line.partition("#")[0].split() for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {row[0]: row[1:] for row in rows if row and re.fullmatch(r"[a-z']+", row[0])}


def unstressed(phones: Sequence[str]) -> tuple[str, ...]:
    return tuple(phone.rstrip("012") for phone in phones)


def align(word: str, phones: Sequence[str], scores: Mapping[Sound, float]) -> list[Sequence[str]]:
    """Share the phones out among the letters by Viterbi search; empty if there are too many phones."""
    plain = unstressed(phones)
    # For each number of phones used so far, the best score and the phones of each letter.
    paths: dict[int, tuple[float, list[Sequence[str]]]] = {0: (0.0, [])}
    for letter in word:
        earlier = paths
        paths = {}
        for start, (total, shares) in earlier.items():
            for end in range(start, min(start + MAX_PHONES_PER_LETTER, len(phones)) + 1):
                score = total + scores.get((letter, plain[start:end]), UNSEEN)
                if end not in paths or score > paths[end][0] + TIE_MARGIN:
                    paths[end] = score, [*shares, phones[start:end]]
    return paths[len(phones)][1] if len(phones) in paths else []


def learn_scores(entries: Sequence[tuple[str, list[str]]], passes: int = 4) -> dict[Sound, float]:
    """Log probabilities of each letter's sounds, starting from the words with as many phones as letters."""
    aligned: list[tuple[str, Sequence[Sequence[str]]]] = [
        (word, [[phone] for phone in phones]) for word, phones in entries if len(word) == len(phones)
    ]
    for _ in range(passes):
        counts = Counter(
            (letter, unstressed(share)) for word, shares in aligned for letter, share in zip(word, shares, strict=False)
        )
        counts.update((letter, ()) for word, _ in entries[::SILENT_STRIDE] for letter in word)
        totals = Counter(letter for letter, _ in counts.elements())
        scores = {sound: math.log(count / totals[sound[0]]) for sound, count in counts.items()}
        aligned = [(word, align(word, phones, scores)) for word, phones in entries]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dictionary", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    entries = sorted(read_dictionary(arguments.dictionary).items())
    scores = learn_scores(entries[::LEARNING_STRIDE])
    lines = []
    for word, phones in entries:
        shares = align(word, phones, scores) or [phones]  # A word that cannot be aligned keeps its phones together.
        sounds = "|".join(" ".join(share) for share in shares)
        lines.append(f"{word}\t{sounds}")
    arguments.output.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9 | lzma.PRESET_EXTREME))


if __name__ == "__main__":
    main()
