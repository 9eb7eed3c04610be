"""The mixture's level, which separators divide out so that they do as well on quiet recordings as on loud ones."""

from torch import Tensor, nn

from enhkit.dsp.spectra import power
from enhkit.layers.norms import RunningMean
from enhkit.layers.padding import masked_mean
from enhkit.layers.state import State

#: The time constant of the causal level.
MEMORY_SECONDS = 4.0
_POWER_FLOOR = 1e-16


class Level(nn.Module):
    """The RMS of frames. Divide them by it to make a network independent of the recording's level.

    Args:
        frame_rate: Frames per second, `space.frame_rate`.
        causal: Give a running level, with a time constant of 4 seconds. Otherwise give that of the whole item.

    Examples:
        >>> import torch
        >>> Level(62.5, causal=False)(torch.full((1, 10, 4), 3.0))
        tensor([[[3.]]])
    """

    def __init__(self, frame_rate: float, causal: bool) -> None:
        super().__init__()
        self.running = RunningMean(MEMORY_SECONDS * frame_rate) if causal else None

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Measure the level.

        Args:
            frames: Real or complex frames, `(B, T, F)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The RMS: `(B, T, 1)` if causal, and `(B, 1, 1)` if not.
        """
        energy = power(frames).mean(-1, keepdim=True)
        if self.running is None:
            whole = masked_mean(energy, lengths, [1], keepdim=True)
            return (whole + _POWER_FLOOR).sqrt()
        return (self.running(energy, state) + _POWER_FLOOR).sqrt()
