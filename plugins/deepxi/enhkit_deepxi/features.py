"""What the networks are given of each frame."""

from typing import Literal

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.dsp import magnitude, power
from enhkit.layers import RunningMean

FeatureName = Literal["magnitude", "relative"]


class Magnitudes(nn.Module):
    """The paper's input. A network trained on it works best at the levels that it was trained at."""

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.size = space.size

    def forward(self, frames: Tensor, state: State | None = None) -> Tensor:
        return magnitude(frames)


class RelativeLevels(nn.Module):
    """Log power relative to the last seconds: to each bin's own mean, and to the mean of all bins.

    Neither depends on the recording's level, and the first not on the microphone's colour either.
    """

    SECONDS = 3.0
    #: Bins are floored 90 dB under their frame's mean power, so an empty band looks the same at any level.
    FLOOR = 1e-9

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.size = 2 * space.size
        self.running = RunningMean(self.SECONDS * space.frame_rate)

    def forward(self, frames: Tensor, state: State | None = None) -> Tensor:
        powers = power(frames)
        level = powers.mean(-1, keepdim=True)
        heard = (level > 1e-18).to(powers.dtype)
        logs = (powers + self.FLOOR * level.clamp(min=1e-18)).log()
        means = self.running(logs, state, heard)
        return torch.cat([logs - means, logs - means.mean(-1, keepdim=True)], -1) * (heard / 4)
