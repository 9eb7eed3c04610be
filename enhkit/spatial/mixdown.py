"""Several channels to one, without the cancellation that a plain mean suffers. NumPy, so that it needs no torch."""

from dataclasses import dataclass

import numpy as np

#: The largest delay between two channels that is looked for.
MAX_LAG_SECONDS = 0.05
#: Hum, rumble and offsets say nothing about how the speech in two channels is related.
LOWEST_HZ = 100
#: A channel is shifted or inverted only if it then correlates at least this well with the loudest,
MIN_CORRELATION = 0.3
#: and this much better than it did before.
MIN_IMPROVEMENT = 0.1
#: Correlations are summed over stretches of about this length.
_STRETCH_SECONDS = 1.0


@dataclass(frozen=True)
class ChannelAlignment:
    """For each channel, the samples by which it is late, and its polarity, 1 or -1."""

    lags: np.ndarray
    signs: np.ndarray

    def mix(self, samples: np.ndarray) -> np.ndarray:
        """The mean of the aligned channels, `(samples, channels)` to float32 `(samples,)`."""
        total = np.zeros(len(samples), np.float32)
        count = np.zeros(len(samples), np.float32)
        for channel, lag, sign in zip(samples.T, self.lags, self.signs, strict=True):
            moved = channel[lag:]
            total[: len(moved)] += moved if sign > 0 else -moved
            count[: len(moved)] += 1
        return total / count


def downmix(samples: np.ndarray, rate: int) -> np.ndarray:
    """Average the channels of a recording, after aligning them.

    In a plain mean, a channel that holds another's sound inverted, or up to 50 ms late, would cancel it or colour it.
    Such a channel is first inverted or shifted.

    Args:
        samples: Floats, `(samples, channels)` or `(samples,)`.
        rate: The sample rate, in Hz.

    Returns:
        Float32 `(samples,)`, with the timing of the earliest such channel and the polarity of the first.

    Examples:
        >>> import numpy as np
        >>> speech = np.random.default_rng(0).standard_normal(8000).astype(np.float32)
        >>> np.array_equal(downmix(np.stack([speech, -speech], 1), 8000), speech)
        True
    """
    if samples.ndim == 1 or samples.shape[1] == 1:
        return samples.reshape(-1).astype(np.float32, copy=False)
    return align_channels(samples, rate).mix(samples)


def align_channels(samples: np.ndarray, rate: int) -> ChannelAlignment:
    """How `downmix` aligns `(samples, channels)`. Channels that do not resemble the loudest stay as they are."""
    max_lag = round(MAX_LAG_SECONDS * rate)
    correlations = _correlations(samples, rate, max_lag)
    peaks = np.abs(correlations).argmax(1)
    best = np.take_along_axis(correlations, peaks[:, None], 1)[:, 0]
    related = np.abs(best) > MIN_CORRELATION
    unchanged = correlations[:, max_lag]  # At a lag of 0.
    changed = related & (np.abs(best) > unchanged + MIN_IMPROVEMENT)
    lags = np.where(changed, peaks - max_lag, 0)
    signs = np.where(changed & (best < 0), -1, 1)
    if changed.any():  # So that the result does not depend on which channel happens to be the loudest.
        lags[related] -= lags[related].min()
        signs[related] *= signs[related][0]
    return ChannelAlignment(lags, signs)


def _correlations(samples: np.ndarray, rate: int, max_lag: int) -> np.ndarray:
    """Each channel's correlation with the loudest, from -1 to 1, at lags of -`max_lag` to `max_lag` samples."""
    channels = samples.shape[1]
    loudest = np.einsum("nc,nc->c", samples, samples, dtype=np.float64).argmax()
    fft = 2 ** round(_STRETCH_SECONDS * rate).bit_length()  # The next power of two.
    stretch = fft - max_lag
    cross = np.zeros((channels, fft // 2 + 1), np.complex128)
    energies = np.zeros(channels)
    for start in range(0, len(samples), stretch):
        part = samples[start : start + stretch].T.astype(np.float64)
        spectra = np.fft.rfft(part - part.mean(1, keepdims=True), fft)
        spectra[:, : round(LOWEST_HZ * fft / rate)] = 0
        cross += spectra * spectra[loudest].conj()
        energies += np.square(np.abs(spectra)).sum(1) * 2 / fft
    products = np.fft.irfft(cross)[:, np.arange(-max_lag, max_lag + 1)]
    scales = np.sqrt(energies * energies[loudest])[:, None]
    return products / np.where(scales > 0, scales, 1)
