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
#: The share of its trace that is added to the diagonal of the past frames' covariance before it is inverted.
LOADING = 1e-10


def with_past(frames: Tensor, taps: int, delay: int) -> Tensor:
    """Stack delayed copies of the channels below the channels themselves, as WPE and WPD need.

    Args:
        frames: Complex spectra, `(..., C, T, F)`.
        taps: How many delayed copies.
        delay: The delay of the first copy, in frames. Each further copy is delayed by one frame more.

    Returns:
        The stack, `(..., (1 + taps) * C, T, F)`, in double precision.
    """
    if taps < 1 or delay < 1:
        raise ValueError(f"taps and delay must be at least 1, not {taps} and {delay}")
    num_frames = frames.shape[-2]
    longest = delay + taps - 1
    padded = F.pad(by_bin(frames), (longest, 0))
    lags = [0, *range(delay, longest + 1)]
    copies = [padded[..., longest - lag : longest - lag + num_frames] for lag in lags]
    return torch.cat(copies, -2).movedim(-3, -1)


def _has_signal(frames: Tensor) -> Tensor:
    """False at digital silence and at a batch's padding, `(..., T, 1)`."""
    return (frames != 0).any(-1, keepdim=True).any(-3)


def channel_power(frames: Tensor) -> Tensor:
    """The mean power over the channels, `(..., T, F)`, in double precision."""
    return power(for_double(frames).to(torch.complex128)).mean(-3)


def inverse_power(speech_power: Tensor, frames: Tensor, floor: float = FLOOR) -> Tensor:
    """WPE's weights, `(..., T, F)`: the reciprocal of the speech's relative power, and 0 where `frames` are silent."""
    has_signal = for_double(_has_signal(frames))
    speech_power = torch.where(has_signal, for_double(speech_power).double(), 0)
    peak = speech_power.amax(-2, keepdim=True)
    relative_power = speech_power / torch.where(peak > TINY, peak, 1)
    return torch.where(has_signal, 1 / relative_power.clamp(min=floor), 0)


def wpe_step(
    frames: Tensor, speech_power: Tensor, taps: int = 10, delay: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """One pass of WPE, given the power of the dry speech.

    Args:
        frames: Complex spectra, `(..., C, T, F)`.
        speech_power: The power of the dry speech, `(..., T, F)`.
        taps: As for `wpe`.
        delay: As for `wpe`.
        floor: As for `wpe`.
        loading: As for `wpe`.

    Returns:
        The dereverberated spectra of all channels, `(..., C, T, F)`.
    """
    channels = frames.shape[-3]
    stacked = with_past(frames, taps, delay)
    past_rows = covariance(stacked, inverse_power(speech_power, frames, floor))[..., channels:, :]
    past_with_past = past_rows[..., channels:]
    past_with_present = past_rows[..., :channels]
    filters = solve(past_with_past, past_with_present, loading)
    past = by_bin(stacked)[..., channels:, :]
    reverberation = (filters.mH @ past).movedim(-3, -1).to(frames.dtype).to(frames.device)
    return frames - torch.where(_has_signal(frames).unsqueeze(-3), reverberation, 0)


def wpe(
    frames: Tensor, taps: int = 10, delay: int = 3, iterations: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """Dereverberate by iterative WPE. Each pass takes the speech's power from the result of the one before.

    Args:
        frames: Complex spectra, `(..., C, T, F)`.
        taps: How many past frames predict the reverberation.
        delay: How many frames back the first of those lies. Reflections that arrive sooner are kept.
        iterations: The number of passes.
        floor: The weakest power that counts, relative to the strongest in the same bin.
        loading: The share of its trace that is added to the covariance's diagonal before it is inverted.

    Returns:
        The dereverberated spectra of all channels, `(..., C, T, F)`.

    Examples:
        >>> import torch
        >>> wpe(torch.randn(2, 100, 9, dtype=torch.complex64), taps=5).shape
        torch.Size([2, 100, 9])
    """
    estimate = frames
    for _ in range(iterations):
        estimate = wpe_step(frames, channel_power(estimate), taps, delay, floor, loading)
    return estimate


def masked_wpe(
    frames: Tensor, mask: Tensor, taps: int = 10, delay: int = 3, floor: float = FLOOR, loading: float = LOADING
) -> Tensor:
    """One pass of WPE, with the speech's power from a network's mask (Kinoshita et al., 2017).

    Args:
        frames: Complex spectra, `(..., C, T, F)`.
        mask: The dry speech's share of the power, `(..., T, F)`.
        taps: As for `wpe`.
        delay: As for `wpe`.
        floor: As for `wpe`.
        loading: As for `wpe`.

    Returns:
        The dereverberated spectra of all channels, `(..., C, T, F)`.
    """
    return wpe_step(frames, for_double(mask) * channel_power(frames), taps, delay, floor, loading)
