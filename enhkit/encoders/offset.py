"""Taking a DC offset out of a signal's windows as they arrive.

A high-pass filter would change every recording, and would need time to settle. This subtracts the running mean,
and only where that is large beside the sound, so other audio passes unchanged at any level.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RunningMean, State, fold_state

MEMORY_SECONDS = 4.0
#: The mean, over the standard deviation, from which removal fades in. At twice as much it is complete.
LIMIT = 0.15
#: Rumble looks like an offset at first, so the limit's square starts higher, by this over the time heard so far.
DOUBT_SECONDS = 0.8
#: So many zeros in a row are digital silence or padding, and not a signal that passes through zero.
SILENT_RUN = 8
#: The mean of no more samples than this says nothing of an offset: a lone click would be its own mean.
FEWEST_SAMPLES = 8
_TINY = 1e-18


class OffsetRemover(nn.Module):
    """Windows `(B, ..., T, window)`, `frame_rate` a second, less their offset. Digital silence stays as it is."""

    def __init__(self, frame_rate: float) -> None:
        super().__init__()
        self.running = RunningMean(MEMORY_SECONDS * frame_rate)
        self.doubt_frames = DOUBT_SECONDS * frame_rate

    def forward(self, windows: Tensor, state: State | None = None) -> Tensor:
        rows = windows.flatten(0, -3)
        squares = rows * rows
        sounding = _sounding(squares)
        terms = torch.cat([values.mean(-1, keepdim=True) for values in (rows, squares, sounding)], -1)
        total, energy, count = self.running.sums(terms, fold_state(state, windows.shape[0])).split(1, -1)
        count = count.clamp(min=_TINY)
        mean = total / count
        offset_energy = mean * total
        sound_energy = (energy - offset_energy).clamp(min=_TINY)
        excess = offset_energy / (sound_energy * LIMIT**2 * (1 + self.doubt_frames / count))
        share = ((excess - 1) / 3).clamp(0, 1)  # `excess` is the square of the mean over the limit.
        share = share * (count * rows.shape[-1] > FEWEST_SAMPLES)
        return (rows - share * mean * sounding).reshape(windows.shape)


def _sounding(squares: Tensor) -> Tensor:
    """For squared samples `(B, T, window)`: 0 within each run of `SILENT_RUN` zeros or more, and 1 elsewhere."""
    run_starts = 1 - F.max_pool1d(squares.detach(), SILENT_RUN, 1).sign()
    return 1 - F.max_pool1d(F.pad(run_starts, (SILENT_RUN - 1, SILENT_RUN - 1)), SILENT_RUN, 1)
