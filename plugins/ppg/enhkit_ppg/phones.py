"""The classes of a model, and which class a corpus's label means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from enhkit.audio import read_text, text_lines

_ARPABET = "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH"
ARPABET = ("SIL", *_ARPABET.split())
#: The label of a frame that counts for neither loss nor accuracy.
UNLABELLED = -1
MAX_CLASSES = 32767  # Labels are kept as 16-bit integers.

_SILENCES = ("sil", "pau", "sp", "<sil>", "h#", "")
_UNKNOWNS = ("spn", "nsn", "<unk>")
_KALDI_NON_PHONE = re.compile(r"<eps>|#\d+")  # The empty symbol and the disambiguation symbols.


@dataclass
class PhoneTable:
    """The `classes` of a `ppg` model, given as a file. The model stores the names, and no longer needs the file.

    Args:
        file: One name a line, or Kaldi's `phones.txt`.
        names: The names in column order, which are read from `file` if there is one.
    """

    file: Path | None = None
    names: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.file is not None:
            self.names = _read_names(self.file)
            self.file = None


def _read_names(path: Path) -> list[str]:
    rows = [(number, line.split()) for number, line in text_lines(read_text(path, utf16=True), comments=())]
    if all(len(words) == 1 for _, words in rows):
        return [words[0] for _, words in rows]
    for line, words in rows:
        if len(words) != 2 or not words[1].isdecimal():
            raise ValueError(f"{path}, line {line}: expected a name on every line, or a name and its id on every line")
    table = sorted((int(number), name) for _, (name, number) in rows if not _KALDI_NON_PHONE.fullmatch(name))
    if any(number != table[0][0] + index for index, (number, _) in enumerate(table)):
        raise ValueError(f"{path}: the ids must count up without gaps or repeats")
    return [name for _, name in table]


def class_names(classes: int | Sequence[str] | PhoneTable) -> list[str]:
    """The names in column order. Classes that are only counted are `class0`, `class1` and so on."""
    classes = classes.names if isinstance(classes, PhoneTable) else classes
    count = classes if isinstance(classes, int) else len(classes)
    if not 2 <= count <= MAX_CLASSES:
        raise ValueError(f"there must be from 2 to {MAX_CLASSES} classes")
    names = [f"class{index}" for index in range(classes)] if isinstance(classes, int) else list(classes)
    if wrong := [name for name, uses in Counter(names).items() if uses > 1 or name.split() != [name]]:
        raise ValueError(f"class names must differ and hold no spaces: {', '.join(map(repr, wrong))}")
    return names


class PhoneSet:
    """Finds a label's class: by its name, or failing that without case, stress digit or Kaldi's word position.

    A whole number that is no name is an id, counted from `first_label`.
    """

    def __init__(self, names: Sequence[str], first_label: int = 1, rename: Mapping[str, str | None] = {}) -> None:
        self.names = list(names)
        self.first_label = first_label
        self._exact = {unicodedata.normalize("NFC", name): index for index, name in enumerate(names)}
        counts = Counter(name.lower() for name in self._exact)
        self._caseless = {name.lower(): index for name, index in self._exact.items() if counts[name.lower()] == 1}
        self.silence = next((self._caseless[name] for name in _SILENCES if name in self._caseless), UNLABELLED)
        self._caseless = dict.fromkeys(_SILENCES, self.silence) | dict.fromkeys(_UNKNOWNS, UNLABELLED) | self._caseless
        if unknown := {name for name in rename.values() if name is not None} - set(names):
            raise ValueError(f"rename leads to {', '.join(sorted(unknown))}, which the model's classes lack")
        self._renamed = {str(old): UNLABELLED if new is None else names.index(new) for old, new in rename.items()}

    def find(self, label: str, ids_first: bool = False) -> int | None:
        """The class, `UNLABELLED`, or `None` for a label that means nothing to this model.

        With `ids_first`, a whole number is an id even if a class has that name.
        """
        if label in self._renamed:
            return self._renamed[label]
        label = unicodedata.normalize("NFC", label)
        if re.fullmatch(r"\d{1,10}", label) and (ids_first or label not in self._exact):
            index = int(label) - self.first_label
            return index if 0 <= index < len(self.names) else None
        without_position = re.sub(r"_[BEIS]$", "", label)
        without_stress = re.sub(r"(?<=[A-Za-z])[012]$", "", without_position)
        for form in (label, without_position, without_stress):
            if form in self._exact:
                return self._exact[form]
            if form.lower() in self._caseless:
                return self._caseless[form.lower()]
        return None
