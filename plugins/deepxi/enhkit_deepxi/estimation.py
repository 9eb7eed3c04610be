"""ξ for a recording of any length, in the author's framing: frame 0 starts at sample 0, and there are ceil(N / hop)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enhkit.inference import at_model_rate, in_chunks
from enhkit_deepxi.network import XiNetwork

SEGMENT_FRAMES, CONTEXT_FRAMES = 1024, 128

#: From a segment of one channel and its new part to that part's linear ξ, `(frames, bins)`. It is called in order.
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
    """For one channel's blocks `(samples,)`, from the network or else from what is `given`."""
    source = given or _from_network(network)
    transform = network.transform
    hop = transform.hop
    context = CONTEXT_FRAMES * hop
    for chunk in in_chunks(at_model_rate(blocks, rate, transform.rate), SEGMENT_FRAMES * hop, context, context):
        frames = slice(chunk.own.start // hop, -(-chunk.own.stop // hop))
        spectra = transform.analyse(chunk.samples[chunk.own.start :], frames.stop - frames.start)
        yield Estimate(source(chunk.samples, frames), np.square(np.abs(spectra)))


def _from_network(network: XiNetwork) -> XiSource:
    run = network.start()
    hop = network.transform.hop

    def source(segment: np.ndarray, frames: slice) -> np.ndarray:
        start, stop = frames.start + network.early, frames.stop + network.early
        segment = np.pad(segment, (0, max(stop * hop - len(segment), 0)))
        if network.causal:  # It is given only the hops that it has not heard.
            xi_db = run(segment[(start if frames.start else 0) * hop : stop * hop])[start - stop :]
        else:
            xi_db = run(segment)[start:stop]
        return np.exp(xi_db * np.float32(np.log(10) / 10))

    return source
