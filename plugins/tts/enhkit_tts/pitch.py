"""The pitch of speech by YIN (de Cheveigné and Kawahara, 2002), frame by frame."""

import math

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
#: The share of the usual difference that a frame's best lag may leave: for its pitch to be trusted, and for it to
#: count as voiced. The second is generous, since a breathy vowel sounds better from pulses than from noise.
CLEAR_APERIODICITY = 0.35
VOICED_APERIODICITY = 0.55
#: A frame this far below the loudest is a pause, whatever hums in it.
PAUSE_DB = 40
#: Added to a lag's aperiodicity for each octave: of its length, against multiples of the period, and of its
#: distance from the item's usual period, against jumps.
LENGTH_COST = 0.04
JUMP_COST = 0.15
#: Frames in the median that takes out single errors.
MEDIAN_FRAMES = 5


@torch.no_grad()
def track_pitch(waveform: Tensor, rate: int, hop: int) -> tuple[Tensor, Tensor]:
    """`(B, N)` to the pitch in Hz and whether the frame is voiced, both `(B, 1 + N // hop)`, for centred frames.

    Between voiced frames the pitch is interpolated, so it is usable everywhere.
    """
    step = math.gcd(hop, max(rate // SUFFICIENT_RATE, 1))
    waveform = waveform[:, : waveform.shape[1] // step * step].unflatten(1, (-1, step)).mean(-1)
    rate //= step
    hop //= step
    shortest = rate // HIGHEST_HZ
    aperiodicity, energy = _aperiodicity(waveform.float(), rate, hop)
    octaves = torch.arange(shortest, aperiodicity.shape[-1] - 1, device=waveform.device).log2()
    cost = aperiodicity[..., shortest:-1] + LENGTH_COST * octaves
    sounding = energy > energy.amax(1, keepdim=True) * 10 ** (-PAUSE_DB / 10)

    def best_lags(cost: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's period in octaves above one sample, and the aperiodicity that is left there."""
        lags = shortest + cost.argmin(-1, keepdim=True)
        before, at, after = (aperiodicity.gather(-1, lags + step)[..., 0] for step in (-1, 0, 1))
        vertex = (before - after) / (2 * (before - 2 * at + after)).clamp(min=1e-9)
        return (lags[..., 0] + vertex.clamp(-1, 1)).log2(), at.masked_fill(~sounding, 1)

    periods, left = best_lags(cost)
    clear_periods = periods.masked_fill(left >= CLEAR_APERIODICITY, torch.nan)
    usual = clear_periods.nanmedian(1, keepdim=True).values.nan_to_num(math.log2(rate / TYPICAL_HZ))
    periods, left = best_lags(cost + JUMP_COST * (octaves - usual[..., None]).abs())
    periods = _median(_fill_gaps(periods, left < CLEAR_APERIODICITY, usual))
    return rate / periods.exp2(), _median(left) < VOICED_APERIODICITY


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
    difference = (energies[..., :1] + energies - 2 * correlation).clamp(min=1e-12)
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
