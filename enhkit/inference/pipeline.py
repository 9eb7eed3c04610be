"""The one path from a recording to its estimates, for arrays, files and streams."""

import math
from dataclasses import dataclass

import numpy as np

from enhkit.audio.samples import check_limits
from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunks import CHUNK_SECONDS, Chunks
from enhkit.inference.declipping import Declipped
from enhkit.inference.filters import RoundTrip
from enhkit.inference.hops import Hops
from enhkit.inference.lanes import Lane, Networks, Rows, count_out_channels
from enhkit.inference.ordered_chunks import OrderedChunks
from enhkit.inference.passes import Pass
from enhkit.inference.rates import Resampled
from enhkit.inference.stage import Queue, Stage
from enhkit.inference.survey import Survey
from enhkit.traits import Traits


@dataclass(frozen=True)
class Settings:
    """How a recording is to be run. Nothing is lowered by more than the factor `floor`."""

    rate: int
    floor: float = 0.0
    chunk_seconds: float = CHUNK_SECONDS
    workers: int = 1
    #: For an engine that surveys: this recording's survey, and whether this is its first pass.
    survey: Survey | None = None
    first_pass: bool = False


class Pipeline:
    """All the stages of one recording of `channels`. It is a `Stage` itself."""

    def __init__(self, networks: Networks, channels: int, settings: Settings) -> None:
        traits = networks.engine.traits
        check_limits(settings.rate, channels, "the audio")
        _check_channels(traits, channels)
        rate = int(settings.rate)
        self._innermost: Hops | Chunks | OrderedChunks | Pass
        if settings.survey is not None:
            self._innermost = Pass(settings.survey, settings.first_pass, traits, channels, settings.chunk_seconds)
        elif runs_live(traits, channels):
            self._innermost = Hops(networks, channels)
        elif _has_free_order(traits):
            self._innermost = OrderedChunks(networks, channels, settings.chunk_seconds)
        else:
            self._innermost = Chunks(networks, channels, settings.chunk_seconds, settings.workers)
        stage: Stage = self._innermost
        kept = _kept_rows(traits, channels)
        if rate != traits.rate and (trip := RoundTrip(rate, traits.rate)).ratio != 1:
            stage = Resampled(stage, trip, rate, kept, traits)
        if traits.declip:
            stage = Declipped(stage, rate, channels)
        if settings.floor:
            stage = Floored(stage, settings.floor, kept)
        self.put = stage.put
        self.take = stage.take

    @property
    def lanes(self) -> list[Lane]:
        """After a `put`, what `take` will run unless it has been run with other recordings' lanes."""
        return self._innermost.lanes


class Floored:
    """Mixes some of the input back in, so that nothing is lowered by more than the factor `floor`."""

    def __init__(self, inner: Stage, floor: float, kept: Rows) -> None:
        self._inner = inner
        self._floor = floor
        self._kept = kept
        self._inputs = Queue()

    def put(self, block: np.ndarray, last: bool = False) -> None:
        self._inputs.put(block[self._kept])
        self._inner.put(block, last)

    def take(self) -> np.ndarray:
        estimates = self._inner.take()
        return (1 - self._floor) * estimates + self._floor * self._inputs.take(estimates.shape[-1])


def attenuation_floor(max_attenuation: float | None) -> float:
    """Convert a limit on attenuation to the share of the input that is mixed back into the estimate.

    Args:
        max_attenuation: In dB, or `None` for no limit.

    Returns:
        An amplitude from 0 to 1.

    Raises:
        ConfigError: The limit is negative or NaN.

    Examples:
        >>> attenuation_floor(20), attenuation_floor(None)
        (0.1, 0.0)
    """
    if max_attenuation is not None and not max_attenuation >= 0:
        raise ConfigError(f"the maximum attenuation is a number of dB, 0 or more, such as 12; not {max_attenuation}")
    return 0.0 if max_attenuation is None else 10 ** (-float(max_attenuation) / 20)


def runs_live(traits: Traits, channels: int) -> bool:
    """Whether the model goes hop by hop. A one-channel separator needs chunks to keep several channels in step."""
    return traits.causal and (not _has_free_order(traits) or traits.multichannel or channels == 1)


def latency(traits: Traits, rate: int) -> int:
    """The most samples by which a stream's output is behind its input, the hop being filled included."""
    trip = RoundTrip(rate, traits.rate)
    if trip.ratio == 1:
        return traits.latency
    return math.ceil(traits.latency / trip.ratio + trip.latency)


def _has_free_order(traits: Traits) -> bool:
    return traits.num_sources > 1 and not traits.fixed_order


def _check_channels(traits: Traits, channels: int) -> None:
    if traits.channels not in (None, channels):
        raise InputError(f"this model was built or exported for {traits.channels} channels; the audio has {channels}")
    if traits.multichannel and channels <= traits.ref_channel:
        raise InputError(f"the model's reference is channel {traits.ref_channel} (from 0); the audio has {channels}")
    if traits.out_channels and not traits.multichannel and channels > 1:
        raise InputError(f"this model takes one channel and gives {traits.out_channels}; the audio has {channels}")


def _kept_rows(traits: Traits, channels: int) -> Rows:
    """For each channel of the estimates, the mixture's channel that it stands for."""
    out_channels = count_out_channels(traits, channels)
    if out_channels == channels:
        return slice(channels)
    return [traits.ref_channel if traits.multichannel else 0] * out_channels
