"""Speaking a text of any length."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit import Batch, ConfigError, InputError, Model
from enhkit.audio import AudioWarning
from enhkit.data import effects
from enhkit_tts.tacotron import Tacotron
from enhkit_tts.text import Reading, name_characters

#: Seconds of silence after a piece of a long sentence, a sentence, and a paragraph.
CLAUSE_PAUSE, SENTENCE_PAUSE, PARAGRAPH_PAUSE = 0.15, 0.35, 0.8


class SpeechWarning(AudioWarning):
    """Speech was made, but not of the whole text, or with no proper end."""


class Synthesizer:
    """A Tacotron, named as for `enhkit.load`. The same text always gives the same audio.

    >>> voice = Synthesizer()  # doctest: +SKIP
    >>> soundfile.write("hello.wav", voice.speak("Hello, world."), voice.rate)  # doctest: +SKIP
    """

    def __init__(self, model: str | Path | Model = "tts", overrides: Iterable[str] = (), device: str = "cpu") -> None:
        module = enhkit.load(model, overrides, device=device).module
        if not isinstance(module, Tacotron):
            raise ConfigError(f"{model if isinstance(model, str | Path) else 'this model'} does not speak text")
        self.module, self.rate = module, module.rate

    def speak(self, text: str) -> np.ndarray:
        """Float32 `(samples,)` at `rate`. An empty line ends a paragraph."""
        return np.concatenate(list(self.blocks(text)))

    def blocks(self, text: str) -> Iterator[np.ndarray]:
        """The same as `speak`, a sentence or a pause at a time."""
        pause = 0.0
        for paragraph in self._read(text):
            for reading in paragraph:
                if pause:
                    yield np.zeros(round(pause * self.rate), np.float32)
                yield self._say(reading)
                pause = CLAUSE_PAUSE if reading.symbols[-1] == "," else SENTENCE_PAUSE
            pause = pause and PARAGRAPH_PAUSE

    def _read(self, text: str) -> list[list[Reading]]:
        if not isinstance(text, str):
            raise InputError(f"the text must be a string, not {type(text).__name__}")
        if not text.strip():
            raise InputError("the text is empty")
        parts = re.split(r"\n\s*\n", "\n".join(text.splitlines()))
        paragraphs = [list(self.module.alphabet.sentences(part)) for part in parts]
        unknown = name_characters(
            {char for paragraph in paragraphs for reading in paragraph for char in reading.unknown}
        )
        paragraphs = [[reading for reading in paragraph if reading.has_words] for paragraph in paragraphs]
        if not any(paragraphs):
            raise InputError("the text has no words to speak" + f": this voice cannot read {unknown}" * bool(unknown))
        if unknown:
            warnings.warn(f"left out, because this voice cannot read them: {unknown}", SpeechWarning, stacklevel=3)
        return paragraphs

    @torch.no_grad()
    def _say(self, reading: Reading) -> np.ndarray:
        symbols = torch.tensor([self.module.alphabet.indices(reading)], device=self.module.embedding.weight.device)
        spoken = self.module.predict(Batch({"symbols": symbols}))
        if not spoken["stopped"]:
            message = f"the model did not stop by itself, and was cut off at max_seconds_per_symbol: {reading.text!r}"
            warnings.warn(message, SpeechWarning, stacklevel=3)
        return finished(spoken["speech"][0])


def finished(speech: torch.Tensor) -> np.ndarray:
    """A piece of speech that can be joined to others without a click, and written without clipping."""
    samples = speech.cpu().numpy()
    return effects.fade(samples / np.abs(samples / 0.99).max(initial=1))
