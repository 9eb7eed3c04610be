"""Aligned speech for training: as it is, or mixed with noise on the fly."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from enhkit import Batch, ConfigError, Dataset, Model, Part
from enhkit.audio import read_audio
from enhkit.data import Mixing, effects
from enhkit.spatial import downmix
from enhkit_ppg.corpus import Corpus, Labels, samples_for
from enhkit_ppg.model import find_classifier

# With `pauses`, up to this share of a crop lies outside the recording.
_OVERHANG = 0.8


class _Labelled(Dataset):
    fields = frozenset(["mixture", "references", "phones"])

    def __init__(self, model: Model, audio: Path, labels: Labels | Path, ids: Path | None) -> None:
        classifier = find_classifier(model)
        self.space = classifier.space
        corpus = Corpus(
            audio, Labels(labels) if isinstance(labels, Path) else labels, self.space, classifier.phones, ids
        )
        if corpus.offenders:
            raise ConfigError("\n  ".join([f"{len(corpus.offenders)} fault(s) in the labels:", *corpus.offenders]))
        if corpus.unaligned:
            warnings.warn(
                f"{len(corpus.unaligned)} recording(s) in {audio} have no alignment and are left out, such as "
                f"{corpus.unaligned[0]}; `enhkit ppg-check` lists them",
                stacklevel=2,
            )
        self.utterances, self.silence = corpus.utterances, corpus.phones.silence


class Phones(_Labelled):
    """Whole utterances at their own level, or in training a random crop of `seconds`, with a class for each frame."""

    def __init__(
        self,
        model: Model,
        audio: Path,
        labels: Labels | Path,
        ids: Path | None = None,
        seconds: float | None = None,
        training: bool = False,
    ) -> None:
        if seconds is not None and not 0.1 <= seconds <= 600:
            raise ValueError("seconds must be from 0.1 to 600, or null for whole utterances")
        super().__init__(model, audio, labels, ids)
        counts = np.array([len(utterance.phones) for utterance in self.utterances])
        self.max_frames = max(round(seconds * self.space.frame_rate), 1) if seconds and training else int(counts.max())
        self.sizes = counts.clip(max=self.max_frames).tolist()

    def __len__(self) -> int:
        return len(self.utterances)

    def item_id(self, index: int) -> str:
        return self.utterances[index].name

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        utterance, rate = self.utterances[index], self.space.rate
        first = int(rng.integers(max(len(utterance.phones) - self.max_frames, 0) + 1))
        phones = utterance.phones[first : first + self.max_frames]
        start = first * self.space.hop
        size = min(samples_for(len(phones), self.space), utterance.num_samples - start)
        ratio = utterance.file_rate / rate
        samples = read_audio(utterance.source, rate, round(start * ratio), round((start + size) * ratio))[0]
        samples = np.pad(downmix(samples, rate)[:size], (0, max(size - len(samples), 0)))
        return {"mixture": samples, "references": samples[None], "phones": phones.astype(np.int64)}


class PhonesMixing(_Labelled):
    """Crops of aligned speech, sent through the dataset `mixing`, whose keys go under `mixing`.

    Labels follow its `augment.speed`. Its `augment.pauses` lets a crop run far off the recording, into silence.
    """

    endless = True

    def __init__(
        self, model: Model, audio: Path, labels: Labels | Path, mixing: dict[str, Any], ids: Path | None = None
    ) -> None:
        super().__init__(model, audio, labels, ids)
        files = [[utterance.source for utterance in self.utterances]]
        if not all(isinstance(source, Path) for source in files[0]):
            raise ValueError("mixing needs audio files, not entries of an archive")
        part = Part({**mixing, "name": "mixing"}, "mixing")
        self.mixing: Mixing = part.build("dataset", speech=files, rate=self.space.rate, talkers=1)
        if self.mixing.augment.no_speech or self.mixing.augment.dropouts:
            raise ValueError("mixing.augment: no_speech and dropouts would remove speech and keep its labels")
        phones = {utterance.source: utterance.phones for utterance in self.utterances}
        self.phones = [phones[path] for path in self.mixing.speech.files]

    def __len__(self) -> int:
        return len(self.mixing)

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        speech, phones = self._crop(self.mixing.speakers.any_clip(rng), rng)
        return self.mixing.draw(rng, speech[None])[0] | {"phones": phones}

    def _crop(self, clip: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        size, hop, phones, augment = self.mixing.size, self.space.hop, self.phones[clip], self.mixing.augment
        speed = round(float(np.exp(rng.uniform(*np.log(augment.speed)))), 2)
        steps = np.rint(np.arange(self.space.framing.num_frames(size)) * speed).astype(np.int64)
        overhang = int(_OVERHANG * min(steps[-1], len(phones))) if rng.random() < augment.pauses else 0
        spare = len(phones) - 1 - steps[-1]
        first = int(rng.integers(min(spare, 0) - overhang, max(spare, 0) + overhang + 1))
        start, source = first * hop, np.zeros(int(size * speed) + 2, np.float32)
        kept = self.mixing.speech.read(clip, max(start, 0), min(start + len(source), len(phones) * hop))
        source[max(-start, 0) :][: len(kept)] = kept
        frames = first + steps
        inside = (frames >= 0) & (frames < len(phones))
        labels = np.where(inside, phones.take(frames, mode="clip"), self.silence)
        return effects.change_speed(source, speed)[:size], labels.astype(np.int64)

    def finish(self, batch: Batch) -> Batch:
        return self.mixing.finish(batch).with_field("phones", batch["phones"])
