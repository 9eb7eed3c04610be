"""MVDR driven by a one-channel denoiser, for any array and with no training."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch

from enhkit.audio import map_segments
from enhkit.decoders.stft import StftDecoder
from enhkit.dsp import power
from enhkit.encoders.stft import StftEncoder
from enhkit.errors import ConfigError, InputError
from enhkit.inference import LoadedModel
from enhkit.inference.pipeline import attenuation_floor
from enhkit.spatial.beamformers import apply_beamformer, mvdr_souden
from enhkit.spatial.covariances import covariance

SEGMENT_SECONDS, CONTEXT_SECONDS = 10, 2
HOP_SECONDS, HOPS_A_WINDOW = 0.032, 4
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
    frames, speech = (encoder(torch.from_numpy(signal.T)) for signal in (samples, denoised))
    speech_power, noise_power = power(speech).sum(0), power(frames - speech).sum(0)
    mask = speech_power / (speech_power + noise_power + 1e-30)
    weights = mvdr_souden(covariance(frames, mask), covariance(frames, 1 - mask))
    return StftDecoder(encoder)(apply_beamformer(weights, frames))[: len(samples), None].numpy()
