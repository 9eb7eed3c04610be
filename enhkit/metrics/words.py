"""Word error rate, with Whisper as the listener (Radford et al., 2022)."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from enhkit.audio import resample
from enhkit.errors import ConfigError

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16000


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Whisper's generation code warns about its own settings on every call."""
    try:
        from transformers.utils import logging
    except ImportError as error:
        raise ConfigError('transcription needs transformers: pip install ".[recipes]" in a clone of enhkit') from error
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars and not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@cache
def _whisper(name: str) -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    try:
        network = WhisperForConditionalGeneration.from_pretrained(name, use_safetensors=True)
        return WhisperProcessor.from_pretrained(name), network.eval()
    except OSError as error:
        raise ConfigError(f"cannot load {name}: {error}") from error


@_quiet_transformers()
def transcribe(audio: np.ndarray, rate: int, model: str = WHISPER) -> str:
    """The English words in `(samples,)` of speech, by greedy decoding. The model is downloaded on first use."""
    processor, network = _whisper(model)
    audio = resample(np.asarray(audio, np.float32), rate, WHISPER_RATE)
    seconds = len(audio) / WHISPER_RATE
    long = seconds > 30
    framing = {"truncation": False, "padding": "longest"} if long else {}
    inputs = processor(audio, sampling_rate=WHISPER_RATE, return_tensors="pt", return_attention_mask=True, **framing)
    limit = min(440, 16 + int(10 * seconds))  # On noise Whisper can repeat itself without end.
    tokens = network.generate(**inputs, language="en", task="transcribe", return_timestamps=long, max_new_tokens=limit)
    return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['’]", "", text.casefold()))


def count_word_errors(reference: str, hypothesis: str) -> tuple[int, int]:
    """The fewest substitutions, deletions and insertions between two texts, and the reference's number of words.

    Case and punctuation are ignored. Digits and abbreviations are not spelt out.
    """
    wanted, heard = _words(reference), _words(hypothesis)
    row = list(range(len(heard) + 1))
    for word in wanted:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1], len(wanted)


def word_error_rate(references: str | Sequence[str], hypotheses: str | Sequence[str]) -> float:
    """All errors over all reference words, as a fraction, for one text or many.

    >>> word_error_rate("The cat sat down.", "the cat sat")
    0.25
    """
    texts = [[side] if isinstance(side, str) else side for side in (references, hypotheses)]
    counts = [count_word_errors(reference, hypothesis) for reference, hypothesis in zip(*texts, strict=True)]
    num_words = sum(words for _, words in counts)
    if not num_words:
        raise ValueError("the references hold no words")
    return sum(errors for errors, _ in counts) / num_words
