"""The input features of the DeepXi networks."""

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

    #: The time constant of the running means.
    SECONDS = 3.0
    #: Bins are floored 90 dB under their frame's mean power, so an empty band looks the same at any level.
    FLOOR = 1e-9
    #: A frame with no more mean power than this is digital silence. It gives zeros, and the means skip it.
    SILENCE = 1e-18
    #: Brings the differences of log power to about unit size.
    SCALE = 0.25

    def __init__(self, space: FeatureSpace) -> None:
        super().__init__()
        self.size = 2 * space.size
        self.running = RunningMean(self.SECONDS * space.frame_rate)

    def forward(self, frames: Tensor, state: State | None = None) -> Tensor:
        powers = power(frames)
        level = powers.mean(-1, keepdim=True)
        is_active = level > self.SILENCE
        log_powers = (powers + self.FLOOR * level.clamp(min=self.SILENCE)).log()
        bin_means = self.running(log_powers, state, is_active.to(powers.dtype))
        overall_mean = bin_means.mean(-1, keepdim=True)
        relative = torch.cat([log_powers - bin_means, log_powers - overall_mean], -1)
        return torch.where(is_active, relative * self.SCALE, 0)
