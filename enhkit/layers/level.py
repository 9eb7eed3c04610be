"""The mixture's level, which separators divide out so that they do as well on quiet recordings as on loud ones."""

from torch import Tensor, nn

from enhkit.dsp.spectra import power
from enhkit.layers.norms import RunningMean
from enhkit.layers.padding import masked_mean
from enhkit.layers.state import State

MEMORY_SECONDS = 4.0
_POWER_FLOOR = 1e-16


class Level(nn.Module):
    """The RMS of real or complex frames `(B, T, F)`.

    Args:
        frame_rate: Frames a second, `space.frame_rate`.
        causal: Give the level of the last seconds at each frame, `(B, T, 1)`, not that of the whole item, `(B, 1, 1)`.
    """

    def __init__(self, frame_rate: float, causal: bool) -> None:
        super().__init__()
        self.running = RunningMean(MEMORY_SECONDS * frame_rate) if causal else None

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        energy = power(frames).mean(-1, keepdim=True)
        mean = masked_mean(energy, lengths, [1], keepdim=True) if self.running is None else self.running(energy, state)
        return (mean + _POWER_FLOOR).sqrt()
