"""ξ for a recording of any length, in the author's framing: frame 0 starts at sample 0, and there are ceil(N / hop)."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enhkit.inference import at_model_rate, in_chunks
from enhkit_deepxi.network import XiNetwork

#: A recording is processed this many frames at a time, which bounds the memory.
SEGMENT_FRAMES = 1024
#: What a non-causal network also sees on either side of those frames.
CONTEXT_FRAMES = 128

#: Takes a segment of one channel and a slice of its frames, and gives their linear ξ, `(frames, bins)`.
#: It is called for one segment after another.
XiSource = Callable[[np.ndarray, slice], np.ndarray]


@dataclass
class Estimate:
    """Consecutive frames of one channel: linear ξ and the mixture's power, each `(frames, bins)`."""

    xi: np.ndarray
    power: np.ndarray

    @cached_property
    def xi_db(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 10 * np.log10(self.xi)


def estimates(
    network: XiNetwork, blocks: Iterable[np.ndarray], rate: int, given: XiSource | None = None
) -> Iterator[Estimate]:
    """Estimate ξ for one channel's blocks, `(samples,)`. With `given`, ξ comes from there and not from the network."""
    source = given or _from_network(network)
    transform = network.transform
    hop = transform.hop
    context = CONTEXT_FRAMES * hop
    resampled = at_model_rate(blocks, rate, transform.rate)
    for chunk in in_chunks(resampled, SEGMENT_FRAMES * hop, context, context):
        frames = slice(chunk.own.start // hop, math.ceil(chunk.own.stop / hop))
        spectra = transform.analyse(chunk.samples[chunk.own.start :], frames.stop - frames.start)
        yield Estimate(source(chunk.samples, frames), np.square(np.abs(spectra)))


def _from_network(network: XiNetwork) -> XiSource:
    run = network.start()
    hop = network.transform.hop

    def source(segment: np.ndarray, frames: slice) -> np.ndarray:
        start = frames.start + network.early
        stop = frames.stop + network.early
        segment = np.pad(segment, (0, max(stop * hop - len(segment), 0)))
        if network.causal:  # It keeps its state, so it gets only the hops that are new to it.
            first_hop = start if frames.start else 0
            xi_db = run(segment[first_hop * hop : stop * hop])[start - stop :]
        else:
            xi_db = run(segment)[start:stop]
        return np.exp(xi_db * np.float32(np.log(10) / 10))

    return source
