"""Text to the symbols that a model reads."""

import re
import string
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from enhkit_tts.lexicon import PHONES, english
from enhkit_tts.spelling import spell_out

#: What stands between words, from the weakest to the strongest. One stands at each end of a sentence too.
BREAKS = (" ", ",", ".", "!", "?")
#: A longer sentence is spoken in pieces, which bounds the memory and keeps attention near what it was trained on.
MAX_CHARACTERS = 200

_PAUSES = {mark: "," for mark in ";:()[]{}—–"} | {mark: mark for mark in BREAKS}
_SILENT = "\"'“”„«»‹›‚-‐‑_*/\\|¿¡•"
_PLAIN_LETTERS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i"}
)


@dataclass
class Reading:
    """`symbols` spell `text`; `unknown` holds the characters that had to be left out."""

    text: str
    symbols: list[str]
    unknown: set[str]

    @property
    def has_words(self) -> bool:
        return any(symbol not in BREAKS for symbol in self.symbols)


@dataclass
class Alphabet:
    """A model's `text` section. The table of `symbols` is filled in when left out, and is stored with the model.

    For another language, list its lower-case letters in `symbols` and turn `english` off, which leaves numbers unread.
    """

    phones: bool = False
    english: bool = True
    symbols: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.phones and not self.english:
            raise ValueError("phones come from an English lexicon: use characters for other languages")
        letters = self.symbols or (PHONES if self.phones else string.ascii_lowercase + "'")
        self.symbols = list(dict.fromkeys([*BREAKS, *letters]))
        if self.phones and not set(PHONES) <= set(self.symbols):
            raise ValueError("symbols must hold every phone of the lexicon; leave it out to get them")
        if not self.phones and any(len(symbol) != 1 or symbol != symbol.lower() for symbol in self.symbols):
            raise ValueError("symbols must be single lower-case characters")

    def indices(self, reading: Reading) -> list[int]:
        return [self.symbols.index(symbol) for symbol in reading.symbols]

    def read(self, text: str) -> Reading:
        """All of `text` as one utterance.

        >>> Alphabet(phones=True).read("Café, 2?").symbols
        [' ', 'K', 'AH0', 'F', 'EY', ',', 'T', 'UW', '?']
        """
        return self._read(self._normalise(text))

    def sentences(self, text: str) -> Iterator[Reading]:
        """The sentences of one paragraph; those over `MAX_CHARACTERS` are cut, at a comma if there is one."""
        for sentence in re.split(r"(?<=[.!?])[\"'”)\]]* +", self._normalise(text)):
            piece = ""
            for clause in re.split(r"(?<=[,;:—]) ", sentence):
                for part in textwrap.wrap(clause, MAX_CHARACTERS):
                    if piece and len(piece) + len(part) >= MAX_CHARACTERS:
                        yield self._read(piece)
                        piece = ""
                    piece = f"{piece} {part}".lstrip()
            yield self._read(piece)

    def _normalise(self, text: str) -> str:
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " and ", text) if self.english else text
        text = unicodedata.normalize("NFKC", re.sub("[‘’ʼ`´]", "'", text))
        text = " ".join("".join(char for char in text if unicodedata.category(char) != "Cf").split())
        text = re.sub(r" -+ |--+", "—", "".join(map(self._known_form, text)))
        is_shouted = text.isupper() and text.count(" ") > 1  # Its capitals do not mark initials.
        text = spell_out(text) if self.english else text
        return text.lower() if is_shouted else text

    def _known_form(self, char: str) -> str:
        """A letter loses its accent unless the table has it."""
        if char.isascii() or char.lower() in self.symbols:
            return char
        if char.isdecimal():
            return str(int(char))
        plain = unicodedata.normalize("NFD", char.lower())[0].translate(_PLAIN_LETTERS)
        if not (plain.isascii() and plain.isalpha()):
            return char
        return plain.capitalize() if char.isupper() else plain

    def _read(self, text: str) -> Reading:
        letters = string.ascii_letters if self.phones else set(self.symbols) - {*BREAKS, "'"}
        letter = f"[{re.escape(''.join(sorted(letters)))}]"
        apostrophe = "'" if self.phones or "'" in self.symbols else ""
        symbols, unknown = [" "], set()
        for word, other in re.findall(rf"({letter}+(?:'{letter}+)*)|(.)", text if self.phones else text.lower()):
            if word:
                symbols += [*(english().pronounce(word) if self.phones else word.replace("'", apostrophe)), " "]
            elif other in _PAUSES and len(symbols) > 1:
                symbols[-1] = max(symbols[-1], _PAUSES[other], key=BREAKS.index)
            elif other not in _PAUSES and other not in _SILENT:
                unknown.add(other)
        if symbols[-1] == " ":
            symbols[-1] = "."
        return Reading(text, symbols, unknown)


def name_characters(characters: set[str], most: int = 10) -> str:
    """A list for a message, with control characters escaped."""
    names = [repr(char) for char in sorted(characters)]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
