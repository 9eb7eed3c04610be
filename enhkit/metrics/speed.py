"""How fast a model runs on this machine."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from enhkit.inference import LoadedModel

SECONDS = 4
_BUDGET_SECONDS = 0.5


def real_time_factor(run: Callable[[], object], seconds: float) -> float:
    """The median time of `run` over the `seconds` of audio that it handles. The first call warms up, unless slow."""
    times: list[float] = []
    while sum(times) < _BUDGET_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times) / seconds


def describe_speed(model: LoadedModel) -> dict[str, Any]:
    """Latency, and real-time factors through the public interface: on a recording, and live, a hop at a time."""
    traits, rate = model.traits, model.rate
    channels = (traits.channels or max(2, traits.ref_channel + 1),) if traits.multichannel else ()
    audio = np.random.default_rng(0).normal(0, 0.1, (SECONDS * rate, *channels)).astype(np.float32)
    facts = {
        "rate": rate,
        "num_sources": traits.num_sources,
        "multichannel": traits.multichannel,
        "causal": traits.causal,
        "hop_ms": 1000 * traits.hop / rate,
        "latency_ms": None,
        "backend": model.backend,
        "real_time_factor": real_time_factor(lambda: model.separate(audio, rate), SECONDS),
    }
    if traits.causal:
        stream, block = model.stream(rate), audio[: traits.hop]
        facts["latency_ms"] = 1000 * stream.latency / rate
        facts["stream_real_time_factor"] = real_time_factor(lambda: stream.push(block), traits.hop / rate)
    return facts
