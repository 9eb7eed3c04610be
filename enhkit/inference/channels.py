"""Recordings of several channels, for networks that take one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from enhkit.inference.chunker import map_chunks
from enhkit.inference.stft import Stft
from enhkit.spatial.mixdown import align_channels, downmix

#: `downmix_blocks` aligns the channels anew for each chunk.
CHUNK_SECONDS, CONTEXT_SECONDS = 10, 1
HOP_SECONDS, HOPS_A_WINDOW = 0.016, 4
_TINY = 1e-30


def downmix_blocks(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """`enhkit.spatial.downmix` in bounded memory: blocks `(samples, channels)` to blocks `(samples,)`."""
    remaining = iter(blocks)
    if (first := next(remaining, None)) is None:
        return
    mix = partial(downmix, rate=rate)
    if first.ndim == 1 or first.shape[1] == 1:
        yield from map(mix, chain([first], remaining))
    else:
        yield from map_chunks(
            mix, chain([first], remaining), round(CHUNK_SECONDS * rate), round(CONTEXT_SECONDS * rate)
        )


def separate_channels(separate: Callable[[np.ndarray], np.ndarray], mixture: np.ndarray, rate: int) -> np.ndarray:
    """Each source in each channel, `(C, N)` to `(S, C, N)`, by a one-channel separator, `(N,)` to `(S, N)`.

    Run on each channel apart, it could order the talkers differently in each. So the downmix is separated, and fitted
    to each channel. What else the channel holds is shared among the sources by their Wiener masks.
    """
    stft = Stft.hann(round(HOP_SECONDS * rate), HOPS_A_WINDOW)
    size = mixture.shape[1]
    alignment = align_channels(mixture.T, rate)
    mono = alignment.mix(mixture.T)
    estimates = separate(mono)
    parts = np.concatenate([estimates, [mono - estimates.sum(0)]])  # The sources, then what belongs to none.

    images = np.empty((len(estimates), *mixture.shape), np.float32)
    for lag in np.unique(alignment.lags):
        late = np.pad(parts, ((0, 0), (lag, 0)))[:, :size]
        power = np.square(np.abs(stft.analyse(late)))
        masks = power[:-1] / (power.sum(0) + _TINY)
        late_mono = late.sum(0)
        energy = max(float(late_mono @ late_mono), _TINY)
        for channel in np.flatnonzero(alignment.lags == lag):
            gain = float(mixture[channel] @ late_mono) / energy
            rest = stft.analyse(mixture[channel] - gain * late_mono)
            images[:, channel] = gain * late[:-1] + stft.synthesise(masks * rest, size)
    return images
