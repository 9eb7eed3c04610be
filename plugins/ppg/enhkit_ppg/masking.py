"""Augmentation of standardised features during training, after SpecAugment (Park et al., 2019)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

#: A warp draws a shift for this many evenly spaced bands, and interpolates between them.
_WARP_POINTS = 5


@dataclass
class Masking:
    """The `masking` section of a `ppg` model: what is hidden from each item in training.

    Args:
        count: How many runs of frames are hidden, and how many runs of features.
        frames: The longest run of frames.
        bands: The longest run of features.
        warp: The most bands by which log-mel features are moved, smoothly, as another vocal tract would move them.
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
        """A mask along `axis`, `(B, size)`, that is false in `count` random runs."""
        size = features.shape[axis]
        centres, widths = torch.rand(2, len(features), self.count, 1, device=features.device)
        distances = (torch.arange(size, device=features.device) - centres * size).abs()
        outside_run = distances >= widths * widest / 2
        return outside_run.all(1)

    def _warp(self, features: Tensor) -> Tensor:
        size = features.shape[2]
        bands = torch.arange(size, device=features.device)
        shifts = (2 * torch.rand(len(features), 1, _WARP_POINTS, device=features.device) - 1) * self.warp
        shifts[..., 0] = 0
        shifts = F.interpolate(shifts, size, mode="linear", align_corners=True)
        sources = (bands + shifts).clamp(0, size - 1)
        interpolation = (1 - (sources - bands[:, None]).abs()).clamp(min=0)  # (B, old band, new band)
        return features @ interpolation
