"""Saying a recording again in another voice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit import Batch, ConfigError, EnhancementModel, Model, Signal
from enhkit.audio import check_finite, check_limits, resample_blocks, to_float
from enhkit.inference import downmix_blocks, in_chunks, to_array
from enhkit_tts.synthesis import limit_and_fade

#: A recording is spoken in pieces, each cut at the quietest place between these two lengths.
LONGEST_SECONDS = 15
SHORTEST_SECONDS = 8
#: The window in which quietness is measured. It is also the shortest digital silence that stays silent.
SPAN_SECONDS = 0.1
#: The fade into and out of such a silence.
FADE_SECONDS = 0.01


class Resynthesizer:
    """Says recordings again in a model's voice: denoiser, phone posteriors, then speech.

    Args:
        model: An enhancement model whose last head gives speech: a bundled name, a folder or a loaded model.
        overrides: Changes to its config, each as `"key=value"`.
        device: Where to run it, such as `"cpu"` or `"cuda"`.

    Raises:
        ConfigError: If the model has no such head.

    Examples:
        >>> Resynthesizer().convert(np.zeros(4000), 8000).shape
        (4000,)
    """

    def __init__(
        self, model: str | Path | Model = "resynth", overrides: Iterable[str] = (), device: str = "cpu"
    ) -> None:
        module = enhkit.load(model, overrides, device=device).module
        heads = module.heads.named if isinstance(module, EnhancementModel) and module.num_sources == 1 else {}
        self.head = next(reversed(heads), "")
        gives = heads[self.head].gives if heads else None
        if gives is None or gives != Signal(gives.field, module.rate):
            raise ConfigError(
                f"{model if isinstance(model, str | Path) else 'this model'} does not resynthesise: "
                "that takes a denoiser whose last head gives speech at the denoiser's rate"
            )
        self.module = module

    def convert(self, audio: np.ndarray, rate: int) -> np.ndarray:
        """Say one recording again.

        Args:
            audio: `(samples,)` or `(samples, channels)`. Channels are mixed down.
            rate: Its sample rate, in Hz.

        Returns:
            Float32 `(samples,)`, with the same rate, length and timing.

        Raises:
            InputError: If the audio holds NaN or infinite samples.
        """
        audio = to_array(audio)
        check_limits(rate, 1, "the audio")
        samples = to_float(audio[:, None] if audio.ndim == 1 else audio)
        check_finite(samples, rate, "the audio", 0)
        return np.concatenate([np.zeros(0, np.float32), *self.blocks([samples], rate)])

    def blocks(self, blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        """Do what `convert` does, in bounded memory.

        Args:
            blocks: The recording as float32 blocks, `(samples, channels)`.
            rate: Its sample rate, in Hz.

        Yields:
            Float32 blocks, `(samples,)`, which together are as long as the recording.
        """
        pending = 0  # The samples that have been read and not yet given back.

        def mono() -> Iterator[np.ndarray]:
            nonlocal pending
            for block in downmix_blocks(blocks, rate):
                pending += len(block)
                yield block[:, None]

        pieces = _pieces(resample_blocks(mono(), rate, self.module.rate), self.module.rate)
        spoken = (self._say(piece)[:, None] for piece in pieces)
        for block in resample_blocks(spoken, self.module.rate, rate):
            yield block[:pending, 0]
            pending = max(pending - len(block), 0)
        yield np.zeros(pending, np.float32)

    @torch.no_grad()
    def _say(self, piece: np.ndarray) -> np.ndarray:
        mixture = torch.tensor(piece, device=next(self.module.parameters()).device)
        result = self.module.predict(Batch({"mixture": mixture[None]}))
        speech = limit_and_fade(result[self.head][0, 0, : len(piece)])
        speech = np.pad(speech, (0, len(piece) - len(speech)))
        return (speech * _silence_gate(piece, self.module.rate)).astype(np.float32)


def _silence_gate(samples: np.ndarray, rate: int) -> np.ndarray:
    """A gain for each sample: 0 in digital silence and 1 elsewhere, with fades between."""
    span = round(SPAN_SECONDS * rate)
    fade = int(FADE_SECONDS * rate)
    is_active = _sums_around(samples != 0, span) > 0
    return _sums_around(is_active, fade) / _sums_around(np.ones(len(samples)), fade)


def _sums_around(values: np.ndarray, span: int) -> np.ndarray:
    """The sum of the `span` values centred on each."""
    totals = np.pad(values, (span // 2 + 1, (span - 1) // 2)).cumsum(dtype=np.float64)
    return totals[span:] - totals[:-span]


def _pieces(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """One channel's blocks `(n, 1)` as pieces `(n,)` that end in pauses."""
    longest = LONGEST_SECONDS * rate
    shortest = SHORTEST_SECONDS * rate

    def quietest_place(samples: np.ndarray) -> int:
        energies = _sums_around(np.square(samples[:, 0]), round(SPAN_SECONDS * rate))
        return shortest + int(energies[shortest:longest].argmin())

    chunks = in_chunks(blocks, longest, after=rate, cut=quietest_place)
    return (chunk.samples[chunk.own, 0] for chunk in chunks)
