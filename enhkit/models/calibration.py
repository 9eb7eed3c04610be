"""Restoring an imported model's level: training by SI-SNR leaves its gain and sign free."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from enhkit.audio import Source, audio_info, find_audio, read_audio, read_scp
from enhkit.errors import EnhkitError, InputError
from enhkit.interfaces import Batch
from enhkit.models.enhancement import EnhancementModel

#: The level is measured on this many seconds from each of at most this many recordings.
SECONDS = 3
MAX_RECORDINGS = 8
#: The standard deviation of the noise in the built-in mixtures: -46 dBFS.
_NOISE_LEVEL = 0.005
SAMPLE_SPEECH = Path(__file__).parent / "bundled/speech"


def _excerpt(source: Source, rate: int) -> np.ndarray:
    """`(channels, samples)` from the middle of a recording."""
    info = audio_info(source)
    size = SECONDS * info.rate
    start = max(0, (info.num_samples - size) // 2)
    stop = min(info.num_samples, start + size)
    samples, _ = read_audio(source, rate, start, stop)
    return samples.T


def _batch(mixture: np.ndarray) -> Batch:
    return Batch({"mixture": torch.from_numpy(mixture.astype(np.float32))[None]})


def _recorded_mixtures(model: EnhancementModel, path: Path) -> list[Batch]:
    """Excerpts of a file, or of a few recordings spread over a folder or a `wav.scp`."""
    sources: Sequence[Source] = [path]
    if path.is_dir():
        sources = find_audio(path)
    elif path.suffix.lower() == ".scp":
        sources = list(read_scp(path).values())
    step = max(1, len(sources) // MAX_RECORDINGS)
    excerpts = [_excerpt(source, model.rate) for source in sources[::step][:MAX_RECORDINGS]]
    excerpts = [excerpt for excerpt in excerpts if excerpt.any()]
    if not excerpts:
        raise InputError(f"{path} holds no sound to measure the model's level on")
    return [_batch(excerpt) for excerpt in excerpts]


def _built_in_mixtures(model: EnhancementModel, channels: int | None) -> Iterator[Batch]:
    """enhkit's own clips: a talker for each source, each from another direction, in faint noise."""
    rng = np.random.default_rng(0)
    voices = [_excerpt(path, model.rate)[0] for path in find_audio(SAMPLE_SPEECH)]
    channels = channels or model.traits.channels or (2 if model.multichannel else 1)
    channels = max(channels, model.ref_channel + 1)
    for first in range(len(voices)):
        mixture = _NOISE_LEVEL * rng.standard_normal((channels, len(voices[0])))
        for number, voice in enumerate(islice(cycle(voices), first, first + model.num_sources)):
            start = number * model.rate // 3  # Each talker starts a third of a second after the last.
            channel_delay = number % 3 - 1  # Samples from one microphone to the next: -1, 0 or 1.
            shifts = start + channel_delay * np.arange(channels)
            mixture += np.stack([np.roll(voice, shift) for shift in shifts])
        yield _batch(mixture)


def restore_level(
    model: EnhancementModel, mixtures: Path | None = None, fallback: Path | None = None, channels: int | None = None
) -> str:
    """Set the output gains of a model with imported weights, so that its sources have their level in the mixture.

    A model that was trained by SI-SNR has an arbitrary gain and sign. Any other model is left as it is.

    Args:
        model: A model without further inputs. Its gains are changed in place.
        mixtures: A file, a folder or a `wav.scp` to measure the level on.
        fallback: The same, used if there are no `mixtures` and if it can be read. Otherwise built-in speech is used.
        channels: The microphones of the built-in mixtures, if the separator needs a number that it does not declare.

    Returns:
        A sentence for the user on what was done.
    """
    if not model.level_is_free:
        return "Its loss fixed its level."
    batches = []
    origin = str(mixtures or fallback)
    if mixtures:
        batches = _recorded_mixtures(model, mixtures)
    elif fallback:
        with suppress(EnhkitError, OSError):  # The experiment may come from another machine.
            batches = _recorded_mixtures(model, fallback)
    if not batches:
        batches = list(_built_in_mixtures(model, channels))
        origin = "built-in speech (--calibrate takes mixtures of your own)"
    model.calibrate(batches)
    gains = ", ".join(f"{gain:.3g}" for gain in model.gain.flatten().tolist())
    return f"Its output is multiplied by {gains} to match the mixture's level, as measured on {origin}."
