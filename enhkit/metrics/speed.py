"""How fast a model runs on this machine."""

import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from enhkit.audio import AudioWarning
from enhkit.errors import InputError
from enhkit.inference import LoadedModel
from enhkit.inference.threads import live_threads
from enhkit.traits import Traits

#: The length and the RMS of the noise that a model is measured on.
SECONDS = 4
NOISE_RMS = 0.1
#: A measurement is repeated until it has taken this long.
_BUDGET_SECONDS = 0.5


def real_time_factor(run: Callable[[], object], seconds: float) -> float:
    """The median time of `run` over the `seconds` of audio that it handles. The first call warms up, unless slow."""
    times: list[float] = []
    while sum(times) < _BUDGET_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times) / seconds


def channel_axis(traits: Traits) -> tuple[int, ...]:
    """The channels of a mixture that suits the model, as part of a shape: nothing for a one-channel model."""
    if not traits.multichannel:
        return ()
    return (traits.channels or max(2, traits.ref_channel + 1),)


def describe_speed(model: LoadedModel) -> dict[str, Any]:
    """Latency, and real-time factors through the public interface: on a recording, and live, a hop at a time."""
    traits = model.traits
    rate = model.rate
    generator = np.random.default_rng(0)
    audio = NOISE_RMS * generator.standard_normal((SECONDS * rate, *channel_axis(traits)), np.float32)
    inputs: dict[str, Any] = {
        name: NOISE_RMS * generator.standard_normal(SECONDS * rate, np.float32) for name in traits.inputs
    }
    facts = {
        "rate": rate,
        "num_sources": traits.num_sources,
        "multichannel": traits.multichannel,
        "inputs": dict(traits.inputs),
        "out_channels": traits.out_channels,
        "causal": traits.causal,
        "hop_ms": 1000 * traits.hop / rate,
        "latency_ms": None,
        "backend": model.backend,
    }
    try:
        with warnings.catch_warnings(action="ignore", category=AudioWarning):  # Such as that noise holds no speech.
            facts["real_time_factor"] = real_time_factor(lambda: model.separate(audio, rate, **inputs), SECONDS)
    except InputError:
        if not traits.named("once"):
            raise
        return facts | {"real_time_factor": None}  # It refuses noise as a sample of a voice.
    if traits.causal:
        stream = model.stream(rate, **{name: inputs[name] for name in traits.named("once")})
        block = audio[: traits.hop]
        aligned = {name: inputs[name][: traits.hop] for name in traits.named("aligned")}
        facts["latency_ms"] = 1000 * stream.latency / rate
        with live_threads(model):
            live_factor = real_time_factor(lambda: stream.push(block, **aligned), traits.hop / rate)
        facts["stream_real_time_factor"] = live_factor
    return facts
