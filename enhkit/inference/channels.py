"""A one-channel separator on several channels. Run on each apart, it could order the talkers differently in each."""

import numpy as np
from scipy.signal import ShortTimeFFT

from enhkit.inference.engine import Network

HOP_SECONDS = 0.016


def on_all_channels(network: Network, rate: int) -> Network:
    """Separate the downmix, then share what else each channel holds among the sources, by their Wiener masks."""
    hop = round(HOP_SECONDS * rate)
    transform = ShortTimeFFT(np.hanning(4 * hop + 1)[:-1], hop, rate)

    def separate(mixture: np.ndarray) -> np.ndarray:
        size = mixture.shape[1]
        downmix = _downmix(mixture)
        estimates = network(downmix)
        gains = mixture @ downmix.T / max(float(np.square(downmix).sum()), 1e-30)

        def spectra(signals: np.ndarray) -> np.ndarray:
            return transform.stft(np.pad(signals, ((0, 0), (0, 4 * hop))))

        power = np.abs(spectra(np.concatenate([estimates[:, 0], downmix - estimates.sum(0)]))) ** 2
        masks = power[:-1] / (power.sum(0) + 1e-30)
        shared = [transform.istft(masks * spectra(rest[None]))[:, :size] for rest in mixture - gains * downmix]
        return gains * estimates + np.stack(shared, 1, dtype=np.float32)

    return separate


def _downmix(mixture: np.ndarray) -> np.ndarray:
    """The mean of the channels, with those of inverted polarity turned so that they do not cancel."""
    inner = mixture @ mixture.T
    level = np.sqrt(inner.diagonal())
    loudest = level.argmax()
    inverted = inner[loudest] < -0.5 * level * level[loudest]
    return np.where(inverted[:, None], -mixture, mixture).mean(0, keepdims=True)
