"""The mixture's level, which separators divide out so that they do as well on quiet recordings as on loud ones."""

from torch import Tensor, nn

from enhkit.dsp import power
from enhkit.interfaces import FeatureSpace
from enhkit.layers import RunningMean, State, masked_mean

MEMORY_SECONDS = 4.0


class Level(nn.Module):
    """The RMS of frames `(B, T, F)`: of each whole item, `(B, 1, 1)`, or causally of the last seconds, `(B, T, 1)`."""

    def __init__(self, space: FeatureSpace, causal: bool) -> None:
        super().__init__()
        self.running = RunningMean(MEMORY_SECONDS * space.frame_rate) if causal else None

    def forward(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        energy = power(frames).mean(-1, keepdim=True)
        mean = masked_mean(energy, lengths, [1], keepdim=True) if self.running is None else self.running(energy, state)
        return (mean + 1e-16).sqrt()
