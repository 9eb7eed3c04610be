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
_SPEED_DECIMALS = 2
_SPARE_SAMPLES = 2  # So that a crop is still long enough after its speed has changed.


class _Labelled(Dataset):
    """What both datasets share: a corpus whose labels have been checked against its audio."""

    fields = frozenset(["mixture", "references", "phones"])

    def __init__(self, model: Model, audio: Path, labels: Labels | Path, ids: Path | None) -> None:
        classifier = find_classifier(model)
        self.space = classifier.space
        if isinstance(labels, Path):
            labels = Labels(labels)
        corpus = Corpus(audio, labels, self.space, classifier.phones, ids)
        if corpus.offenders:
            raise ConfigError("\n  ".join([f"{len(corpus.offenders)} fault(s) in the labels:", *corpus.offenders]))
        if corpus.unaligned:
            warnings.warn(
                f"{len(corpus.unaligned)} recording(s) in {audio} have no alignment and are left out, such as "
                f"{corpus.unaligned[0]}; `enhkit ppg-check` lists them",
                stacklevel=2,
            )
        self.utterances = corpus.utterances
        self.silence = corpus.phones.silence


class Phones(_Labelled):
    """The dataset `phones`: utterances at their own level, with a class for each frame.

    Args:
        model: The model in training: a `ppg` model, or one with a `ppg` head.
        audio: A folder, where a file's stem is its id, or a `wav.scp`.
        labels: The alignments: a path, or a `Labels` section.
        ids: A file that lists the ids to use, one a line; `None` for all.
        seconds: The length of a random crop in training; `None` for whole utterances.
        training: Whether this is the training set. The trainer sets it, and only then is `seconds` used.
    """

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
        if seconds and training:
            self.max_frames = max(round(seconds * self.space.frame_rate), 1)
        else:
            self.max_frames = int(counts.max())
        self.sizes = counts.clip(max=self.max_frames).tolist()

    def __len__(self) -> int:
        return len(self.utterances)

    def item_id(self, index: int) -> str:
        return self.utterances[index].name

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        utterance = self.utterances[index]
        rate = self.space.rate
        spare_frames = max(len(utterance.phones) - self.max_frames, 0)
        first = int(rng.integers(spare_frames + 1))
        phones = utterance.phones[first : first + self.max_frames]
        start = first * self.space.hop
        size = min(samples_for(len(phones), self.space), utterance.num_samples - start)
        ratio = utterance.file_rate / rate
        samples = read_audio(utterance.source, rate, round(start * ratio), round((start + size) * ratio))[0]
        samples = downmix(samples, rate)[:size]
        samples = np.pad(samples, (0, size - len(samples)))
        return {"mixture": samples, "references": samples[None], "phones": phones.astype(np.int64)}


class PhonesMixing(_Labelled):
    """The dataset `phones-mixing`: crops of aligned speech, with noise, rooms and speed changes added on the fly.

    Args:
        model: The model in training: a `ppg` model, or one with a `ppg` head.
        audio: A folder, where a file's stem is its id, or a `wav.scp` of files.
        labels: The alignments: a path, or a `Labels` section.
        mixing: The keys of the dataset `mixing`, other than `speech`. The labels follow its `augment.speed`.
            Its `augment.pauses` is the chance that a crop may start or end outside the recording, in silence.
        ids: A file that lists the ids to use, one a line; `None` for all.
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
        """A random crop of a recording at a random speed, `(N,)`, and its labels, `(T,)`."""
        size = self.mixing.size
        hop = self.space.hop
        phones = self.phones[clip]
        augment = self.mixing.augment
        log_speed = rng.uniform(*np.log(augment.speed))
        speed = round(float(np.exp(log_speed)), _SPEED_DECIMALS)

        # Frame t of the crop is frame `first + offsets[t]` of the recording.
        offsets = np.rint(np.arange(self.space.framing.num_frames(size)) * speed).astype(np.int64)
        overhang = int(_OVERHANG * min(offsets[-1], len(phones))) if rng.random() < augment.pauses else 0
        spare = len(phones) - 1 - offsets[-1]  # Negative if the recording is shorter than the crop.
        first = int(rng.integers(min(spare, 0) - overhang, max(spare, 0) + overhang + 1))

        start = first * hop
        source = np.zeros(int(size * speed) + _SPARE_SAMPLES, np.float32)
        stop = min(start + len(source), len(phones) * hop)
        speech = self.mixing.speech.read(clip, max(start, 0), stop)
        leading_zeros = max(-start, 0)
        source[leading_zeros : leading_zeros + len(speech)] = speech

        frames = first + offsets
        inside = (frames >= 0) & (frames < len(phones))
        labels = np.where(inside, phones.take(frames, mode="clip"), self.silence)
        return effects.change_speed(source, speed)[:size], labels.astype(np.int64)

    def finish(self, batch: Batch) -> Batch:
        return self.mixing.finish(batch).with_field("phones", batch["phones"])
