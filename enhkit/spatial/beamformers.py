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
    """Filter and sum the channels: wᴴx.

    Args:
        weights: The beamformer w, `(..., F, C)`.
        frames: The complex spectra x, `(..., C, T, F)`.

    Returns:
        One spectrum, `(..., T, F)`, with the type and device of `frames`.
    """
    adjoint = for_double(weights).conj().unsqueeze(-2).to(torch.complex128)
    output = (adjoint @ by_bin(frames)).squeeze(-2).mT
    return output.to(frames.dtype).to(frames.device)


def _divide(vectors: Tensor, divisor: Tensor) -> Tensor:
    """Divide by a real divisor that is zero only where the vectors are too."""
    return vectors / torch.where(divisor > TINY, divisor, 1)


def _inner(left: Tensor, right: Tensor) -> Tensor:
    """The real part of leftᴴ right, `(..., 1)`."""
    return (left.conj() * right).real.sum(-1, keepdim=True)


def _matvec(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors.unsqueeze(-2)).sum(-1)


def mvdr_souden(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """MVDR without a steering vector: Φn⁻¹ Φs u / trace(Φn⁻¹ Φs) (Souden, Benesty and Affes, 2010).

    Args:
        speech: The speech covariance Φs, `(..., F, C, C)`.
        noise: The covariance Φn of everything unwanted, `(..., F, C, C)`.
        ref_channel: The microphone whose speech is estimated, which u selects.
        loading: The share of its trace that is added to a covariance's diagonal before it is inverted.

    Returns:
        Weights `(..., F, C)`, for `apply_beamformer`.

    Examples:
        >>> import torch
        >>> from enhkit.spatial import apply_beamformer, covariance
        >>> frames = torch.randn(4, 50, 9, dtype=torch.complex64)  # 4 microphones, 50 frames, 9 bins
        >>> mask = torch.rand(50, 9)
        >>> weights = mvdr_souden(covariance(frames, mask), covariance(frames, 1 - mask))
        >>> apply_beamformer(weights, frames).shape
        torch.Size([50, 9])
    """
    return unit_trace(solve(noise, speech, loading))[..., ref_channel]


def relative_transfer_function(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """Estimate the steering vector by covariance whitening.

    Args:
        speech: The speech covariance Φs, `(..., F, C, C)`.
        noise: The noise covariance Φn, `(..., F, C, C)`.
        ref_channel: The reference microphone.
        loading: As for `mvdr_souden`.

    Returns:
        The speech at each microphone relative to the reference one, `(..., F, C)`.
    """
    loaded_noise = unit_trace(load_diagonal(noise, loading))
    steering = _matvec(loaded_noise, principal_vector(speech, noise, ref_channel, loading))
    reference = steering[..., ref_channel, None]
    return _divide(steering * reference.conj(), power(reference))


def mvdr(steering: Tensor, noise: Tensor, loading: float = LOADING) -> Tensor:
    """Minimum variance distortionless response: Φn⁻¹ h / (hᴴ Φn⁻¹ h).

    Args:
        steering: The steering vector h, `(..., F, C)`, as from `relative_transfer_function`.
        noise: The noise covariance Φn, `(..., F, C, C)`.
        loading: As for `mvdr_souden`.

    Returns:
        The weights, `(..., F, C)`, that leave the least noise among all that pass h undistorted.
    """
    whitened = solve(unit_trace(noise), steering.unsqueeze(-1), loading).squeeze(-1)
    return _divide(whitened, _inner(steering, whitened))


def mpdr(steering: Tensor, mixture: Tensor, loading: float = LOADING) -> Tensor:
    """Minimum power distortionless response: MVDR with the mixture's covariance in place of the noise's.

    Args:
        steering: The steering vector, `(..., F, C)`.
        mixture: The mixture's covariance, `(..., F, C, C)`.
        loading: As for `mvdr_souden`.

    Returns:
        Weights `(..., F, C)`.
    """
    return mvdr(steering, mixture, loading)


def multichannel_wiener(
    speech: Tensor, noise: Tensor, ref_channel: int = 0, noise_weight: float = 1.0, loading: float = LOADING
) -> Tensor:
    """The speech-distortion-weighted multichannel Wiener filter: (Φs + μ Φn)⁻¹ Φs u.

    Args:
        speech: The speech covariance Φs, `(..., F, C, C)`.
        noise: The noise covariance Φn, `(..., F, C, C)`.
        ref_channel: The microphone whose speech is estimated, which u selects.
        noise_weight: The trade-off μ. Above 1, it removes more noise and distorts more speech.
        loading: As for `mvdr_souden`.

    Returns:
        Weights `(..., F, C)`.
    """
    return solve(speech + noise_weight * noise, speech, loading)[..., ref_channel]


def gev(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """The maximum-SNR beamformer, with blind analytic normalisation (Warsitz and Haeb-Umbach, 2007).

    Speech comes out with its phase at the reference microphone and its mean power over all of them.

    Args:
        speech: The speech covariance Φs, `(..., F, C, C)`.
        noise: The noise covariance Φn, `(..., F, C, C)`.
        ref_channel: The reference microphone.
        loading: As for `mvdr_souden`.

    Returns:
        Weights `(..., F, C)`.
    """
    weights = principal_vector(speech, noise, ref_channel, loading)
    steering = _matvec(unit_trace(load_diagonal(noise, loading)), weights)
    steering_rms = (power(steering).mean(-1, keepdim=True) + TINY).sqrt()
    return _divide(weights * steering_rms, _inner(weights, steering))


def wpd(
    frames: Tensor,
    speech: Tensor,
    speech_power: Tensor,
    taps: int = 5,
    delay: int = 3,
    ref_channel: int = 0,
    loading: float = LOADING,
) -> Tensor:
    """The convolutional beamformer WPD, which denoises and dereverberates at once (Nakatani and Kinoshita, 2019).

    Args:
        frames: The mixture's complex spectra, `(..., C, T, F)`.
        speech: The speech covariance Φs, `(..., F, C, C)`.
        speech_power: The power of the dry speech, `(..., T, F)`.
        taps: How many past frames the filter covers.
        delay: How many frames back the first of those lies.
        ref_channel: The microphone whose speech is estimated.
        loading: As for `mvdr_souden`.

    Returns:
        Weights `(..., F, (1 + taps) * C)`. Apply them to `with_past(frames, taps, delay)`.
    """
    weighted = covariance(with_past(frames, taps, delay), inverse_power(speech_power, frames))
    past_channels = taps * frames.shape[-3]
    padded_speech = F.pad(speech, (0, past_channels, 0, past_channels))  # The dry speech is in the present frame alone.
    return mvdr_souden(padded_speech, weighted, ref_channel, loading)
