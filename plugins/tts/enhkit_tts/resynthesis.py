"""Saying a recording again in another voice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit import Batch, ConfigError, EnhancementModel, InputError, Model, Signal
from enhkit.audio import MAX_CHANNELS, check_finite, check_limits, resample_blocks, to_float
from enhkit_tts.synthesis import finished

#: A recording is spoken in pieces of at most the first length, each cut at its quietest place after the second.
LONGEST_SECONDS, SHORTEST_SECONDS = 15, 8
#: Sizes the search for a quiet place, and is the shortest digital silence that is kept.
SPAN_SECONDS = 0.1


class Resynthesizer:
    """An enhancement model, named as for `enhkit.load`, whose last head gives speech.

    >>> spoken = Resynthesizer().convert(*soundfile.read("talk.wav"))  # doctest: +SKIP
    """

    def __init__(
        self, model: str | Path | Model = "resynth", overrides: Iterable[str] = (), device: str = "cpu"
    ) -> None:
        module = enhkit.load(model, overrides, device=device).module
        heads = module.heads.named if isinstance(module, EnhancementModel) and module.num_sources == 1 else {}
        self.head = next(reversed(heads), "")
        if not heads or heads[self.head].gives != Signal(heads[self.head].gives.field, module.rate):
            raise ConfigError(
                f"{model if isinstance(model, str | Path) else 'this model'} does not resynthesise: "
                "that takes a denoiser whose last head gives speech at the denoiser's rate"
            )
        self.module = module

    def convert(self, audio: np.ndarray, rate: int) -> np.ndarray:
        """`(samples,)` or `(samples, channels)` to float32 `(samples,)`, with the same rate, length and timing."""
        audio = np.asarray(audio)
        if audio.ndim != 1 and (audio.ndim != 2 or not 1 <= audio.shape[1] <= MAX_CHANNELS):
            raise InputError(
                f"audio must be (samples,) or (samples, channels), not {audio.shape}; are the axes swapped?"
            )
        check_limits(rate, 1, "the audio")
        samples = to_float(audio[:, None] if audio.ndim == 1 else audio)
        check_finite(samples, rate, "the audio", 0)
        return np.concatenate([np.zeros(0, np.float32), *self.blocks([samples], rate)])

    def blocks(self, blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        """The same as `convert` for float32 blocks `(n, channels)`, in bounded memory."""
        owed = 0

        def mono() -> Iterator[np.ndarray]:
            nonlocal owed
            for block in blocks:
                owed += len(block)
                yield block.mean(1, keepdims=True)

        pieces = _pieces(resample_blocks(mono(), rate, self.module.rate), self.module.rate)
        for block in resample_blocks((self._say(piece)[:, None] for piece in pieces), self.module.rate, rate):
            yield block[:owed, 0]
            owed = max(owed - len(block), 0)
        yield np.zeros(owed, np.float32)

    @torch.no_grad()
    def _say(self, piece: np.ndarray) -> np.ndarray:
        mixture = torch.from_numpy(piece).to(next(self.module.parameters()).device)
        speech = finished(self.module.predict(Batch({"mixture": mixture[None]}))[self.head][0, 0, : len(piece)])
        span = round(SPAN_SECONDS * self.module.rate)
        sounding = _sums_around(piece != 0, span) > 0
        gate = _sums_around(sounding, span // 10) / _sums_around(np.ones(len(piece)), span // 10)
        return (np.pad(speech, (0, len(piece) - len(speech))) * gate).astype(np.float32)


def _sums_around(values: np.ndarray, span: int) -> np.ndarray:
    """The sum of the `span` values centred on each."""
    totals = np.pad(values, (span // 2 + 1, (span - 1) // 2)).cumsum(dtype=np.float64)
    return totals[span:] - totals[:-span]


def _pieces(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    longest, shortest = LONGEST_SECONDS * rate, SHORTEST_SECONDS * rate
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block[:, 0]])
        while len(waiting) > longest + rate:
            energies = _sums_around(np.square(waiting[: longest + rate]), round(SPAN_SECONDS * rate))
            cut = shortest + energies[shortest:longest].argmin()
            yield waiting[:cut]
            waiting = waiting[cut:]
    if len(waiting):
        yield waiting
