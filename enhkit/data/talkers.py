"""The talkers of a mixture: who they are, and what they say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enhkit.data import effects
from enhkit.data.augment import Augment
from enhkit.data.limits import log_uniform
from enhkit.data.pool import Picker

SPLICE_SECONDS = (1.2, 3.5)
#: A pause's length as a share of the item, and its place as a share of the speech. Beyond 0 and 1 it is at an end.
PAUSE_LENGTH = (0.05, 0.6)
PAUSE_PLACE = (-0.8, 1.4)
#: The share of speech whose speed is changed by soxr's roughest resampler. A clean one empties the top of the band,
#: and a model would learn that whatever lies there is noise.
ROUGH_RESAMPLING_SHARE = 0.7


@dataclass
class Voice:
    """A speaker in one item.

    Args:
        speaker: The speaker's group in the pool of speech.
        speed: The playing speed of what they last said, which sets their pitch.
        material: If given, the only audio that they may use. Each row is a clip, a start and a stop.
        spare: The rest of their audio, in the same form, which is held back for an enrolment.
    """

    speaker: int
    speed: float = 1.0
    material: np.ndarray | None = None
    spare: np.ndarray | None = None


class Talkers:
    """Draws speech of `size` samples from `speakers`, at the speeds and with the pauses and splices of `augment`."""

    def __init__(self, speakers: Picker, augment: Augment, size: int, rate: int) -> None:
        self.speakers = speakers
        self.augment = augment
        self.size = size
        self.rate = rate

    def voices(self, count: int, rng: np.random.Generator, besides: Sequence[Voice] = ()) -> list[Voice]:
        """`count` different speakers, and none of `besides`, as far as there are enough."""
        taken = {voice.speaker for voice in besides}
        drawn = self.speakers.groups(count + len(taken), rng).tolist()
        drawn.sort(key=lambda speaker: speaker in taken)  # Those who are free come first.
        return [Voice(speaker) for speaker in drawn[:count]]

    def hold_back(self, voice: Voice, rng: np.random.Generator) -> None:
        """Set half of the speaker's clips aside as `voice.spare`, or half of their only clip."""
        clips = rng.permutation(self.speakers.clips(voice.speaker))
        rows = np.stack([clips, np.zeros_like(clips), self.speakers.pool.sizes[clips]], 1)
        if len(rows) == 1:
            clip, _, size = rows[0]
            halves = np.array([[clip, 0, (size + 1) // 2], [clip, size // 2, size]])
            rows = rng.permutation(halves)
        voice.material, voice.spare = np.array_split(rows, 2)

    def speak(self, voice: Voice, rng: np.random.Generator, files: list[Path] | None = None) -> np.ndarray:
        """The voice's clips, end to end; with `pauses`, after a silence or around one. They are added to `files`."""
        voice.speed = round(log_uniform(rng, self.augment.speed), 2)
        pause = int(rng.uniform(*PAUSE_LENGTH) * self.size) if rng.random() < self.augment.pauses else 0
        parts = []
        missing = int((self.size - pause) * voice.speed) + 2  # Two more, for the resampler's rounding.
        spliced = self.augment.splices and rng.random() < self.augment.splices
        while missing > 0:
            clip, first, last = self._clip(voice, rng)
            size = min(missing, int(rng.uniform(*SPLICE_SECONDS) * self.rate)) if spliced else missing
            parts.append(effects.fade(self.speakers.pool.stretch(clip, size, rng, first, last)))
            missing -= len(parts[-1])
            if files is not None:
                files.append(self.speakers.pool.files[clip])
        quality = "QQ" if rng.random() < ROUGH_RESAMPLING_SHARE else "MQ"
        samples = effects.change_speed(np.concatenate(parts), voice.speed, quality)[: self.size - pause]
        cut = int(np.clip(rng.uniform(*PAUSE_PLACE), 0, 1) * len(samples)) if pause else 0
        before = effects.fade(samples[:cut])
        after = effects.fade(samples[cut:])
        return np.concatenate([before, np.zeros(self.size - len(samples), np.float32), after])

    def _clip(self, voice: Voice, rng: np.random.Generator) -> tuple[int, int, int | None]:
        if voice.material is None:
            return self.speakers.clip(voice.speaker, rng), 0, None
        sizes = voice.material[:, 2] - voice.material[:, 1]
        clip, first, last = rng.choice(voice.material, p=sizes / sizes.sum())
        return clip, first, last


class Ingredients(dict[str, np.ndarray]):
    """What has been drawn for one mixture: arrays by name, each talker's `Voice`, and the source `files`.

    Levels are in dB, against a first talker whose RMS is 1.

    - `speech`, `(talkers, samples)`, and each talker's level `speech_db`;
    - with noise, `noise`, `(layers, samples)`, and `snr_db`;
    - with rooms, `responses`, `(talkers, taps)`;
    - if an augmentation adds it, `interference`, `(samples,)`, which joins the mixture as it is;
    - the mixture's final `level_db`, against full scale.

    Args:
        voices: The talkers, in the order of `speech`.
    """

    def __init__(self, voices: list[Voice]) -> None:
        super().__init__()
        self.voices = voices
        self.files: list[Path] = []
