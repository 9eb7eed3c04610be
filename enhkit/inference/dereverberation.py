"""Iterative WPE for recordings of any length.

It is `enhkit.spatial.wpe` in NumPy, arranged for speed: importing torch takes longer than a short recording does.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunker import map_chunks
from enhkit.inference.stft import Stft

HOP_SECONDS, HOPS_A_WINDOW = 0.008, 4
CHUNK_HOPS, CONTEXT_HOPS = 2500, 256
#: The share of the statistics so far that the next chunk keeps.
MEMORY = 0.8
#: The weakest power that counts, relative to the strongest in the same bin.
FLOOR = 1e-6
LOADING = 1e-10
#: A filter with more weights than this share of the frames predicts the speech too, and removes it.
WEIGHTS_A_FRAME = 1 / 8
MAX_WEIGHTS, MAX_LAG = 192, 100
_CACHED_VALUES = 1 << 16


def dereverb_blocks(
    blocks: Iterable[np.ndarray], rate: int, taps: int = 10, delay: int = 6, iterations: int = 3
) -> Iterator[np.ndarray]:
    """Float blocks `(samples, channels)` to as many samples and channels with less late reverberation.

    `taps` and `delay` count frames, which are 8 ms apart at any rate; the default delay keeps the early reflections.
    A very short recording gets fewer taps.
    """
    if min(taps, delay, iterations) < 1 or taps + delay > MAX_LAG:
        raise ConfigError(f"taps, delay and iterations must be at least 1, and taps + delay at most {MAX_LAG}")
    hop = round(HOP_SECONDS * rate)
    return map_chunks(_Wpe(hop, taps, delay, iterations), blocks, CHUNK_HOPS * hop, CONTEXT_HOPS * hop)


class _Wpe:
    """Dereverberates one recording's chunks in order, each with the statistics of those before it."""

    def __init__(self, hop: int, taps: int, delay: int, iterations: int) -> None:
        self.stft = Stft(np.blackman(HOPS_A_WINDOW * hop + 1)[:-1], hop)
        self.taps = taps
        self.delay = delay
        self.iterations = iterations
        self.statistics: np.ndarray | None = None

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        size, channels = samples.shape
        if channels * self.taps > MAX_WEIGHTS:
            advice = f"use at most {MAX_WEIGHTS // channels} taps" if channels <= MAX_WEIGHTS else "keep fewer channels"
            raise InputError(f"{channels} channels × {self.taps} taps is more than {MAX_WEIGHTS}; {advice}")
        if self.statistics is None:
            self.taps = min(self.taps, int(WEIGHTS_A_FRAME * size / self.stft.hop / channels))
            if not self.taps:
                return samples
            rows = (1 + self.taps) * channels
            self.statistics = np.zeros((len(self.stft.window) // 2 + 1, rows, rows), np.complex128)
        spectra = np.stack([self.stft.analyse(channel).T for channel in samples.T], 1)  # (F, C, T)
        heard = np.asarray(spectra.any((0, 1)))
        step = max(1, _CACHED_VALUES // (2 * self.statistics.shape[1] * len(heard)))
        for start in range(0, len(spectra), step):
            bins = slice(start, start + step)
            spectra[bins] = self._subtract_prediction(spectra[bins], heard, self.statistics[bins]) * heard
        return np.stack([self.stft.synthesise(spectra[:, channel].T, size) for channel in range(channels)], 1)

    def _subtract_prediction(self, spectra: np.ndarray, heard: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """`(bins, C, T)` without what its past predicts; updates `statistics`.

        Real and imaginary parts are stacked, because BLAS takes half the time for a real matrix times its transpose.
        """
        bins, channels, count = spectra.shape
        stack: np.ndarray = np.zeros((bins, 2, 1 + self.taps, channels, count))
        stack[:, 0, 0], stack[:, 1, 0] = spectra.real, spectra.imag
        for tap, lag in enumerate(range(self.delay, self.delay + self.taps), 1):
            stack[:, :, tap, :, lag:] = stack[:, :, 0, :, :-lag]
        estimate, stack = stack[:, :, 0].reshape(bins, -1, count), stack.reshape(bins, -1, count)
        rows, identity = stack.shape[1] // 2, np.broadcast_to(np.eye(channels), (bins, channels, channels))
        for _ in range(self.iterations):
            power = np.einsum("bct,bct->bt", estimate, estimate)
            power = np.maximum(power, FLOOR * power.max(1, keepdims=True) + 1e-60)
            weighted = stack * (heard / np.sqrt(power))[:, None]
            gram = weighted @ weighted.swapaxes(1, 2)
            real, imag = gram[:, :rows, :rows] + gram[:, rows:, rows:], gram[:, rows:, :rows] - gram[:, :rows, rows:]
            total = MEMORY * statistics + real + 1j * imag
            past = total[:, channels:, channels:]
            loading = (LOADING * np.trace(past, axis1=1, axis2=2).real + 1e-60)[:, None, None] * np.eye(rows - channels)
            filters = np.linalg.solve(past + loading, total[:, channels:, :channels])
            error = np.concatenate([identity, -filters.conj().swapaxes(1, 2)], 2)
            estimate = np.block([[error.real, -error.imag], [error.imag, error.real]]) @ stack
        statistics[:] = total
        return estimate[:, :channels] + 1j * estimate[:, channels:]
