"""Training data for a voice: its recordings, with the posteriors of the same words as a stranger might give them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit import Batch, Dataset, Model, Signal
from enhkit.data import AudioPool, effects
from enhkit_tts.spectra import PEAK, stretch

#: The random errors put into the log posteriors change about this often.
ERROR_SECONDS = 0.08
PAUSE_LEVEL = 1e-4


class Posteriors(Dataset):
    """Crops of the recordings under `path`, which need no text. `ppg` is the trained model that listens to them.

    What it hears has its formants scaled within `formants`, is equalised, and has noise within `snr` dB. Its result is
    brought to a `tempo` that the target shares, and its logarithm gets errors that deviate by up to `confusion`.
    """

    fields = frozenset({"ppg", "speech"})

    def __init__(
        self,
        model: Model,
        path: Path,
        ppg: str = "ppg",
        seconds: float = 2.4,
        tempo: tuple[float, float] = (0.85, 1.3),
        formants: tuple[float, float] = (0.72, 1.2),
        snr: tuple[float, float] = (3.0, 40.0),
        confusion: float = 1.5,
    ) -> None:
        if not all(0.5 <= low <= high <= 2 for low, high in (tempo, formants)) or snr[0] > snr[1]:
            raise ValueError("tempo, formants and snr are [lowest, highest]; the first two lie within 0.5 to 2")
        if seconds < 0.2 or confusion < 0:
            raise ValueError("seconds must be at least 0.2, and confusion at least 0")
        listener = enhkit.load_model(ppg)
        takes, gives = listener.takes, listener.gives
        if not (takes and gives and model.takes) or replace(gives, field=model.takes.field) != model.takes:
            raise ValueError(f"the model takes {model.takes}, and {ppg} gives {gives}")
        if takes != Signal(takes.field, model.rate):
            raise ValueError(f"{ppg} takes {takes}, and the voice is a waveform at {model.rate} Hz")
        self.ppg, self.classes, self.num_frames = ppg, gives.size or 1, round(seconds * gives.rate / gives.hop)
        self.seconds, self.tempo, self.formants, self.snr, self.confusion = seconds, tempo, formants, snr, confusion
        self.pool, self.rate = AudioPool(path, model.rate), model.rate
        self.ids = [found.relative_to(path).as_posix() for found in self.pool.files]

    def __len__(self) -> int:
        return len(self.ids)

    def item_id(self, index: int) -> str:
        return self.ids[index]

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        whole, rate = PEAK * self.pool.read(index), self.rate
        size = round(self.seconds * rng.uniform(*self.tempo) * rate)
        # The crop may run on through a pause into the recording's start: corpora are trimmed, and real input is not.
        pause = PAUSE_LEVEL * rng.standard_normal(round(rng.uniform(0.2, 1) ** 3 * rate), np.float32)
        loop = np.concatenate([whole, pause])
        speech = np.resize(np.roll(loop, rng.integers(len(loop))), size)
        heard = effects.change_speed(speech, rng.uniform(*self.formants))
        # Played backwards, the recording is a noise that comes and goes as babble does.
        noise = heard[::-1] if rng.random() < 0.2 else rng.standard_normal(len(heard), np.float32)
        errors = rng.standard_normal((self.classes, round(self.seconds / ERROR_SECONDS)), np.float32)
        accent = rng.standard_normal((self.classes, 1), np.float32)
        return {
            "speech": speech,
            "heard": np.stack([heard, noise]),
            "curves": np.stack([effects.random_curve(rng, rate, depth_db) for depth_db in (9, 15)]),
            "levels": np.array([-25, -25 - rng.uniform(*self.snr)], np.float32),
            "errors": (errors + accent / 2) * np.float32(rng.uniform(0, self.confusion)),
            "sharpness": rng.uniform(0.7, 1.1, (1, 1)).astype(np.float32),
        }

    @torch.no_grad()
    def finish(self, batch: Batch) -> Batch:
        parts = effects.apply_filters(batch["heard"], batch["curves"])
        heard = (parts * effects.gain_to(parts, batch["levels"])).sum(1)
        listener = _load_listener(self, heard.device)
        assert listener.takes and listener.gives
        takes, gives = listener.takes.field, listener.gives.field
        result = listener.predict(Batch({takes: heard}, {takes: batch.lengths("heard")}))
        logits = stretch(result[gives], result.lengths(gives), self.num_frames).clamp(min=1e-10).log()
        ppg = (logits * batch["sharpness"] + stretch(batch["errors"].mT, None, self.num_frames)).softmax(-1)
        return Batch({"ppg": ppg, "speech": batch["speech"]}, {"speech": batch.lengths("speech")}, batch.ids)


@lru_cache(maxsize=2)
def _load_listener(dataset: Posteriors, device: torch.device) -> Model:
    """Kept outside the dataset, which is copied to the workers."""
    return enhkit.load_model(dataset.ppg).to(device)
