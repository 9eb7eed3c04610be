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
#: The RMS of the pause between a recording's end and its start.
PAUSE_LEVEL = 1e-4
#: That pause lasts the cube of a number from this range, in seconds, so most are short.
PAUSE_CUBE_ROOTS = (0.2, 1)
#: How often the noise is the recording played backwards, which comes and goes as babble does. Otherwise it is white.
BABBLE_PROBABILITY = 0.2
#: The depths of the random equalisers of the speech and of the noise.
EQUALISER_DB = (9, 15)
SPEECH_LEVEL_DB = -25
#: The size of an error that lasts for a whole crop, as an accent does, relative to those that change.
ACCENT_SCALE = 0.5
#: The log posteriors are multiplied by a number from this range.
SHARPNESS = (0.7, 1.1)
_MIN_POSTERIOR = 1e-10


class Posteriors(Dataset):
    """The dataset `posteriors`: crops of one person's speech with their phone posteriors, for a `voice` model.

    The posteriors are disturbed, so that the voice learns to speak from the less certain ones of other people.

    Args:
        model: The model in training.
        path: A folder of the person's recordings. They need no text.
        ppg: The trained model that gives the posteriors: a bundled name or a folder.
        seconds: The length of each item's posteriors.
        tempo: The range of the factor by which the speech is longer than that.
        formants: The range of the factor by which formants are scaled before the PPG model gets the speech.
        snr: The range of the SNR of the noise that is added there, in dB.
        confusion: The largest standard deviation of the random errors that are added to the log posteriors.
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
        classifier = enhkit.load_model(ppg)
        takes = classifier.takes
        gives = classifier.gives
        # The signals must agree in all but the names of their fields.
        if not (takes and gives and model.takes) or replace(gives, field=model.takes.field) != model.takes:
            raise ValueError(f"the model takes {model.takes}, and {ppg} gives {gives}")
        if takes != Signal(takes.field, model.rate):
            raise ValueError(f"{ppg} takes {takes}, and the voice is a waveform at {model.rate} Hz")
        self.ppg = ppg
        self.classes = gives.size or 1
        self.num_frames = round(seconds * gives.rate / gives.hop)
        self.seconds = seconds
        self.tempo = tempo
        self.formants = formants
        self.snr = snr
        self.confusion = confusion
        self.pool = AudioPool(path, model.rate)
        self.rate = model.rate
        self.ids = [found.relative_to(path).as_posix() for found in self.pool.files]

    def __len__(self) -> int:
        return len(self.ids)

    def item_id(self, index: int) -> str:
        return self.ids[index]

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        rate = self.rate
        whole = PEAK * self.pool.read(index)
        size = round(self.seconds * rng.uniform(*self.tempo) * rate)
        # The crop may run on through a pause into the recording's start: corpora are trimmed, and real input is not.
        pause_seconds = rng.uniform(*PAUSE_CUBE_ROOTS) ** 3
        pause = PAUSE_LEVEL * rng.standard_normal(round(pause_seconds * rate), np.float32)
        loop = np.concatenate([whole, pause])
        speech = np.resize(np.roll(loop, rng.integers(len(loop))), size)

        shifted = effects.change_speed(speech, rng.uniform(*self.formants))
        is_babble = rng.random() < BABBLE_PROBABILITY
        noise = shifted[::-1] if is_babble else rng.standard_normal(len(shifted), np.float32)
        errors = rng.standard_normal((self.classes, round(self.seconds / ERROR_SECONDS)), np.float32)
        accent = rng.standard_normal((self.classes, 1), np.float32)
        return {
            "speech": speech,
            "parts": np.stack([shifted, noise]),
            "curves": np.stack([effects.random_curve(rng, rate, depth_db) for depth_db in EQUALISER_DB]),
            "levels": np.array([SPEECH_LEVEL_DB, SPEECH_LEVEL_DB - rng.uniform(*self.snr)], np.float32),
            "errors": (errors + ACCENT_SCALE * accent) * np.float32(rng.uniform(0, self.confusion)),
            "sharpness": rng.uniform(*SHARPNESS, (1, 1)).astype(np.float32),
        }

    @torch.no_grad()
    def finish(self, batch: Batch) -> Batch:
        """Mix each item's parts, run the PPG model on the mixture, and disturb its posteriors."""
        parts = effects.apply_filters(batch["parts"], batch["curves"])
        mixture = (parts * effects.gain_to(parts, batch["levels"])).sum(1)
        classifier = _load_classifier(self, mixture.device)
        assert classifier.takes and classifier.gives
        takes = classifier.takes.field
        gives = classifier.gives.field
        result = classifier.predict(Batch({takes: mixture}, {takes: batch.lengths("parts")}))
        posteriors = stretch(result[gives], result.lengths(gives), self.num_frames)
        logits = posteriors.clamp(min=_MIN_POSTERIOR).log()
        errors = stretch(batch["errors"].mT, None, self.num_frames)
        ppg = (logits * batch["sharpness"] + errors).softmax(-1)
        return Batch({"ppg": ppg, "speech": batch["speech"]}, {"speech": batch.lengths("speech")}, batch.ids)


@lru_cache(maxsize=2)
def _load_classifier(dataset: Posteriors, device: torch.device) -> Model:
    """The dataset's PPG model. It is cached here, because the dataset itself is copied to the workers."""
    return enhkit.load_model(dataset.ppg).to(device)
