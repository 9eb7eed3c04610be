"""Word error rate, with Whisper as the recogniser (Radford et al., 2022)."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from enhkit.audio import resample
from enhkit.errors import ConfigError
from enhkit.metrics.waveforms import equal_parts, excerpt, frame_powers

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16000
WHISPER_WINDOW_SECONDS = 30
#: A longer recording is cut, each time at the quietest `PAUSE_SECONDS` of the `SEARCH_SECONDS` before an even cut.
PART_SECONDS = 120
SEARCH_SECONDS = 10
PAUSE_SECONDS = 0.2
#: On noise Whisper can repeat itself without end, so its tokens are limited. Its decoder holds 448 with the prompt.
MAX_TOKENS = 440
SPARE_TOKENS = 16
TOKENS_PER_SECOND = 10


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Whisper's generation code warns about its own settings on every call."""
    try:
        from transformers.utils import logging
    except ImportError as error:
        raise ConfigError('transcription needs transformers: pip install ".[recipes]" in a clone of enhkit') from error
    verbosity = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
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
    """Recognise English speech with Whisper, by greedy decoding.

    Args:
        audio: The speech, `(samples,)`, of any length.
        rate: Its sample rate in Hz.
        model: A Whisper model on the Hugging Face Hub, which is downloaded on first use.

    Returns:
        The text.

    Raises:
        ConfigError: `transformers` is not installed, or the model cannot be loaded.
    """
    audio = np.asarray(audio)
    parts = (excerpt(audio, start, stop).astype(np.float32) for start, stop in _parts_between_pauses(audio, rate))
    return " ".join(_transcribe_part(resample(part, rate, WHISPER_RATE), model) for part in parts).strip()


def _parts_between_pauses(audio: np.ndarray, rate: int) -> Iterator[tuple[int, int]]:
    pause = round(PAUSE_SECONDS * rate)
    cuts = [0]
    for even_cut, _ in equal_parts(len(audio), PART_SECONDS * rate)[1:]:
        earliest = even_cut - SEARCH_SECONDS * rate
        quietest = int(frame_powers(audio[earliest:even_cut], pause).argmin())
        cuts.append(earliest + quietest * pause + pause // 2)
    return pairwise([*cuts, len(audio)])


def _transcribe_part(audio: np.ndarray, model: str) -> str:
    processor, network = _whisper(model)
    seconds = len(audio) / WHISPER_RATE
    long = seconds > WHISPER_WINDOW_SECONDS
    framing = {"truncation": False, "padding": "longest"} if long else {}
    inputs = processor(audio, sampling_rate=WHISPER_RATE, return_tensors="pt", return_attention_mask=True, **framing)
    limit = min(MAX_TOKENS, SPARE_TOKENS + int(TOKENS_PER_SECOND * seconds))
    tokens = network.generate(**inputs, language="en", task="transcribe", return_timestamps=long, max_new_tokens=limit)
    return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


@cache
def _normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    return EnglishTextNormalizer()


def _normalise(text: str) -> str:
    return _normaliser()(text.replace("’", "'"))  # It knows contractions only by the plain apostrophe.


def count_word_errors(reference: str, hypothesis: str) -> tuple[int, int]:
    """Count the word errors in one transcript.

    Both texts first pass through Whisper's English normaliser, which evens out case, punctuation, numbers, contractions
    and British spelling.

    Args:
        reference: What was said.
        hypothesis: What was recognised.

    Returns:
        The fewest substitutions, deletions and insertions between them, and the reference's number of words.

    Examples:
        >>> count_word_errors("IT IS TWENTY FIVE DOLLARS", "It's $25.")
        (0, 3)
    """
    import jiwer

    counts = jiwer.process_words(_normalise(reference), _normalise(hypothesis))
    errors = counts.substitutions + counts.deletions + counts.insertions
    return errors, counts.hits + counts.substitutions + counts.deletions


def word_error_rate(references: str | Sequence[str], hypotheses: str | Sequence[str]) -> float:
    """Compute the word error rate of one text or many, normalised as in `count_word_errors`.

    Args:
        references: What was said.
        hypotheses: What was recognised, in the same order.

    Returns:
        All errors over all reference words, as a fraction.

    Raises:
        ValueError: The references hold no words.

    Examples:
        >>> word_error_rate("The cat sat down.", "the cat sat")
        0.25
    """
    texts = [[side] if isinstance(side, str) else side for side in (references, hypotheses)]
    counts = [count_word_errors(reference, hypothesis) for reference, hypothesis in zip(*texts, strict=True)]
    num_words = sum(words for _, words in counts)
    if not num_words:
        raise ValueError("the references hold no words")
    return sum(errors for errors, _ in counts) / num_words
