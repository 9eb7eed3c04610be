"""The paper's training mixtures."""

from pathlib import Path

import numpy as np

from enhkit import Dataset
from enhkit.data import AudioPool


class Utterances(Dataset):
    """Each whole utterance over a random stretch of noise, at a whole-number SNR by the utterance's energy.

    An epoch holds each utterance once. Noise that is too short is looped.
    """

    fields = frozenset(["mixture", "references", "noises"])
    #: The pool has every clip at full scale; this is a usual peak of read speech.
    PEAK = 0.5

    def __init__(self, speech: Path, noise: Path, rate: int = 16000, snr_db: tuple[int, int] = (-10, 20)) -> None:
        if not -120 <= snr_db[0] <= snr_db[1] <= 120:
            raise ValueError(f"snr_db must be [low, high] within ±120 dB, not {list(snr_db)}")
        self.speech, self.noise, self.snr_db = AudioPool(speech, rate), AudioPool(noise, rate), snr_db
        self.sizes = self.speech.sizes.tolist()

    def __len__(self) -> int:
        return len(self.speech)

    def item_id(self, index: int) -> str:
        return str(self.speech.files[index])

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        speech = self.speech.read(index) * self.PEAK
        noise = self.noise.stretch(int(rng.integers(len(self.noise))), len(speech), rng)
        if len(noise) < len(speech):
            noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(speech))
        snr_db = int(rng.integers(*self.snr_db, endpoint=True))
        noise = noise * float(np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-snr_db / 20))
        return {"mixture": speech + noise, "references": speech[None], "noises": noise[None]}
