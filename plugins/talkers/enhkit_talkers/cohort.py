"""Correcting the cosine between two voices for how common they are (score normalisation). No torch here.

Two common voices, such as those of men who read calmly, have a high cosine even when they are different people.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from enhkit import ConfigError
from enhkit_talkers.encoder import STEP, VoiceEncoder

COHORT = "cohort.npy"
#: A voice's crowding is its mean cosine with this share of the cohort, those nearest to it.
NEAREST_SHARE = 0.1
#: A voice with this crowding needs no correction.
USUAL_CROWDING = 0.4


@dataclass(frozen=True)
class Cohort:
    """The `voices` of many strangers, `(N, size)`. Without any, every voice counts as a usual one."""

    voices: np.ndarray | None = None

    @classmethod
    def of_model(cls, encoder: VoiceEncoder) -> Self:
        """What `egs/voices/cohort.py` stored, if anything, in a voice model's folder."""
        path = encoder.folder / COHORT
        if not path.exists():
            return cls()
        advice = "write it again with egs/voices/cohort.py"
        try:
            voices = np.load(path)
        except (ValueError, EOFError) as error:
            raise ConfigError(f"{path} is damaged: {advice}") from error
        if voices.shape[1:] != encoder.steps(np.zeros(STEP, np.float32)).vectors.shape[1:]:
            raise ConfigError(f"{path} is for another voice model: {advice}")
        return cls(voices.astype(np.float32))

    def excess(self, voices: np.ndarray, gains: np.ndarray | float = 1.0) -> np.ndarray:
        """By how much each of `voices`, `(K, size)`, is more crowded than usual, `(K,)`.

        A cosine between two voices is too high by the mean of their excesses. `gains` scale each one's cosines.
        """
        if self.voices is None:
            return np.zeros(len(voices), np.float32)
        nearest = max(round(NEAREST_SHARE * len(self.voices)), 1)
        crowding = np.sort(voices @ self.voices.T)[:, -nearest:].mean(1)
        return gains * crowding - USUAL_CROWDING


NO_COHORT = Cohort()
