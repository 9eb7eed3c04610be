"""Random changes to the spectra that `voice-net` trains on, which leave the person the same.

Its training speech is read aloud. In talk, pitch and effort vary far more.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

#: This share of the items has its harmonics moved, in the bins below `PITCH_BINS`.
PITCH_SHARE = 0.75
PITCH_BINS = 160
#: The deviation of the pitch's logarithm, once for the whole item and once more at each of `PITCH_POINTS` times.
PITCH_SPREAD = 0.11
PITCH_POINTS = 4
#: The deviation, in bins, of the Gaussian that smooths harmonics into an envelope.
ENVELOPE_BINS = 7
#: Gains are drawn on coarse grids of times and bands, with these scales in natural logarithms of power.
EFFORT_GRID = (4, 4)
EFFORT_SPREAD = 0.4
DIP_GRID = (16, 12)
DIP_DEPTH = 2.0
#: This share of the items has patches turned down, as a separator's masks do.
DIP_SHARE = 0.3


def with_other_pitch(powers: Tensor) -> Tensor:
    """Move the harmonics of power spectra `(B, T, bins)` along a random melody, under an unchanged envelope."""
    low = powers[..., :PITCH_BINS] + 1e-12
    bins = torch.arange(PITCH_BINS, device=powers.device, dtype=powers.dtype)
    smoothing = (-((bins[:, None] - bins) / ENVELOPE_BINS).square() / 2).softmax(0)
    envelope = low @ smoothing
    harmonics = low / envelope

    melody = _drawn(powers, (1, 1)) + _drawn(powers, (PITCH_POINTS, 1))
    ratios = (PITCH_SPREAD * _chosen(powers, PITCH_SHARE) * _smooth(melody, (powers.shape[1], 1))).exp()
    origins = (bins / ratios).clamp(max=PITCH_BINS - 1)
    below = origins.long().clamp(max=PITCH_BINS - 2)
    moved = torch.lerp(harmonics.gather(2, below), harmonics.gather(2, below + 1), origins - below)
    return torch.cat([envelope * moved, powers[..., PITCH_BINS:]], -1)


def random_gains(logs: Tensor) -> Tensor:
    """What to add to log spectra `(B, T, bands)`: slow changes of effort, and dips."""
    size = logs.shape[1], logs.shape[2]
    effort = EFFORT_SPREAD * _drawn(logs, EFFORT_GRID)
    dips = DIP_DEPTH * _chosen(logs, DIP_SHARE) * _drawn(logs, DIP_GRID).relu()
    return _smooth(effort, size) - _smooth(dips, size)


def _chosen(batch: Tensor, share: float) -> Tensor:
    return torch.rand(len(batch), 1, 1, device=batch.device) < share


def _drawn(batch: Tensor, grid: tuple[int, int]) -> Tensor:
    return torch.randn(len(batch), *grid, device=batch.device)


def _smooth(coarse: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(coarse[:, None], size, mode="bilinear")[:, 0]
