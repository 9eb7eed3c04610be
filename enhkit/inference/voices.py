"""Telling the talkers of one recording apart by the sound of their voices, with no trained model."""

import numpy as np
from scipy.fft import dct
from scipy.special import log_softmax

from enhkit.dsp.mel import mel_weights
from enhkit.inference.stft import Stft

HOP_SECONDS = 0.02
NUM_BANDS = 40
NUM_CEPSTRA = 19
LOWEST_HZ = 60
HIGHEST_HZ = 7000
HIGHEST_SHARE = 0.45  # Of the rate. Resampling leaves little above.
BAND_FLOOR = 1e-5  # Of the frame's mean band.
#: A voice is modelled once it has the first number of frames, and on no more than the second.
MIN_FRAMES = 75
MAX_FRAMES = 3000
#: Each voice's covariance is shrunk towards the one that all share, which counts as this many frames.
PRIOR_FRAMES = 200
LOADING = 1e-3  # Added to the shared covariance's diagonal.
#: A frame's log posterior goes no lower, so that a few odd frames cannot outvote the others.
MIN_LOG_POSTERIOR = -5.0
_TINY = 1e-30


class Cepstra:
    """Mel cepstra of 40 ms frames, without the level."""

    def __init__(self, rate: int) -> None:
        self.hop = round(HOP_SECONDS * rate)
        self._stft = Stft(np.hanning(2 * self.hop), self.hop)
        weights = mel_weights(rate, 2 * self.hop, NUM_BANDS, LOWEST_HZ, min(HIGHEST_HZ, HIGHEST_SHARE * rate))
        self._bands = weights / weights.max(0)  # So that the bands add up to about the energy.

    def __call__(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`(S, C, N)` to cepstra `(S, T, NUM_CEPSTRA)` and energy `(S, T)`, in frames centred on each hop's start."""
        frames = self._stft.analyse(signals)[..., :-1, :]
        bands = np.square(np.abs(frames)).sum(1) @ self._bands
        logs = np.log(bands + BAND_FLOOR * bands.mean(-1, keepdims=True) + _TINY)
        cepstra = dct(logs, norm="ortho")[..., 1 : NUM_CEPSTRA + 1]
        return cepstra, bands.sum(-1)


class Voices:
    """For each of `count` outputs, a Gaussian of its recent cepstra."""

    def __init__(self, count: int) -> None:
        self._history = [np.zeros((0, NUM_CEPSTRA))] * count

    def learn(self, cepstra: list[np.ndarray]) -> None:
        """Add frames, `(T, NUM_CEPSTRA)` for each output."""
        pairs = zip(self._history, cepstra, strict=True)
        self._history = [np.concatenate([old, new])[-MAX_FRAMES:] for old, new in pairs]

    def match(self, cepstra: list[np.ndarray]) -> np.ndarray:
        """The log probability that each estimate (column) is each output's voice (row); 0 until all are modelled."""
        frames = np.concatenate(cepstra)
        if min(map(len, self._history)) < MIN_FRAMES or not len(frames):
            return np.zeros((len(cepstra), len(cepstra)))
        log_posteriors = log_softmax(self._log_likelihoods(frames), 0).clip(min=MIN_LOG_POSTERIOR)
        boundaries = np.cumsum([len(part) for part in cepstra[:-1]])
        by_estimate = np.split(log_posteriors, boundaries, 1)
        return np.stack([part.sum(1) for part in by_estimate], 1)

    def _log_likelihoods(self, frames: np.ndarray) -> list[np.ndarray]:
        """For each voice, the log-likelihood of each frame, up to a constant."""
        covariances = [np.cov(history.T) for history in self._history]
        counts = [len(history) for history in self._history]
        shared = np.average(covariances, 0, counts) + LOADING * np.eye(NUM_CEPSTRA)
        likelihoods = []
        for history, covariance in zip(self._history, covariances, strict=True):
            shrunk = (len(history) * covariance + PRIOR_FRAMES * shared) / (len(history) + PRIOR_FRAMES)
            offsets = frames - history.mean(0)
            distances = (offsets @ np.linalg.inv(shrunk) * offsets).sum(1)
            _, log_determinant = np.linalg.slogdet(shrunk)
            likelihoods.append(-(distances + log_determinant) / 2)
        return likelihoods
