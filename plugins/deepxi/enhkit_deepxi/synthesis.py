"""Audio from gains that are already known."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

import enhkit
from enhkit import FeatureSpace, MaskSeparator, State


class _Playback(MaskSeparator):
    """Hands out `gains` in order, for one stream. Frames before the first and after the last take the nearest's."""

    causal = True

    def __init__(self, space: FeatureSpace, gains: Iterator[Tensor]) -> None:
        super().__init__(space, 1)
        self._gains = gains
        first = next(gains, torch.ones(1, space.size))
        self._waiting = torch.cat([first[:1].expand(space.framing.lead // space.hop, -1), first])

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        count = frames.shape[1]
        while len(self._waiting) <= count:
            self._waiting = torch.cat([self._waiting, next(self._gains, self._waiting[-1:])])
        masks, self._waiting = self._waiting[:count], self._waiting[count:]
        return masks[None, None]


def apply_gains(
    blocks: Iterable[np.ndarray], rate: int, gains: Iterator[Tensor], stft: Mapping[str, Any], model_rate: int
) -> Iterator[np.ndarray]:
    """One channel's blocks, `(samples,)`, times gains `(frames, bins)` of frames that start at sample 0.

    They pass through enhkit's own pipeline, which keeps the rate, the length and the band above the model's.
    """
    model = enhkit.build_model({"rate": model_rate, "encoder": stft, "separator": {"name": "rnn", "hidden": 1}})
    assert isinstance(model, enhkit.EnhancementModel)
    model.separator = _Playback(model.space, gains)
    return (estimates[0, :, 0] for estimates in enhkit.load(model).run_blocks(blocks, rate))
