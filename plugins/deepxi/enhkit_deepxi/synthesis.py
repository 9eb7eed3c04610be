"""Audio from gains that are already known."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import enhkit
from enhkit import Engine, Part, State, Traits
from enhkit.dsp import apply_masks
from enhkit.inference import Network

_MAX_HOPS = 256


class _Playback(Engine):
    """Applies `gains` in order, to one signal. Frames before the first and after the last take the nearest's."""

    def __init__(self, gains: Iterator[Tensor], stft: Mapping[str, Any], rate: int) -> None:
        self._encoder = Part(stft).build("encoder", rate=rate)
        self._decoder = Part("stft").build("decoder", encoder=self._encoder)
        space = self._encoder.space
        lead = space.framing.lead
        self.traits = Traits(rate, space.hop, lead, _MAX_HOPS, causal=True, num_sources=1, multichannel=False)
        self._state = State()
        self._gains = gains
        first = next(gains, torch.ones(1, space.size))
        self._waiting = torch.cat([first[:1].expand(lead // space.hop, -1), first])

    def start(self, **embeddings: np.ndarray) -> Network:
        return self._apply

    def _apply(self, signals: np.ndarray) -> np.ndarray:
        frames = self._encoder(torch.tensor(signals), None, self._state)
        masks = self._take_gains(frames.shape[1])[None, None]
        waveforms = self._decoder(apply_masks(frames, masks), None, self._state)
        self._state = self._state.next()
        return waveforms.numpy()

    def _take_gains(self, count: int) -> Tensor:
        while len(self._waiting) <= count:
            self._waiting = torch.cat([self._waiting, next(self._gains, self._waiting[-1:])])
        taken = self._waiting[:count]
        self._waiting = self._waiting[count:]
        return taken


def apply_gains(
    blocks: Iterable[np.ndarray], rate: int, gains: Iterator[Tensor], stft: Mapping[str, Any], model_rate: int
) -> Iterator[np.ndarray]:
    """One channel's blocks, `(samples,)`, times gains `(frames, bins)` of frames that start at sample 0.

    They pass through enhkit's own pipeline, which keeps the rate, the length and the band above the model's.
    """
    model = enhkit.load(_Playback(gains, stft, model_rate))
    return (estimates[0, :, 0] for estimates in model.run_blocks(blocks, rate))
