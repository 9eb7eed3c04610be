"""MVDR driven by a one-channel denoiser, for any array and with no training."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from enhkit.audio import map_segments
from enhkit.decoders.stft import StftDecoder
from enhkit.dsp import power
from enhkit.encoders.stft import StftEncoder
from enhkit.errors import ConfigError, InputError
from enhkit.inference import LoadedModel
from enhkit.inference.pipeline import attenuation_floor
from enhkit.spatial.beamformers import apply_beamformer, mvdr_souden
from enhkit.spatial.covariances import TINY, covariance

SEGMENT_SECONDS, CONTEXT_SECONDS = 10, 2
#: A window of 256 ms holds most of a room's response, as one steering vector for each bin assumes.
HOP_SECONDS, HOPS_A_WINDOW = 0.064, 4
#: How much more the noise that the beamformer leaves counts than the speech that it distorts.
NOISE_WEIGHT = 4
MAX_MICROPHONES = 64
#: A microphone with less than this share of the median power counts as dead.
DEAD = 1e-3


def beamform_blocks(
    blocks: Iterable[np.ndarray], rate: int, model: LoadedModel, max_attenuation: float | None = None
) -> Iterator[np.ndarray]:
    """Float32 blocks `(samples, channels)` to the speech at the first live microphone, `(samples, 1)`.

    The `model` denoises each microphone, which gives the masks, and then the beamformer's output.
    """
    model.check_enhances()
    if model.traits.multichannel:
        raise ConfigError(f"{model.name} already combines the microphones; run it without --beamform")
    beamform = partial(_enhance, rate=rate, model=model, floor=attenuation_floor(max_attenuation))
    return map_segments(beamform, blocks, round(SEGMENT_SECONDS * rate), round(CONTEXT_SECONDS * rate))


def _enhance(samples: np.ndarray, rate: int, model: LoadedModel, floor: float) -> np.ndarray:
    if samples.shape[1] > MAX_MICROPHONES:
        raise InputError(f"beamforming takes up to {MAX_MICROPHONES} channels, not {samples.shape[1]}")
    powers = np.square(samples).mean(0, dtype=np.float64)
    live = powers > DEAD * np.median(powers)
    if not live.any():
        return samples[:, :1]
    samples = samples[:, live] * np.sqrt(powers[live][0] / powers[live]).astype(np.float32)
    steered = _steer(samples, model.enhance(samples, rate), rate) if live.sum() > 1 else samples
    return (1 - floor) * model.enhance(steered, rate) + floor * samples[:, :1]


def _steer(samples: np.ndarray, denoised: np.ndarray, rate: int) -> np.ndarray:
    hop = round(HOP_SECONDS * rate)
    encoder = StftEncoder(rate, HOPS_A_WINDOW * hop, hop, shape="hann")
    frames, estimates = (encoder(torch.from_numpy(signal.T)) for signal in (samples, denoised))
    speech_power, noise_power = power(estimates).sum(0), power(frames - estimates).sum(0)
    mask = speech_power / (speech_power + noise_power + 1e-30)
    weights = _weights(covariance(frames, mask), covariance(frames, 1 - mask))
    return StftDecoder(encoder)(apply_beamformer(weights, frames))[: len(samples), None].numpy()


def _weights(speech: Tensor, noise: Tensor) -> Tensor:
    """MVDR, corrected for a room, whose speech has more than the one direction that MVDR passes undistorted.

    Each bin is scaled to fit the speech at the first microphone, and where little noise is there to remove,
    it moves back towards that microphone alone.
    """

    def form(left: Tensor, matrices: Tensor, right: Tensor) -> Tensor:
        return torch.einsum("fc,fcd,fd->f", left.conj(), matrices, right)[:, None]

    weights = mvdr_souden(speech, noise)
    first = torch.eye(weights.shape[1], dtype=weights.dtype)[0].expand_as(weights)
    step = weights * form(weights, speech, first) / (form(weights, speech, weights).real + TINY) - first
    cost = form(step, speech + NOISE_WEIGHT * noise, step).real + TINY
    return first + step * (-NOISE_WEIGHT * form(step, noise, first).real / cost).clamp(0, 1)
