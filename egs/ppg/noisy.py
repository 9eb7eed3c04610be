"""Whole utterances with noise at a stated SNR, for this recipe's measurements."""

import numpy as np

from enhkit.data import AudioPool


def add_noise(speech: np.ndarray, noises: AudioPool, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    """Add a random stretch of a random clip, looped if it is short. The SNR is that of the whole utterance."""
    clip = int(rng.integers(len(noises)))
    noise = np.resize(noises.stretch(clip, len(speech), rng), len(speech))
    gain = np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)
    return speech + noise * np.float32(gain)
