"""The pitch of speech by YIN (de Cheveigné and Kawahara, 2002), frame by frame."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import Framing

LOWEST_HZ = 60
TYPICAL_HZ = 160
HIGHEST_HZ = 450
#: Neighbouring samples are averaged down towards this rate, which holds all that pitch needs.
SUFFICIENT_RATE = 8000
#: How much of the signal is compared with itself at each lag.
WINDOW_SECONDS = 0.025
#: Below this aperiodicity (YIN's normalised difference at the best lag), a frame's pitch is trusted.
CLEAR_APERIODICITY = 0.35
#: Below this, a frame is voiced. It is generous, since a breathy vowel sounds better from pulses than from noise.
VOICED_APERIODICITY = 0.55
#: A frame this far below the loudest is a pause, whatever hums in it.
PAUSE_DB = 40
#: Added to a lag's aperiodicity for each octave of its length, so that multiples of the period lose.
LENGTH_COST = 0.04
#: Added for each octave between a lag and the item's median period, so that jumps lose.
JUMP_COST = 0.15
#: Frames in the median that takes out single errors.
MEDIAN_FRAMES = 5
# These keep divisions finite in silence.
_MIN_CURVATURE = 1e-9
_MIN_DIFFERENCE = 1e-12


class PitchTrack(NamedTuple):
    """Each frame's `pitch` in Hz, and whether it is `voiced`. Both are `(B, T)`."""

    pitch: Tensor
    voiced: Tensor


@torch.no_grad()
def track_pitch(waveform: Tensor, rate: int, hop: int) -> PitchTrack:
    """Track the pitch of `(B, N)` in `1 + N // hop` centred frames.

    Between voiced frames the pitch is interpolated, so it is usable everywhere.
    """
    decimation = math.gcd(hop, max(rate // SUFFICIENT_RATE, 1))
    num_samples = waveform.shape[1] // decimation * decimation
    waveform = waveform[:, :num_samples].unflatten(1, (-1, decimation)).mean(-1)
    rate //= decimation
    hop //= decimation
    shortest = rate // HIGHEST_HZ
    aperiodicity, energy = _aperiodicity(waveform.float(), rate, hop)
    octaves = torch.arange(shortest, aperiodicity.shape[-1] - 1, device=waveform.device).log2()
    cost = aperiodicity[..., shortest:-1] + LENGTH_COST * octaves
    is_active = energy > energy.amax(1, keepdim=True) * 10 ** (-PAUSE_DB / 10)

    def best_lags(cost: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's period in octaves above one sample, and the aperiodicity that is left there."""
        lags = shortest + cost.argmin(-1, keepdim=True)
        before, at, after = (aperiodicity.gather(-1, lags + step)[..., 0] for step in (-1, 0, 1))
        # Parabolic interpolation gives the period to a fraction of a sample.
        vertex = (before - after) / (2 * (before - 2 * at + after)).clamp(min=_MIN_CURVATURE)
        periods = lags[..., 0] + vertex.clamp(-1, 1)
        return periods.log2(), at.masked_fill(~is_active, 1)

    # The first pass finds each item's median period, and the second prefers lags near it.
    log_periods, residual = best_lags(cost)
    clear_periods = log_periods.masked_fill(residual >= CLEAR_APERIODICITY, torch.nan)
    median_period = clear_periods.nanmedian(1, keepdim=True).values
    median_period = median_period.nan_to_num(math.log2(rate / TYPICAL_HZ))
    log_periods, residual = best_lags(cost + JUMP_COST * (octaves - median_period[..., None]).abs())

    log_periods = _fill_gaps(log_periods, residual < CLEAR_APERIODICITY, median_period)
    pitch = rate / _median(log_periods).exp2()
    return PitchTrack(pitch, voiced=_median(residual) < VOICED_APERIODICITY)


def _aperiodicity(waveform: Tensor, rate: int, hop: int) -> tuple[Tensor, Tensor]:
    """YIN's cumulative mean normalised difference at each lag, `(B, T, lags)`, and each frame's energy."""
    window = round(WINDOW_SECONDS * rate)
    num_lags = rate // LOWEST_HZ + 2
    size = max(window + num_lags, hop)
    frames = Framing(size, hop, "center").split(waveform)
    frames = frames - frames.mean(-1, keepdim=True)
    fft_size = 1 << size.bit_length()
    products = torch.fft.rfft(frames, fft_size) * torch.fft.rfft(frames[..., :window], fft_size).conj()
    correlation = torch.fft.irfft(products)[..., :num_lags]
    totals = F.pad(frames.square().cumsum(-1), (1, 0))
    energies = totals[..., window : window + num_lags] - totals[..., :num_lags]
    difference = (energies[..., :1] + energies - 2 * correlation).clamp(min=_MIN_DIFFERENCE)
    lags = torch.arange(num_lags, device=waveform.device)
    return difference * lags / difference.cumsum(-1), energies[..., 0]


def _fill_gaps(values: Tensor, known: Tensor, default: Tensor) -> Tensor:
    """Join the `known` ones among `(B, T)` values by straight lines. An item with none gets its `default`."""
    count = values.shape[1]
    times = torch.arange(count, device=values.device).expand_as(values)
    earlier = times.masked_fill(~known, -1).cummax(1).values
    later = times.masked_fill(~known, count).flip(1).cummin(1).values.flip(1)
    earlier = torch.where(earlier < 0, later, earlier).clamp(max=count - 1)
    later = torch.where(later == count, earlier, later)
    share = (times - earlier) / (later - earlier).clamp(min=1)
    filled = torch.lerp(values.gather(1, earlier), values.gather(1, later), share.to(values.dtype))
    return torch.where(known.any(1, keepdim=True), filled, default)


def _median(values: Tensor) -> Tensor:
    padded = F.pad(values, (MEDIAN_FRAMES // 2,) * 2, mode="replicate")
    return padded.unfold(1, MEDIAN_FRAMES, 1).median(-1).values
