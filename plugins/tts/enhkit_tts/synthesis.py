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
CLAUSE_PAUSE = 0.15
SENTENCE_PAUSE = 0.35
PARAGRAPH_PAUSE = 0.8
#: Louder speech is scaled down to this peak.
MAX_PEAK = 0.99


class SpeechWarning(AudioWarning):
    """Speech was made, but characters had to be left out, or the model did not stop by itself."""


class Synthesizer:
    """Speaks text with a Tacotron. The same text always gives the same audio.

    Args:
        model: A `tacotron` model: a bundled name, a folder or a loaded model.
        overrides: Changes to its config, such as `["speed=1.2"]`.
        device: Where to run it, such as `"cpu"` or `"cuda"`.

    Attributes:
        rate: The sample rate of the speech, in Hz.

    Raises:
        ConfigError: If the model is of another kind.

    Examples:
        >>> voice = Synthesizer()
        >>> samples = voice.speak("Hello.")
        >>> voice.rate, samples.ndim, samples.dtype.name
        (16000, 1, 'float32')
    """

    def __init__(self, model: str | Path | Model = "tts", overrides: Iterable[str] = (), device: str = "cpu") -> None:
        module = enhkit.load(model, overrides, device=device).module
        if not isinstance(module, Tacotron):
            raise ConfigError(f"{model if isinstance(model, str | Path) else 'this model'} does not speak text")
        self.module = module
        self.rate = module.rate

    def speak(self, text: str) -> np.ndarray:
        """Speak a text of any length. Characters that the voice cannot read are left out, with a `SpeechWarning`.

        Args:
            text: What to say. An empty line ends a paragraph.

        Returns:
            Float32 `(samples,)` at `rate`.

        Raises:
            InputError: If the text has no words that the voice can read.
        """
        return np.concatenate(list(self.blocks(text)))

    def blocks(self, text: str) -> Iterator[np.ndarray]:
        """Do what `speak` does, a piece at a time.

        Args:
            text: What to say.

        Yields:
            Each sentence, and each pause between two, as float32 `(samples,)`.
        """
        pause = 0.0
        for paragraph in self._read(text):
            for reading in paragraph:
                if pause:
                    yield np.zeros(round(pause * self.rate), np.float32)
                yield self._say(reading)
                pause = CLAUSE_PAUSE if reading.symbols[-1] == "," else SENTENCE_PAUSE
            if pause:  # No pause comes before the first sentence.
                pause = PARAGRAPH_PAUSE

    def _read(self, text: str) -> list[list[Reading]]:
        """The sentences of each paragraph."""
        if not isinstance(text, str):
            raise InputError(f"the text must be a string, not {type(text).__name__}")
        if not text.strip():
            raise InputError("the text is empty")
        parts = re.split(r"\n\s*\n", "\n".join(text.splitlines()))
        paragraphs = [list(self.module.alphabet.sentences(part)) for part in parts]
        readings = [reading for paragraph in paragraphs for reading in paragraph]
        unknown = name_characters({char for reading in readings for char in reading.unknown})
        paragraphs = [[reading for reading in paragraph if reading.has_words] for paragraph in paragraphs]
        if not any(paragraphs):
            cause = f": this voice cannot read {unknown}" if unknown else ""
            raise InputError(f"the text has no words to speak{cause}")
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
        return limit_and_fade(spoken["speech"][0])


def limit_and_fade(speech: torch.Tensor) -> np.ndarray:
    """A piece of speech that can be joined to others without a click, and written without clipping."""
    samples = speech.cpu().numpy()
    excess = np.abs(samples / MAX_PEAK).max(initial=1)
    return effects.fade(samples / excess)
