"""The short-time Fourier transform in NumPy, for work that should not wait for torch to be imported."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Stft:
    """A short-time Fourier transform and its inverse, in NumPy.

    The frames are those of the `stft` encoder: all that overlap the signal, with zeros outside it. The first ends
    with the first hop.

    Args:
        window: The analysis window, `(size,)`. It is also the size of the FFT.
        hop: Samples from one frame to the next.

    Examples:
        >>> stft = Stft.hann(hop=128, hops_a_window=4)
        >>> frames = stft.analyse(np.ones((2, 1000)))
        >>> frames.shape
        (2, 11, 257)
        >>> np.allclose(stft.synthesise(frames, 1000), 1)
        True
    """

    def __init__(self, window: np.ndarray, hop: int) -> None:
        self.window = window.astype(np.float32)
        self.hop = hop

    @classmethod
    def hann(cls, hop: int, hops_a_window: int) -> "Stft":
        """Make a transform with a periodic Hann window.

        Args:
            hop: Samples from one frame to the next.
            hops_a_window: The window's length in hops.

        Returns:
            The transform.
        """
        return cls(np.hanning(hops_a_window * hop + 1)[:-1], hop)

    def analyse(self, signals: np.ndarray) -> np.ndarray:
        """Transform signals to spectra.

        Args:
            signals: `(..., N)`.

        Returns:
            Complex frames `(..., T, F)`.
        """
        lead = len(self.window) - self.hop
        to_whole_hops = -(signals.shape[-1] + lead) % self.hop
        trail = lead + to_whole_hops
        padded = np.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(lead, trail)])
        windows = sliding_window_view(padded, len(self.window), axis=-1)[..., :: self.hop, :]
        # Only with a norm does NumPy keep to single precision, which is several times faster.
        return np.fft.rfft(windows * (self.window * len(self.window)), norm="forward")

    def synthesise(self, frames: np.ndarray, num_samples: int) -> np.ndarray:
        """Invert `analyse` by weighted overlap-add. The window must be a whole number of hops.

        Args:
            frames: Complex `(..., T, F)`.
            num_samples: The length of the signals that were analysed.

        Returns:
            Float32 `(..., num_samples)`.
        """
        overlap = len(self.window) // self.hop
        count = frames.shape[-2]
        windows = np.fft.irfft(frames, len(self.window)) * self.window
        hops = windows.reshape(*frames.shape[:-1], overlap, self.hop)
        total = sum(hops[..., overlap - 1 - age : count - age, age, :] for age in range(overlap))
        envelope = np.square(self.window).reshape(overlap, self.hop).sum(0)
        signals = (total / envelope).reshape(*frames.shape[:-2], -1)
        return signals[..., :num_samples].astype(np.float32)
