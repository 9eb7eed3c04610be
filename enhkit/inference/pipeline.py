"""The one path from a recording to its estimates, for arrays, files and streams."""

import math
from fractions import Fraction

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunks import Chunks
from enhkit.inference.engine import Engine, Traits
from enhkit.inference.filters import RoundTrip
from enhkit.inference.hops import Hops
from enhkit.inference.rates import Resampled
from enhkit.inference.stage import Queue, Stage


class Floored:
    """Mixes some of the input back in, so that nothing is lowered by more than the factor `floor`."""

    def __init__(self, inner: Stage, floor: float, kept: slice) -> None:
        self._inner, self._floor, self._kept, self._inputs = inner, floor, kept, Queue()

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        self._inputs.put(block[self._kept])
        estimates = self._inner.push(block, last)
        return (1 - self._floor) * estimates + self._floor * self._inputs.take(estimates.shape[-1])


def attenuation_floor(max_attenuation: float | None) -> float:
    if max_attenuation is not None and not max_attenuation >= 0:
        raise ConfigError(f"the maximum attenuation is a number of dB, 0 or more, such as 12; not {max_attenuation}")
    return 0.0 if max_attenuation is None else 10 ** (-float(max_attenuation) / 20)


def runs_live(traits: Traits, channels: int) -> bool:
    """Whether the model goes hop by hop. A one-channel separator needs chunks to keep several channels in step."""
    return traits.causal and (traits.num_sources == 1 or traits.fixed_order or traits.multichannel or channels == 1)


def latency(traits: Traits, rate: int) -> int:
    """The most samples by which a stream's output is behind its input, the hop being filled included."""
    trip = RoundTrip(rate, traits.rate)
    own = Fraction(traits.delay + traits.hop)
    return math.ceil(own if trip.ratio == 1 else own / trip.ratio + trip.latency)


def build_pipeline(engine: Engine, rate: int, channels: int, floor: float, chunk_seconds: float) -> Stage:
    traits = engine.traits
    if traits.channels not in (None, channels):
        raise InputError(f"this graph was exported for {traits.channels} channels, and the audio has {channels}")
    if traits.multichannel and channels <= traits.ref_channel:
        raise InputError(f"the model's reference is channel {traits.ref_channel} (from 0); the audio has {channels}")
    kept = slice(traits.ref_channel, traits.ref_channel + 1) if traits.multichannel else slice(None)
    stage: Stage = Hops(engine, channels) if runs_live(traits, channels) else Chunks(engine, channels, chunk_seconds)
    if rate != traits.rate and (trip := RoundTrip(rate, traits.rate)).ratio != 1:
        stage = Resampled(stage, trip, rate, kept, traits)
    return Floored(stage, floor, kept) if floor else stage
