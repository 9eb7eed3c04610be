"""The paper's training mixtures."""

from pathlib import Path

import numpy as np

from enhkit import Dataset
from enhkit.data import AudioPool

_MAX_SNR_DB = 120


class Utterances(Dataset):
    """The dataset `deepxi`: each whole utterance over a random stretch of noise, as the paper mixes them.

    An epoch holds each utterance once. Noise that is too short is looped.

    Args:
        speech: A folder of clean speech.
        noise: A folder of noise.
        rate: The model's sample rate, in Hz.
        snr_db: The lowest and the highest SNR. Each item draws a whole number, which holds over its whole length.
    """

    fields = frozenset(["mixture", "references", "noises"])
    #: The pool has every clip at full scale; this is a usual peak of read speech.
    PEAK = 0.5

    def __init__(self, speech: Path, noise: Path, rate: int = 16000, snr_db: tuple[int, int] = (-10, 20)) -> None:
        if not -_MAX_SNR_DB <= snr_db[0] <= snr_db[1] <= _MAX_SNR_DB:
            raise ValueError(f"snr_db must be [low, high] within ±{_MAX_SNR_DB} dB, not {list(snr_db)}")
        self.speech = AudioPool(speech, rate)
        self.noise = AudioPool(noise, rate)
        self.snr_db = snr_db
        self.sizes = self.speech.sizes.tolist()

    def __len__(self) -> int:
        return len(self.speech)

    def item_id(self, index: int) -> str:
        return str(self.speech.files[index])

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        speech = self.speech.read(index) * self.PEAK
        clip = int(rng.integers(len(self.noise)))
        noise = self.noise.stretch(clip, len(speech), rng)
        if len(noise) < len(speech):
            noise = np.roll(noise, rng.integers(len(noise)))
            noise = np.resize(noise, len(speech))
        snr_db = int(rng.integers(*self.snr_db, endpoint=True))
        noise = noise * float(np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-snr_db / 20))
        return {"mixture": speech + noise, "references": speech[None], "noises": noise[None]}
