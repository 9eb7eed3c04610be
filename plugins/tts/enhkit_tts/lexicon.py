"""English words to phones: the CMU Pronouncing Dictionary, and analogy with it for words that it lacks."""

import lzma
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

CONSONANTS = tuple("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split())  # noqa: SIM905
VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
#: Vowels that are often unstressed are phones of their own then. The others are too rare to learn from little speech.
WEAK_VOWELS = ("AH0", "ER0", "IH0", "IY0", "OW0", "UW0")
PHONES = CONSONANTS + VOWELS + WEAK_VOWELS

#: How many letters before and after a letter must match, in the order of trying.
_CONTEXTS = ((4, 4), (3, 4), (3, 3), (2, 3), (2, 2), (1, 2), (1, 1), (0, 1), (0, 0))
#: After a sibilant, 's is a syllable; after another voiceless consonant it is S, and otherwise Z.
_SIBILANTS = ("S", "Z", "SH", "ZH", "CH", "JH")
_VOICELESS = ("P", "T", "K", "F", "TH")
#: An unknown word of up to this many capitals is spelt out.
_MAX_INITIALS = 4


class Lexicon:
    """`entries` give each letter's phones between bars, as in `"box": "B|AA1|K S"`; a silent letter has none."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self.entries = entries

    def pronounce(self, word: str) -> list[str]:
        """The phones of a word of letters a to z and apostrophes. Short unknown words in capitals are spelt out.

        Examples:
            >>> english().pronounce("enhancer's")
            ['EH', 'N', 'HH', 'AE', 'N', 'S', 'ER0', 'Z']
        """
        sounds = self._sounds(word).replace("|", " ").split()
        return [sound if sound in WEAK_VOWELS else sound.rstrip("012") for sound in sounds]

    def _sounds(self, word: str) -> str:
        lower = word.lower()
        if lower in self.entries:
            return self.entries[lower]
        if lower.endswith("'s") and len(word) > 2:
            stem = self._sounds(word[:-2])
            last = stem.replace("|", " ").split()[-1]
            if last in _SIBILANTS:
                return f"{stem} IH0 Z"
            return f"{stem} S" if last in _VOICELESS else f"{stem} Z"
        is_initials = (word.isupper() and len(word) <= _MAX_INITIALS) or not re.search("[aeiouy]", lower)
        if not is_initials and (guess := self._by_analogy(lower).strip()):
            return guess
        letters = lower.replace("'", "")
        # The dictionary's "a" is the article, not the letter.
        return " ".join("EY1" if letter == "a" else self.entries[letter] for letter in letters)

    def _by_analogy(self, word: str) -> str:
        """Each letter sounds as it mostly does in the known words that share the most letters around it."""
        spellings, sounds = self._examples
        padded = f"#{word}#"
        chosen = []
        for index in range(1, len(padded) - 1):
            for before, after in _CONTEXTS:
                start = max(index - before, 0)
                matches = re.finditer(re.escape(padded[start : index + after + 1]), spellings)
                if votes := Counter(sounds[match.start() + index - start] for match in matches):
                    chosen.append(votes.most_common(1)[0][0])
                    break
        return " ".join(chosen)

    @cached_property
    def _examples(self) -> tuple[str, list[str]]:
        """All words in one string, with the sound of each of its characters."""
        aligned = {word: sounds for word, sounds in self.entries.items() if sounds.count("|") == len(word) - 1}
        spellings = "#" + "#".join(aligned) + "#"
        sounds = "|" + "||".join(aligned.values()) + "|"  # Each # gets an empty sound.
        return spellings, sounds.split("|")


@cache
def english() -> Lexicon:
    """The lexicon that ships with the plugin."""
    path = Path(__file__).parent / "bundled/lexicon/cmudict.txt.xz"
    text = lzma.decompress(path.read_bytes()).decode()
    return Lexicon(dict(line.split("\t") for line in text.splitlines()))
