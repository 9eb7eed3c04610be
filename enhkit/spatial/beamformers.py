"""Beamformers: covariances `(..., F, C, C)` to weights w, `(..., F, C)`, whose output is wᴴx.

Φs is the covariance of the `speech`, Φn that of the `noise`, which is everything unwanted, and u picks `ref_channel`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import power
from enhkit.spatial.covariances import (
    LOADING,
    TINY,
    by_bin,
    covariance,
    for_double,
    load_diagonal,
    principal_vector,
    solve,
    unit_trace,
)
from enhkit.spatial.prediction import inverse_power, with_past


def apply_beamformer(weights: Tensor, frames: Tensor) -> Tensor:
    """wᴴx: weights `(..., F, C)` and frames `(..., C, T, F)` to `(..., T, F)`."""
    adjoint = for_double(weights).conj().unsqueeze(-2).to(torch.complex128)
    return (adjoint @ by_bin(frames)).squeeze(-2).mT.to(frames.dtype).to(frames.device)


def _divide(vectors: Tensor, divisor: Tensor) -> Tensor:
    """Divide by a real divisor that is zero only where the vectors are too."""
    return vectors / torch.where(divisor > TINY, divisor, 1)


def _inner(left: Tensor, right: Tensor) -> Tensor:
    return (left.conj() * right).real.sum(-1, keepdim=True)


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors.unsqueeze(-2)).sum(-1)


def mvdr_souden(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """Φn⁻¹ Φs u / trace(Φn⁻¹ Φs), which needs no steering vector (Souden, Benesty and Affes, 2010)."""
    return unit_trace(solve(noise, speech, loading))[..., ref_channel]


def relative_transfer_function(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """The speech at each microphone relative to the reference one, `(..., F, C)`, by covariance whitening."""
    steering = _times(unit_trace(load_diagonal(noise, loading)), principal_vector(speech, noise, ref_channel, loading))
    reference = steering[..., ref_channel, None]
    return _divide(steering * reference.conj(), power(reference))


def mvdr(steering: Tensor, noise: Tensor, loading: float = LOADING) -> Tensor:
    """Φn⁻¹ h / (hᴴ Φn⁻¹ h): the least noise among weights that pass the `steering` vector h undistorted."""
    whitened = solve(unit_trace(noise), steering.unsqueeze(-1), loading).squeeze(-1)
    return _divide(whitened, _inner(steering, whitened))


def mpdr(steering: Tensor, mixture: Tensor, loading: float = LOADING) -> Tensor:
    """The least output power in all: MVDR with the mixture's covariance in place of the noise's."""
    return mvdr(steering, mixture, loading)


def multichannel_wiener(
    speech: Tensor, noise: Tensor, ref_channel: int = 0, noise_weight: float = 1.0, loading: float = LOADING
) -> Tensor:
    """(Φs + μ Φn)⁻¹ Φs u. A `noise_weight` μ above 1 removes more noise and distorts more speech."""
    return solve(speech + noise_weight * noise, speech, loading)[..., ref_channel]


def gev(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """The highest output SNR, with blind analytic normalisation (Warsitz and Haeb-Umbach, 2007).

    Speech comes out with its phase at the reference microphone and its mean power over all of them.
    """
    weights = principal_vector(speech, noise, ref_channel, loading)
    steering = _times(unit_trace(load_diagonal(noise, loading)), weights)
    return _divide(weights * (power(steering).mean(-1, keepdim=True) + TINY).sqrt(), _inner(weights, steering))


def wpd(
    frames: Tensor,
    speech: Tensor,
    speech_power: Tensor,
    taps: int = 5,
    delay: int = 3,
    ref_channel: int = 0,
    loading: float = LOADING,
) -> Tensor:
    """Weighted power minimisation, which denoises and dereverberates at once (Nakatani and Kinoshita, 2019).

    `speech_power` is `(..., T, F)`. Apply the weights to `with_past(frames, taps, delay)`.
    """
    weighted = covariance(with_past(frames, taps, delay), inverse_power(speech_power, frames))
    spare = taps * frames.shape[-3]
    return mvdr_souden(F.pad(speech, (0, spare, 0, spare)), weighted, ref_channel, loading)
