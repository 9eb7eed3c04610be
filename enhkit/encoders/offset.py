"""Taking a DC offset out of a signal's windows as they arrive.

A high-pass filter would change every recording, and would need time to settle. This subtracts the running mean,
and only where that is large beside the sound, so other audio passes unchanged at any level.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RunningMean, State, fold_state

#: The time constant of the running mean and variance.
MEMORY_SECONDS = 4.0
#: Removal fades in once the mean is this share of the standard deviation, and is complete at twice as much.
LIMIT = 0.15
#: Rumble looks like an offset at first, so the squared limit is multiplied by 1 + this / the seconds of signal so far.
WARM_UP_SECONDS = 0.8
#: So many zeros in a row are digital silence or padding, and not a signal that passes through zero.
SILENT_RUN = 8
#: The mean of no more samples than this says nothing of an offset: a lone click would be its own mean.
FEWEST_SAMPLES = 8
#: The squared ratio of the mean to its limit at which removal is complete.
_FULL_EXCESS = 2**2
_TINY = 1e-18


class OffsetRemover(nn.Module):
    """Windows `(B, ..., T, window)`, `frame_rate` a second, less their offset. Digital silence stays as it is."""

    def __init__(self, frame_rate: float) -> None:
        super().__init__()
        self.running = RunningMean(MEMORY_SECONDS * frame_rate)
        self.warm_up_frames = WARM_UP_SECONDS * frame_rate

    def forward(self, windows: Tensor, state: State | None = None) -> Tensor:
        rows = windows.flatten(0, -3)
        squares = rows * rows
        active = _outside_silence(squares)
        terms = torch.cat([values.mean(-1, keepdim=True) for values in (rows, squares, active)], -1)
        sums = self.running.sums(terms, fold_state(state, windows.shape[0]))
        total, energy, count = sums.split(1, -1)  # `count` is in frames, without digital silence.
        count = count.clamp(min=_TINY)
        mean = total / count
        offset_energy = mean * total
        sound_energy = (energy - offset_energy).clamp(min=_TINY)

        warm_up = 1 + self.warm_up_frames / count
        excess = offset_energy / (sound_energy * LIMIT**2 * warm_up)  # The squared ratio of the mean to its limit.
        share = ((excess - 1) / (_FULL_EXCESS - 1)).clamp(0, 1)
        has_enough_samples = count * rows.shape[-1] > FEWEST_SAMPLES
        share = torch.where(has_enough_samples, share, 0)
        return (rows - share * mean * active).reshape(windows.shape)


def _outside_silence(squares: Tensor) -> Tensor:
    """For squared samples `(B, T, window)`: 0 within each run of `SILENT_RUN` zeros or more, and 1 elsewhere."""
    run_starts = 1 - F.max_pool1d(squares.detach(), SILENT_RUN, 1).sign()
    in_run = F.max_pool1d(F.pad(run_starts, (SILENT_RUN - 1, SILENT_RUN - 1)), SILENT_RUN, 1)
    return 1 - in_run
