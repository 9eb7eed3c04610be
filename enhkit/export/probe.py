"""The test signals that a model is traced and verified on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from enhkit.audio import find_audio, read_audio
from enhkit.interfaces import Runnable
from enhkit.layers import State
from enhkit.models.calibration import SAMPLE_SPEECH

#: The buzz is a sawtooth, whose cycles a sample lie within this range above the lowest: 96 to 256 Hz at 16 kHz.
_LOWEST_PITCH = 0.006
_PITCH_RANGE = 0.01
#: The level's logarithm is a cosine around this mean, which turns by so many radians over the signal.
_MEAN_LOG_LEVEL = -1.5
_LEVEL_RADIANS = 15
_NOISE_GAIN = 0.2  # Of `probe_signal`, in `probe_speech`.
_SAMPLE_SECONDS = 2  # Of a `once` input.


def probe_signal(*shape: int, seed: int = 0) -> Tensor:
    """Noise and a buzz whose level swings by 40 dB, with digital silence in the seventh tenth of the last axis."""
    generator = torch.Generator().manual_seed(seed)
    size = shape[-1]
    steps = torch.arange(size)
    pitch = _LOWEST_PITCH + _PITCH_RANGE * torch.rand(*shape[:-1], 1, generator=generator)
    buzz = (steps * pitch).frac() - 0.5
    level = 10 ** (_MEAN_LOG_LEVEL + torch.cos(steps * (_LEVEL_RADIANS / max(size, 1))))
    signal = level * (buzz + 0.5 * torch.randn(shape, generator=generator))
    signal[..., size * 6 // 10 : size * 7 // 10] = 0
    return signal


def probe_speech(rate: int, size: int) -> np.ndarray:
    """Speech in `probe_signal`, and silent where that is. A denoiser may leave only rounding errors of pure noise."""
    noise = probe_signal(size).numpy()
    recording, _ = read_audio(find_audio(SAMPLE_SPEECH)[0], rate)
    speech = np.resize(recording[:, 0], size)
    return np.where(noise == 0, 0, speech + _NOISE_GAIN * noise)


@torch.no_grad()
def probe_inputs(model: Runnable, channels: int, size: int, batch: int = 1) -> dict[str, Tensor]:
    """All that a graph takes but its state, for `size` samples: `audio`, and each input by its name.

    `channels` counts only if the model is multichannel.
    """
    traits = model.traits
    signals = {"audio": probe_signal(batch, channels, size) if traits.multichannel else probe_signal(batch, size)}
    for seed, (name, kind) in enumerate(traits.inputs.items(), 1):
        if kind == "aligned":
            signals[name] = probe_signal(batch, size, seed=seed)
        else:
            sample = probe_signal(batch, _SAMPLE_SECONDS * traits.rate, seed=seed)
            signals[name] = model.embed(name, sample).contiguous()
    return signals


def run_torch(model: Runnable, signals: dict[str, Tensor], state: State | None = None) -> Tensor:
    """The model's estimates for what `probe_inputs` gives."""
    inputs = {name: signals[name] for name in model.traits.inputs}
    return model.separate(signals["audio"], None, state, **inputs)


def graph_extras(model: Runnable) -> list[str]:
    """The extras that a causal model's separator wants among its graph's outputs."""
    if not model.traits.causal:
        return []
    separator = getattr(model, "separator", None)
    return list(getattr(separator, "graph_extras", ()))


def run_step(model: Runnable, signals: dict[str, Tensor], state: State, extras: Sequence[str] = ()) -> list[Tensor]:
    """All that a causal graph gives, in its order: the estimates, the next state, any speech probability, `extras`."""
    if extras:
        found: dict[str, Tensor] = {}
        separator = model.separator  # type: ignore[attr-defined]
        with separator.register_forward_hook(lambda _module, _inputs, separation: found.update(separation.extras)):
            return [*run_step(model, signals, state), *(found[name] for name in extras)]
    if not model.traits.speech_probability:
        return [run_torch(model, signals, state), *state.tensors]
    inputs = {name: signals[name] for name in model.traits.inputs}
    estimates, probability = model.separate_and_detect(signals["audio"], state, **inputs)
    return [estimates, *state.tensors, probability]
