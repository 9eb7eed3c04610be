"""MVDR driven by a one-channel denoiser, for any array and with no training. It needs no torch."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunker import map_chunks
from enhkit.inference.model import LoadedModel
from enhkit.inference.pipeline import attenuation_floor
from enhkit.inference.stft import Stft

CHUNK_SECONDS, CONTEXT_SECONDS = 10, 2
#: A window of 256 ms holds most of a room's response, as one steering vector for each bin assumes.
HOP_SECONDS, HOPS_A_WINDOW = 0.064, 4
#: How much more the noise that the beamformer leaves counts than the speech that it distorts.
NOISE_WEIGHT = 4
MAX_MICROPHONES = 64
#: The mask is pooled over no more microphones than this, spread evenly over the channels.
MASK_MICROPHONES = 16
#: A microphone with less than this share of the median power counts as dead.
DEAD = 1e-3
#: The share of a covariance's trace that is added to its diagonal, and a power that audio never comes near.
LOADING, TINY = 1e-7, 1e-60
_BINS_AT_A_TIME = 128


def beamform_blocks(
    blocks: Iterable[np.ndarray],
    rate: int,
    model: LoadedModel,
    max_attenuation: float | None = None,
    with_reference: bool = False,
) -> Iterator[np.ndarray]:
    """Float32 blocks `(samples, channels)` to the speech at the first live microphone, `(samples, 1)`.

    The `model` denoises up to `MASK_MICROPHONES` microphones, which gives the masks, and then the beamformer's output.
    `with_reference` adds a second channel: what that first microphone recorded.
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
    live = powers > DEAD * np.median(powers)
    if not live.any():
        return samples[:, [0, 0]]
    samples = samples[:, live] * np.sqrt(powers[live][0] / powers[live]).astype(np.float32)
    steered = _steer(samples, model, rate) if live.sum() > 1 else samples
    reference = samples[:, :1]
    speech = (1 - floor) * model.enhance(steered, rate) + floor * reference
    return np.concatenate([speech, reference], 1)


def _steer(samples: np.ndarray, model: LoadedModel, rate: int) -> np.ndarray:
    """The beamformer's output `(samples, 1)`, steered by what the `model` leaves of some microphones."""
    stft = Stft.hann(round(HOP_SECONDS * rate), HOPS_A_WINDOW)
    frames = [stft.analyse(microphone) for microphone in samples.T]
    speech_power, noise_power = np.zeros((2, *frames[0].shape))
    for channel in np.linspace(0, len(frames) - 1, min(len(frames), MASK_MICROPHONES)).round().astype(int):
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
        weights = _weights((vectors * share) @ adjoint, (vectors * (1 - share)) @ adjoint)
        steered[:, bins] = np.einsum("fc,fct->tf", weights.conj(), vectors)
    return stft.synthesise(steered, len(samples))[:, None]


def _weights(speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """MVDR, corrected for a room, whose speech has more than the one direction that MVDR passes undistorted.

    Each bin is scaled to fit the speech at the first microphone, and where little noise is there to remove,
    it moves back towards that microphone alone. Covariances are `(F, C, C)` and the weights `(F, C)`.
    """

    def form(left: np.ndarray, matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left.conj()[:, None] @ matrices @ right[..., None]

    weights = _mvdr_souden(speech, noise)
    first = np.broadcast_to(np.eye(weights.shape[1])[0], weights.shape)
    fit = form(weights, speech, first) / (form(weights, speech, weights).real + TINY)
    step = weights * fit[:, 0] - first
    cost = form(step, speech + NOISE_WEIGHT * noise, step).real + TINY
    share = -NOISE_WEIGHT * form(step, noise, first).real / cost
    return first + step * share[:, 0].clip(0, 1)


def _mvdr_souden(speech: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """`enhkit.spatial.mvdr_souden` for the first microphone."""
    power = np.einsum("fcc->f", noise).real
    loading = np.where(power > TINY, LOADING * power, 1)
    ratio = np.linalg.solve(noise + loading[:, None, None] * np.eye(noise.shape[1]), speech)
    trace = np.einsum("fcc->f", ratio).real
    return ratio[..., 0] / np.where(trace > TINY, trace, 1)[:, None]
