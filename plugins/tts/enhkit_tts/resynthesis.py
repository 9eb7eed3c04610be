"""Saying a recording again in another voice."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit import Batch, ConfigError, EnhancementModel, Model, Signal
from enhkit.audio import check_finite, check_limits, resample_blocks, to_float
from enhkit.inference import downmix_blocks, in_chunks, to_array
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
        audio = to_array(audio)
        check_limits(rate, 1, "the audio")
        samples = to_float(audio[:, None] if audio.ndim == 1 else audio)
        check_finite(samples, rate, "the audio", 0)
        return np.concatenate([np.zeros(0, np.float32), *self.blocks([samples], rate)])

    def blocks(self, blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        """The same as `convert` for float32 blocks `(n, channels)`, in bounded memory."""
        owed = 0

        def mono() -> Iterator[np.ndarray]:
            nonlocal owed
            for block in downmix_blocks(blocks, rate):
                owed += len(block)
                yield block[:, None]

        pieces = _pieces(resample_blocks(mono(), rate, self.module.rate), self.module.rate)
        for block in resample_blocks((self._say(piece)[:, None] for piece in pieces), self.module.rate, rate):
            yield block[:owed, 0]
            owed = max(owed - len(block), 0)
        yield np.zeros(owed, np.float32)

    @torch.no_grad()
    def _say(self, piece: np.ndarray) -> np.ndarray:
        mixture = torch.tensor(piece, device=next(self.module.parameters()).device)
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
    """One channel's blocks `(n, 1)` as pieces `(n,)` that end in pauses."""
    longest = LONGEST_SECONDS * rate
    shortest = SHORTEST_SECONDS * rate

    def quietest_place(samples: np.ndarray) -> int:
        energies = _sums_around(np.square(samples[:, 0]), round(SPAN_SECONDS * rate))
        return shortest + int(energies[shortest:longest].argmin())

    return (chunk.samples[chunk.own, 0] for chunk in in_chunks(blocks, longest, after=rate, cut=quietest_place))
