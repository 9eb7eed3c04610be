"""Training data for Tacotron: a folder with `metadata.csv` and a recording for each of its lines."""

import warnings
from pathlib import Path

import numpy as np

from enhkit import ConfigError, Dataset, Model
from enhkit.audio import find_audio
from enhkit.data import AudioPool
from enhkit_tts.durations import read_phones, symbol_durations
from enhkit_tts.metadata import Line, read_metadata
from enhkit_tts.spectra import PEAK
from enhkit_tts.tacotron import Tacotron
from enhkit_tts.text import name_characters

#: The seconds of silence that are left before and after a sentence.
LEAD_SECONDS = 0.1
TAIL_SECONDS = 0.15
#: Silence is found in frames of 20 ms.
_TRIM_FRAME_RATE = 50


class LjSpeech(Dataset):
    """The dataset `ljspeech`: sentences and their recordings, for a `tacotron` model.

    Args:
        model: The model in training, whose symbols the text is read into.
        path: A folder with `metadata.csv` and the recordings, which may be under `wavs/`.
        alignments: A CTM file of phones. It gives the symbols their `durations`, and says where speech starts and ends.
        trim_db: Without alignments, ends this far below the recording's loudest part are trimmed; `None` keeps them.
        training: Whether this is the training set. The trainer sets it.

    Raises:
        ConfigError: With a list of all the lines that cannot be trained on.
    """

    def __init__(
        self,
        model: Model,
        path: Path,
        alignments: Path | None = None,
        trim_db: float | None = 40.0,
        training: bool = True,
    ) -> None:
        if not isinstance(model, Tacotron):
            raise ValueError("the ljspeech dataset is for the tacotron model, whose symbols it uses")
        if alignments and not model.alphabet.phones:
            raise ValueError("alignments time phones: set model.text.phones to true")
        if trim_db is not None and trim_db <= 0:
            raise ValueError("trim_db must be above 0")
        self.rate = model.rate
        self.trim_db = trim_db
        self.fields = frozenset({"symbols", "speech"})
        if alignments:
            self.fields |= {"durations"}
        lines, problems = _read_folder(path)
        phones = read_phones(alignments) if alignments else {}
        if alignments and (unaligned := [line.id for line in lines if line.id not in phones]):
            if len(unaligned) > len(lines) / 2:
                problems.append(f"{alignments} lacks {len(unaligned)} of the {len(lines)} ids, such as {unaligned[0]}")
            elif training:
                warnings.warn(f"left out, because {alignments} lacks them: {', '.join(unaligned)}", stacklevel=1)
            lines = [line for line in lines if line.id in phones]
        try:
            self.pool = AudioPool([[line.audio for line in lines]], model.rate)
        except ConfigError as error:
            raise _refusal(path, [*problems, str(error)] if lines else problems) from None
        by_audio = {line.audio: line for line in lines}
        lines = [by_audio[audio] for audio in self.pool.files]
        self.ids = [line.id for line in lines]
        self.sizes = (self.pool.sizes / model.rate).tolist()
        self.symbols = []
        self.durations = []
        for line, seconds in zip(lines, self.sizes, strict=True):
            reading = model.alphabet.read(line.text)
            self.symbols.append(np.array(model.alphabet.indices(reading)))
            if reading.unknown:
                problems.append(f"{line.where}: model.text.symbols lacks {name_characters(reading.unknown)}")
            elif not reading.has_words:
                problems.append(f"{line.where}: the text has no words")
            elif alignments:
                try:
                    self.durations.append(symbol_durations(reading.symbols, phones[line.id], seconds))
                except ValueError as error:
                    problems.append(f"{alignments}: {line.id}: {error}")
        if problems:
            raise _refusal(path, problems)

    def __len__(self) -> int:
        return len(self.ids)

    def item_id(self, index: int) -> str:
        return self.ids[index]

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        speech = PEAK * self.pool.read(index)
        rate = self.rate
        item = {"symbols": self.symbols[index]}
        before = after = 0.0
        if self.durations:
            durations = self.durations[index].copy()
            before, after = durations[[0, -1]]  # The breaks at both ends hold the silence.
            durations[0] = min(before, LEAD_SECONDS)
            durations[-1] = min(after, TAIL_SECONDS)
            item["durations"] = durations
        elif self.trim_db is not None:
            before, after = _silent_ends(speech, rate, self.trim_db)
        cut_before = round(max(before - LEAD_SECONDS, 0) * rate)
        cut_after = round(max(after - TAIL_SECONDS, 0) * rate)
        return item | {"speech": speech[cut_before : len(speech) - cut_after]}


def _refusal(folder: Path, problems: list[str]) -> ConfigError:
    return ConfigError("\n  ".join([f"{folder} cannot be trained on:", *problems]))


def _read_folder(folder: Path) -> tuple[list[Line], list[str]]:
    """The usable lines of `metadata.csv`, and a message for each problem."""
    found = find_audio(folder / "wavs" if (folder / "wavs").is_dir() else folder)
    recordings = {path.stem: path for path in found}
    lines, problems = read_metadata(folder / "metadata.csv", recordings)
    duplicates = [f"{path} and {recordings[path.stem]} share a name" for path in found if recordings[path.stem] != path]
    return lines, problems + duplicates


def _silent_ends(speech: np.ndarray, rate: int, trim_db: float) -> tuple[float, float]:
    """The seconds before the first and after the last 20 ms that come within `trim_db` of the loudest."""
    size = rate // _TRIM_FRAME_RATE
    energies = np.add.reduceat(np.square(speech), np.arange(0, len(speech), size))
    loud = np.flatnonzero(energies >= energies.max() * 10 ** (-trim_db / 10))
    start = loud[0] * size
    end = (loud[-1] + 1) * size
    return start / rate, (len(speech) - end) / rate
