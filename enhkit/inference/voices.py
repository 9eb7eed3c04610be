"""Telling the talkers of one recording apart by the sound of their voices, with no trained model."""

import numpy as np
from scipy.fft import dct
from scipy.special import log_softmax

from enhkit.dsp.mel import mel_weights
from enhkit.inference.stft import Stft

HOP_SECONDS, BANDS, CEPSTRA = 0.02, 40, 19
LOWEST_HZ, HIGHEST_HZ = 60, 7000
#: In frames: how many make a voice known, the weight of the covariance that all voices share, and how many are kept.
KNOWN, SHARED, KEPT = 75, 200, 3000
MAX_DOUBT = 5.0  # In nats, so that a few odd frames cannot outvote the others.


class Cepstra:
    """Mel cepstra of 40 ms frames, without the level."""

    def __init__(self, rate: int) -> None:
        self.hop = round(HOP_SECONDS * rate)
        self._stft = Stft(np.hanning(2 * self.hop), self.hop)
        weights = mel_weights(rate, 2 * self.hop, BANDS, LOWEST_HZ, min(HIGHEST_HZ, 0.45 * rate))
        self._bands = weights / weights.max(0)  # So that the bands add up to about the energy.

    def __call__(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`(S, C, N)` to cepstra `(S, T, CEPSTRA)` and the energy `(S, T)` of frames centred on each hop's start."""
        frames = self._stft.analyse(signals)[..., :-1, :]
        bands = np.square(np.abs(frames)).sum(1) @ self._bands
        logs = np.log(bands + 1e-5 * bands.mean(-1, keepdims=True) + 1e-30)
        return dct(logs, norm="ortho")[..., 1 : CEPSTRA + 1], bands.sum(-1)


class Voices:
    """For each output, a Gaussian of the cepstra that were lately heard there."""

    def __init__(self, count: int) -> None:
        self._heard = [np.zeros((0, CEPSTRA))] * count

    def learn(self, cepstra: list[np.ndarray]) -> None:
        self._heard = [np.concatenate(both)[-KEPT:] for both in zip(self._heard, cepstra, strict=True)]

    def match(self, cepstra: list[np.ndarray]) -> np.ndarray:
        """The log probability that each estimate's frames are each output's voice; all 0 until every voice is known."""
        if min(map(len, self._heard)) < KNOWN:
            return np.zeros((len(cepstra), len(cepstra)))
        own = [np.cov(heard.T) for heard in self._heard]
        shared = np.average(own, 0, [len(heard) for heard in self._heard]) + 1e-3 * np.eye(CEPSTRA)
        frames, likelihoods = np.concatenate(cepstra), []
        for heard, covariance in zip(self._heard, own, strict=True):
            covariance = (len(heard) * covariance + SHARED * shared) / (len(heard) + SHARED)
            offsets = frames - heard.mean(0)
            distances = (offsets @ np.linalg.inv(covariance) * offsets).sum(1)
            likelihoods.append(-(distances + np.linalg.slogdet(covariance)[1]) / 2)
        votes = log_softmax(likelihoods, 0).clip(min=-MAX_DOUBT) if len(frames) else np.array(likelihoods)
        return np.stack([part.sum(1) for part in np.split(votes, np.cumsum([len(c) for c in cepstra[:-1]]), 1)], 1)
