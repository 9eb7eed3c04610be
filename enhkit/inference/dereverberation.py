"""Iterative WPE for recordings of any length.

It is `enhkit.spatial.wpe` in NumPy, arranged for speed: importing torch takes longer than a short recording does.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.chunker import map_chunks
from enhkit.inference.stft import Stft

HOP_SECONDS = 0.008
HOPS_PER_WINDOW = 4
CHUNK_HOPS = 2500
CONTEXT_HOPS = 256
#: The share of the statistics so far that the next chunk keeps.
MEMORY = 0.8
#: The weakest power that counts, relative to the strongest in the same bin.
FLOOR = 1e-6
#: Diagonal loading: the share of the covariance's trace that is added to its diagonal.
LOADING = 1e-10
TINY = 1e-60  # A power that audio never comes near.
#: A filter with more weights than this share of the frames predicts the speech too, and removes it.
WEIGHTS_PER_FRAME = 1 / 8
MAX_WEIGHTS = 192  # Channels times taps.
MAX_LAG = 100  # In frames.
#: As many bins are solved together as keep their stacked frames in the CPU's cache.
_CACHED_VALUES = 1 << 16


def dereverb_blocks(
    blocks: Iterable[np.ndarray], rate: int, taps: int = 10, delay: int = 6, iterations: int = 3
) -> Iterator[np.ndarray]:
    """Remove late reverberation by weighted prediction error (WPE), in bounded memory.

    Args:
        blocks: The recording, float `(samples, channels)`.
        rate: Its sample rate in Hz.
        taps: The length of the prediction filter in frames, which are 8 ms apart at any rate. A very short recording
            gets fewer.
        delay: Frames between a frame and the first that predicts it. The default keeps the early reflections.
        iterations: How often the speech's power is estimated anew.

    Returns:
        Blocks `(samples, channels)`, with as many samples and channels in all.

    Raises:
        ConfigError: An argument is below 1, or `taps + delay` is above 100.
        InputError: While iterating, if channels times taps is above 192.

    Examples:
        >>> recording = np.random.default_rng(0).normal(size=(8000, 2))
        >>> np.concatenate(list(dereverb_blocks([recording], rate=8000))).shape
        (8000, 2)
    """
    if min(taps, delay, iterations) < 1 or taps + delay > MAX_LAG:
        raise ConfigError(f"taps, delay and iterations must be at least 1, and taps + delay at most {MAX_LAG}")
    hop = round(HOP_SECONDS * rate)
    return map_chunks(_Wpe(hop, taps, delay, iterations), blocks, CHUNK_HOPS * hop, CONTEXT_HOPS * hop)


class _Wpe:
    """Dereverberates one recording's chunks in order, each with the statistics of those before it."""

    def __init__(self, hop: int, taps: int, delay: int, iterations: int) -> None:
        self.stft = Stft(np.blackman(HOPS_PER_WINDOW * hop + 1)[:-1], hop)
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
            self.taps = min(self.taps, int(WEIGHTS_PER_FRAME * size / self.stft.hop / channels))
            if not self.taps:
                return samples
            rows = (1 + self.taps) * channels
            self.statistics = np.zeros((len(self.stft.window) // 2 + 1, rows, rows), np.complex128)
        spectra = np.stack([self.stft.analyse(channel).T for channel in samples.T], 1)  # (F, C, T)
        has_sound = np.asarray(spectra.any((0, 1)))  # False for frames of digital silence.
        step = max(1, _CACHED_VALUES // (2 * self.statistics.shape[1] * len(has_sound)))
        for start in range(0, len(spectra), step):
            bins = slice(start, start + step)
            dry = self._subtract_prediction(spectra[bins], has_sound, self.statistics[bins])
            spectra[bins] = np.where(has_sound, dry, 0)
        return np.stack([self.stft.synthesise(spectra[:, channel].T, size) for channel in range(channels)], 1)

    def _subtract_prediction(self, spectra: np.ndarray, has_sound: np.ndarray, statistics: np.ndarray) -> np.ndarray:
        """`(bins, C, T)` without what its past predicts; updates `statistics`.

        Real and imaginary parts are stacked, because BLAS takes half the time for a real matrix times its transpose.
        """
        bins, channels, count = spectra.shape
        stack = self._stack_past(spectra)
        estimate = stack[:, :, 0].reshape(bins, -1, count)
        stack = stack.reshape(bins, -1, count)
        rows = stack.shape[1] // 2
        identity = np.broadcast_to(np.eye(channels), (bins, channels, channels))
        for _ in range(self.iterations):
            power = np.einsum("bct,bct->bt", estimate, estimate)
            power = np.maximum(power, FLOOR * power.max(1, keepdims=True) + TINY)
            weights = np.where(has_sound, 1 / np.sqrt(power), 0)
            weighted = stack * weights[:, None]
            gram = weighted @ weighted.swapaxes(1, 2)
            real = gram[:, :rows, :rows] + gram[:, rows:, rows:]
            imag = gram[:, rows:, :rows] - gram[:, :rows, rows:]
            total = MEMORY * statistics + real + 1j * imag
            past = total[:, channels:, channels:]
            loading = LOADING * np.trace(past, axis1=1, axis2=2).real + TINY
            loaded = past + loading[:, None, None] * np.eye(rows - channels)
            filters = np.linalg.solve(loaded, total[:, channels:, :channels])
            error = np.concatenate([identity, -filters.conj().swapaxes(1, 2)], 2)
            estimate = np.block([[error.real, -error.imag], [error.imag, error.real]]) @ stack
        statistics[:] = total
        return estimate[:, :channels] + 1j * estimate[:, channels:]

    def _stack_past(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, C, T)` to `(bins, 2, 1 + taps, C, T)`: the two parts of each frame, and of those that predict it."""
        bins, channels, count = spectra.shape
        stack = np.zeros((bins, 2, 1 + self.taps, channels, count))
        stack[:, 0, 0] = spectra.real
        stack[:, 1, 0] = spectra.imag
        for tap, lag in enumerate(range(self.delay, self.delay + self.taps), 1):
            stack[:, :, tap, :, lag:] = stack[:, :, 0, :, :-lag]
        return stack
