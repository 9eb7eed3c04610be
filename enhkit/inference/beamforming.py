"""MVDR driven by a one-channel denoiser, for any array and with no training. It needs no torch."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunker import map_chunks
from enhkit.inference.model import LoadedModel
from enhkit.inference.pipeline import attenuation_floor
from enhkit.inference.stft import Stft

CHUNK_SECONDS = 10
CONTEXT_SECONDS = 2
#: A window of 256 ms holds most of a room's response, as one steering vector for each bin assumes.
HOP_SECONDS = 0.064
HOPS_PER_WINDOW = 4
#: How much more the noise that the beamformer leaves counts than the speech that it distorts.
NOISE_WEIGHT = 4
MAX_MICROPHONES = 64
#: The mask is pooled over no more microphones than this, spread evenly over the channels.
MASK_MICROPHONES = 16
#: A microphone with less than this share of the median power counts as dead.
DEAD_SHARE = 1e-3
#: Diagonal loading: the share of a covariance's trace that is added to its diagonal.
LOADING = 1e-7
TINY = 1e-60  # A power that audio never comes near.
_BINS_AT_A_TIME = 128


def beamform_blocks(
    blocks: Iterable[np.ndarray],
    rate: int,
    model: LoadedModel,
    max_attenuation: float | None = None,
    with_reference: bool = False,
) -> Iterator[np.ndarray]:
    """Combine the microphones of any array by MVDR beamforming, and denoise the result.

    Args:
        blocks: The recording, float32 `(samples, channels)`, with up to 64 channels.
        rate: Its sample rate in Hz.
        model: A one-channel denoiser. It cleans up to 16 microphones, which gives the masks of speech and noise,
            and then the beamformer's output.
        max_attenuation: The most, in dB, by which noise is lowered.
        with_reference: Add a second channel: what the reference microphone recorded.

    Returns:
        Blocks `(samples, 1)` of the speech at the reference microphone, which is the first that is not dead.

    Raises:
        ConfigError: The model is multichannel, takes further inputs or gives several sources.
    """
    model.check_enhances()
    if model.traits.multichannel:
        raise ConfigError(f"{model.name} already combines the microphones; run it without --beamform")
    if names := ", ".join(model.traits.inputs):
        raise ConfigError(f"{model.name} takes {names}, which beamforming cannot pass on; run it without --beamform")
    beamform = partial(_enhance, rate=rate, model=model, floor=attenuation_floor(max_attenuation))
    results = map_chunks(beamform, blocks, round(CHUNK_SECONDS * rate), round(CONTEXT_SECONDS * rate))
    return results if with_reference else (block[:, :1] for block in results)


def _enhance(samples: np.ndarray, rate: int, model: LoadedModel, floor: float) -> np.ndarray:
    """The speech and the reference microphone, `(samples, 2)`."""
    if samples.shape[1] > MAX_MICROPHONES:
        raise InputError(f"beamforming takes up to {MAX_MICROPHONES} channels, not {samples.shape[1]}")
    powers = np.square(samples).mean(0, dtype=np.float64)
    live = powers > DEAD_SHARE * np.median(powers)
    if not live.any():
        return samples[:, [0, 0]]
    to_reference_level = np.sqrt(powers[live][0] / powers[live]).astype(np.float32)
    samples = samples[:, live] * to_reference_level
    steered = _steer(samples, model, rate) if live.sum() > 1 else samples
    reference = samples[:, :1]
    speech = (1 - floor) * model.enhance(steered, rate) + floor * reference
    return np.concatenate([speech, reference], 1)


def _steer(samples: np.ndarray, model: LoadedModel, rate: int) -> np.ndarray:
    """The beamformer's output `(samples, 1)`, steered by what the `model` leaves of some microphones."""
    stft = Stft.hann(round(HOP_SECONDS * rate), HOPS_PER_WINDOW)
    frames = [stft.analyse(microphone) for microphone in samples.T]
    speech_power = np.zeros(frames[0].shape)
    noise_power = np.zeros(frames[0].shape)
    mask_channels = np.linspace(0, len(frames) - 1, min(len(frames), MASK_MICROPHONES))
    for channel in mask_channels.round().astype(int):
        speech = stft.analyse(model.enhance(samples[:, channel], rate))
        speech_power += np.square(np.abs(speech))
        noise_power += np.square(np.abs(frames[channel] - speech))
    mask = speech_power / (speech_power + noise_power + TINY)

    steered = np.empty_like(frames[0])
    for start in range(0, mask.shape[1], _BINS_AT_A_TIME):
        bins = slice(start, start + _BINS_AT_A_TIME)
        vectors = np.stack([noisy[:, bins].T for noisy in frames], 1, dtype=np.complex128)  # (F, C, T)
        share = mask[:, bins].T[:, None]
        adjoint = vectors.conj().swapaxes(1, 2)
        speech_covariance = (vectors * share) @ adjoint
        noise_covariance = (vectors * (1 - share)) @ adjoint
        weights = _weights(speech_covariance, noise_covariance)
        steered[:, bins] = np.einsum("fc,fct->tf", weights.conj(), vectors)
    return stft.synthesise(steered, len(samples))[:, None]


def _weights(speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """MVDR weights `(F, C)` from covariances `(F, C, C)`, corrected for reverberation.

    MVDR passes one direction undistorted, but in a room speech comes from many. So each bin is scaled to fit the
    speech at the first microphone. Where there is little noise, it also moves back towards that microphone alone.
    """
    weights = _mvdr_souden(speech, noise)
    first_only = np.broadcast_to(np.eye(weights.shape[1])[0], weights.shape)
    scale = _product(weights, speech, first_only) / (_product(weights, speech, weights).real + TINY)
    step = weights * scale[:, 0] - first_only
    # The share of this step that minimises the distortion plus NOISE_WEIGHT times the noise.
    curvature = _product(step, speech + NOISE_WEIGHT * noise, step).real + TINY
    share = -NOISE_WEIGHT * _product(step, noise, first_only).real / curvature
    return first_only + step * share[:, 0].clip(0, 1)


def _product(left: np.ndarray, matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᴴ · matrix · right in each bin, `(F, 1, 1)`."""
    return left.conj()[:, None] @ matrices @ right[..., None]


def _mvdr_souden(speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """`enhkit.spatial.mvdr_souden` for the first microphone."""
    power = np.einsum("fcc->f", noise).real
    loading = np.where(power > TINY, LOADING * power, 1)
    ratio = np.linalg.solve(noise + loading[:, None, None] * np.eye(noise.shape[1]), speech)
    trace = np.einsum("fcc->f", ratio).real
    return ratio[..., 0] / np.where(trace > TINY, trace, 1)[:, None]
