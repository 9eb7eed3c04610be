"""Augmentation of standardised features during training, after SpecAugment (Park et al., 2019)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

_WARP_POINTS = 5


@dataclass
class Masking:
    """Each item loses `count` runs of up to `frames` frames and as many of up to `bands` features.

    `warp` moves the features of log-mel frames smoothly by up to that many bands, as another vocal tract would.
    """

    count: int = 2
    frames: int = 0
    bands: int = 0
    warp: float = 0.0

    def __post_init__(self) -> None:
        if min(self.count, self.frames, self.bands, self.warp) < 0:
            raise ValueError("count, frames, bands and warp must be at least 0")

    def apply(self, features: Tensor) -> Tensor:
        """`(B, T, F)` to the same."""
        if self.warp:
            features = self._warp(features)
        if self.frames:
            features = features * self._kept(features, 1, self.frames)[:, :, None]
        if self.bands:
            features = features * self._kept(features, 2, self.bands)[:, None]
        return features

    def _kept(self, features: Tensor, axis: int, widest: int) -> Tensor:
        size = features.shape[axis]
        centres, widths = torch.rand(2, len(features), self.count, 1, device=features.device)
        return ((torch.arange(size, device=features.device) - centres * size).abs() >= widths * widest / 2).all(1)

    def _warp(self, features: Tensor) -> Tensor:
        size = features.shape[2]
        bands = torch.arange(size, device=features.device)
        shifts = (2 * torch.rand(len(features), 1, _WARP_POINTS, device=features.device) - 1) * self.warp
        shifts[..., 0] = 0
        sources = (bands + F.interpolate(shifts, size, mode="linear", align_corners=True)).clamp(0, size - 1)
        return features @ (1 - (sources - bands[:, None]).abs()).clamp(min=0)
