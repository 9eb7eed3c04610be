"""Recordings of several channels, for networks that take one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from enhkit.inference.chunker import map_chunks
from enhkit.inference.stft import Stft
from enhkit.spatial.mixdown import align_channels, downmix

#: `downmix_blocks` aligns the channels anew for each chunk.
CHUNK_SECONDS = 10
CONTEXT_SECONDS = 1
#: The STFT of the Wiener masks.
HOP_SECONDS = 0.016
HOPS_PER_WINDOW = 4
_TINY = 1e-30


def downmix_blocks(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Mix a recording down to one channel as `enhkit.spatial.downmix` does, in bounded memory.

    Args:
        blocks: Float `(samples, channels)` or `(samples,)`.
        rate: The sample rate in Hz.

    Yields:
        Blocks `(samples,)`, as many samples in all.
    """
    remaining = iter(blocks)
    if (first := next(remaining, None)) is None:
        return
    mix = partial(downmix, rate=rate)
    blocks = chain([first], remaining)
    if first.ndim == 1 or first.shape[1] == 1:
        yield from map(mix, blocks)
    else:
        yield from map_chunks(mix, blocks, round(CHUNK_SECONDS * rate), round(CONTEXT_SECONDS * rate))


def separate_channels(separate: Callable[[np.ndarray], np.ndarray], mixture: np.ndarray, rate: int) -> np.ndarray:
    """Each source in each channel, `(C, N)` to `(S, C, N)`, by a one-channel separator, `(N,)` to `(S, N)`.

    Run on each channel apart, it could order the talkers differently in each. So the downmix is separated, and fitted
    to each channel. What else the channel holds is shared among the sources by their Wiener masks.
    """
    stft = Stft.hann(round(HOP_SECONDS * rate), HOPS_PER_WINDOW)
    size = mixture.shape[1]
    alignment = align_channels(mixture.T, rate)
    mono = alignment.mix(mixture.T)
    estimates = separate(mono)
    parts = np.concatenate([estimates, [mono - estimates.sum(0)]])  # The sources, then what belongs to none.

    images = np.empty((len(estimates), *mixture.shape), np.float32)
    for lag in np.unique(alignment.lags):
        delayed = np.pad(parts, ((0, 0), (lag, 0)))[:, :size]
        power = np.square(np.abs(stft.analyse(delayed)))
        masks = power[:-1] / (power.sum(0) + _TINY)
        delayed_mono = delayed.sum(0)
        energy = max(float(delayed_mono @ delayed_mono), _TINY)
        for channel in np.flatnonzero(alignment.lags == lag):
            gain = float(mixture[channel] @ delayed_mono) / energy
            rest = stft.analyse(mixture[channel] - gain * delayed_mono)
            images[:, channel] = gain * delayed[:-1] + stft.synthesise(masks * rest, size)
    return images
