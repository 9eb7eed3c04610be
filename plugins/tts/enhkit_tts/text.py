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

#: The break that each punctuation mark stands for.
_PAUSES = {mark: "," for mark in ";:()[]{}—–"} | {mark: mark for mark in BREAKS}
#: These are left out without a warning.
_SILENT = "\"'“”„«»‹›‚-‐‑_*/\\|¿¡•"
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"'”)\]]* +")
_CLAUSE_END = re.compile(r"(?<=[,;:—]) ")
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
    """The `text` section of a `tacotron` model: its symbols, and how text is read into them.

    Args:
        phones: Whether the symbols are phones from the English lexicon, and not characters.
        english: Whether numbers, signs and abbreviations are spelt out in English. Turn it off for another language.
        symbols: The table of symbols, which is stored with the model. By default it holds the phones, or a to z and
            the apostrophe. For another language, list its lower-case letters.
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
        """The number of each of the reading's symbols in the table."""
        return [self.symbols.index(symbol) for symbol in reading.symbols]

    def read(self, text: str) -> Reading:
        """All of `text` as one utterance.

        Examples:
            >>> Alphabet(phones=True).read("Café, 2?").symbols
            [' ', 'K', 'AH0', 'F', 'EY', ',', 'T', 'UW', '?']
        """
        return self._read(self._normalise(text))

    def sentences(self, text: str) -> Iterator[Reading]:
        """The sentences of one paragraph; those over `MAX_CHARACTERS` are cut, at a comma if there is one."""
        for sentence in _SENTENCE_END.split(self._normalise(text)):
            piece = ""
            for clause in _CLAUSE_END.split(sentence):
                for part in textwrap.wrap(clause, MAX_CHARACTERS):
                    if piece and len(piece) + len(part) >= MAX_CHARACTERS:
                        yield self._read(piece)
                        piece = ""
                    piece = f"{piece} {part}".lstrip()
            yield self._read(piece)

    def _normalise(self, text: str) -> str:
        """Bring characters and spaces to one form, and spell out what is not a word."""
        if self.english:
            text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " and ", text)  # 1½ is "1 and ½".
        text = re.sub("[‘’ʼ`´]", "'", text)
        text = unicodedata.normalize("NFKC", text)
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")  # Such as soft hyphens.
        text = " ".join(text.split())
        text = "".join(map(self._known_form, text))
        text = re.sub(r" -+ |--+", "—", text)
        is_all_capitals = text.isupper() and text.count(" ") > 1  # Then capitals do not mark initials.
        if self.english:
            text = spell_out(text)
        return text.lower() if is_all_capitals else text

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
        """Normalised text to symbols. After each word stands one break: the strongest of those that follow it."""
        letters = string.ascii_letters if self.phones else set(self.symbols) - {*BREAKS, "'"}
        letter = f"[{re.escape(''.join(sorted(letters)))}]"
        tokens = re.findall(rf"({letter}+(?:'{letter}+)*)|(.)", text if self.phones else text.lower())
        symbols = [" "]
        unknown = set()
        for word, other in tokens:
            if word:
                symbols += [*self._word_symbols(word), " "]
            elif other in _PAUSES and len(symbols) > 1:
                symbols[-1] = max(symbols[-1], _PAUSES[other], key=BREAKS.index)
            elif other not in _PAUSES and other not in _SILENT:
                unknown.add(other)
        if symbols[-1] == " ":
            symbols[-1] = "."
        return Reading(text, symbols, unknown)

    def _word_symbols(self, word: str) -> list[str]:
        if self.phones:
            return english().pronounce(word)
        return list(word if "'" in self.symbols else word.replace("'", ""))


def name_characters(characters: set[str], most: int = 10) -> str:
    """A list for a message, with control characters escaped."""
    names = [repr(char) for char in sorted(characters)]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
