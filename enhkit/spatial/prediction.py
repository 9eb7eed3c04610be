"""Weighted prediction error, WPE (Nakatani, Yoshioka, Kinoshita, Miyoshi and Juang, 2010), on frames `(..., C, T, F)`.

Late reverberation is what earlier frames predict of the present one, so it can be subtracted.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import power
from enhkit.spatial.covariances import TINY, by_bin, covariance, for_double, solve

#: The weakest power that counts, relative to the strongest in the same bin.
FLOOR = 1e-6
LOADING = 1e-10


def with_past(frames: Tensor, taps: int, delay: int) -> Tensor:
    """The channels, then each `delay` to `delay + taps - 1` frames ago: `(..., (1 + taps) · C, T, F)`, in double."""
    if taps < 1 or delay < 1:
        raise ValueError(f"taps and delay must be at least 1, not {taps} and {delay}")
    padded, count = F.pad(by_bin(frames), (delay + taps - 1, 0)), frames.shape[-2]
    starts = [delay + taps - 1, *reversed(range(taps))]
    return torch.cat([padded[..., start : start + count] for start in starts], -2).movedim(-3, -1)


def _heard(frames: Tensor) -> Tensor:
    """False at digital silence and at a batch's padding, `(..., T, 1)`."""
    return (frames != 0).any(-1, keepdim=True).any(-3)


def channel_power(frames: Tensor) -> Tensor:
    """The mean power over the channels, `(..., T, F)`, in double precision."""
    return power(for_double(frames).to(torch.complex128)).mean(-3)


def inverse_power(speech_power: Tensor, frames: Tensor, floor: float = FLOOR) -> Tensor:
    """How much each of the `frames` counts, `(..., T, F)`: the more, the weaker the speech; silence not at all."""
    heard = for_double(_heard(frames))
    speech_power = torch.where(heard, for_double(speech_power).double(), 0)
    peak = speech_power.amax(-2, keepdim=True)
    return heard / (speech_power / torch.where(peak > TINY, peak, 1)).clamp(min=floor)


def wpe_step(
    frames: Tensor, speech_power: Tensor, taps: int = 10, delay: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """Dereverberate all channels, given the power of the dry speech, `(..., T, F)`."""
    stacked, channels = with_past(frames, taps, delay), frames.shape[-3]
    past_rows = covariance(stacked, inverse_power(speech_power, frames, floor))[..., channels:, :]
    filters = solve(past_rows[..., channels:], past_rows[..., :channels], loading)
    reverberation = (filters.mH @ by_bin(stacked)[..., channels:, :]).movedim(-3, -1).to(frames.dtype)
    return frames - reverberation.to(frames.device) * _heard(frames).unsqueeze(-3)


def wpe(
    frames: Tensor, taps: int = 10, delay: int = 3, iterations: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """Iterative WPE: each pass takes the speech's power from the one before."""
    estimate = frames
    for _ in range(iterations):
        estimate = wpe_step(frames, channel_power(estimate), taps, delay, floor, loading)
    return estimate


def masked_wpe(
    frames: Tensor, mask: Tensor, taps: int = 10, delay: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """One pass, where `mask`, `(..., T, F)`, is the dry speech's share of the power (Kinoshita et al., 2017)."""
    return wpe_step(frames, for_double(mask) * channel_power(frames), taps, delay, floor, loading)
