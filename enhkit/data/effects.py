"""Augmentation. What is random is drawn for each item in NumPy; filters are applied to whole batches in torch."""

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

#: A room response is laid out with its direct path at this sample, and `apply_filters` takes that delay out again.
DIRECT_PATH = 32
CURVE_POINTS = 129


def change_speed(samples: np.ndarray, speed: float, quality: str = "MQ") -> np.ndarray:
    """Play `speed` times faster, which moves pitch and formants alike. `quality` is soxr's."""
    return samples if speed == 1 else soxr.resample(samples, speed, 1, quality)


def fade(samples: np.ndarray, size: int = 80) -> np.ndarray:
    """Soften both ends in place, so that a cut makes no click."""
    size = min(size, len(samples) // 2)
    ramp = np.arange(1, size + 1, dtype=np.float32) / (size + 1)
    samples[:size] *= ramp
    samples[len(samples) - size :] *= ramp[::-1]
    return samples


def fit(samples: np.ndarray, size: int) -> np.ndarray:
    """Cut `(samples,)` to `size`, or add zeros at its end."""
    return np.pad(samples[:size], (0, max(size - len(samples), 0)))


def frame_energies(samples: np.ndarray, frame: int) -> np.ndarray:
    """The energy in each whole frame of `frame` samples."""
    return np.square(samples[: len(samples) // frame * frame]).reshape(-1, frame).sum(1)


def take_turns(rng: np.random.Generator, talkers: int, size: int) -> np.ndarray:
    """Gates, `(talkers, size)`, that let talkers speak one after another, with gaps or short overlaps."""
    gates = np.zeros((talkers, size), np.float32)
    shares = rng.dirichlet([3] * (talkers + rng.integers(3))) * size
    for turn, (end, share) in enumerate(zip(shares.cumsum(), shares, strict=True)):
        gate = gates[turn % talkers, int(end - share) : int(end + rng.uniform(-0.3, 0.15) * share)]
        gate[:] = 1
        fade(gate)
    return gates


def unit_rms(samples: np.ndarray) -> np.ndarray:
    return samples / np.float32(np.sqrt(np.einsum("i,i", samples, samples) / len(samples)) + 1e-12)


def curve_hz(rate: int) -> np.ndarray:
    """The frequencies at which a curve gives its gain in dB. They rise as a square, so low ones lie close."""
    return np.linspace(0, 1, CURVE_POINTS, dtype=np.float32) ** 2 * (rate / 2)


def random_curve(rng: np.random.Generator, rate: int, depth_db: float) -> np.ndarray:
    """An equaliser: a tilt and four broad peaks or dips, each of up to about `depth_db`."""
    octaves = np.log2((curve_hz(rate) + 40) / 1000)
    centres, widths = rng.uniform(octaves[0], octaves[-1], (4, 1)), rng.uniform(0.3, 1.5, (4, 1))
    bumps = rng.uniform(-1, 1, (4, 1)) * np.exp(-0.5 * ((octaves - centres) / widths) ** 2)
    return (depth_db * (bumps.sum(0) * 0.7 + rng.uniform(-1, 1) * octaves / 3)).astype(np.float32)


def slope_curve(rate: int, corner_hz: float, order: float) -> np.ndarray:
    """A Butterworth low-pass, or a high-pass for a negative `order`."""
    steepness = 2 * order * np.log((curve_hz(rate) + 1) / corner_hz)
    return np.maximum(-10 / np.log(10) * np.logaddexp(0, steepness), -100).astype(np.float32)


def anti_alias_curve(rng: np.random.Generator, rate: int) -> np.ndarray:
    """What a resampler or a converter takes from the top of the band."""
    above = np.maximum(curve_hz(rate) / (rate / 2) - (start := rng.uniform(0.86, 0.98)), 0) / (1 - start)
    return np.maximum(-rng.uniform(10, 160) * above ** rng.uniform(1, 3), -100).astype(np.float32)


def align_response(response: np.ndarray, size: int) -> np.ndarray:
    """A room response of `size` samples with its direct path, the first strong peak, at `DIRECT_PATH` and 1."""
    strength = np.abs(response)
    onset = int(np.argmax(strength >= strength.max() / 2))
    peak = onset + int(strength[onset : onset + 8].argmax())
    aligned = np.zeros(size, np.float32)
    kept = response[max(peak - DIRECT_PATH, 0) : peak - DIRECT_PATH + size]
    aligned[max(DIRECT_PATH - peak, 0) :][: len(kept)] = kept / response[peak]
    return aligned


def no_room(size: int) -> np.ndarray:
    """The response that changes nothing."""
    return np.eye(1, size, DIRECT_PATH, np.float32)[0]


def early_part(responses: Tensor, kept: int, decay: int = 0) -> Tensor:
    """Aligned responses up to `kept` samples after the direct path, and then falling by 60 dB in `decay` more."""
    start = DIRECT_PATH + kept
    early = responses[..., : start + decay]
    if not decay:
        return early
    past = (torch.arange(early.shape[-1], device=early.device) - start).clamp(min=0)
    return early * 10 ** (-3 * past / decay)


def apply_filters(signals: Tensor, curves: Tensor | None = None, responses: Tensor | None = None) -> Tensor:
    """Equalise `(..., N)` by `(..., CURVE_POINTS)` curves and convolve it with aligned responses, without delay."""
    size = signals.shape[-1]
    padded = next_fast_len(size + (1024 if responses is None else responses.shape[-1]), real=True)
    spectra = torch.fft.rfft(signals, padded)
    if curves is not None:
        position = torch.linspace(0, 1, spectra.shape[-1], device=signals.device).sqrt() * (CURVE_POINTS - 1)
        below = position.long().clamp(max=CURVE_POINTS - 2)
        gains = 10 ** (curves / 20)
        spectra = spectra * torch.lerp(gains[..., below], gains[..., below + 1], position - below)
    if responses is not None:
        spectra = spectra * torch.fft.rfft(F.pad(responses, (0, padded - responses.shape[-1])).roll(-DIRECT_PATH, -1))
    return torch.fft.irfft(spectra, padded)[..., :size]


def rms(signals: Tensor) -> Tensor:
    """Over the last axis, which is kept."""
    return signals.square().mean(-1, keepdim=True).sqrt()


def gain_to(signals: Tensor, level_db: Tensor) -> Tensor:
    """The gain that brings each of `(..., N)` to the RMS `level_db`, `(...)`; 0 for silence."""
    level = rms(signals)
    return torch.where(level > 1e-9, 10 ** (level_db[..., None] / 20) / level, 0)
