"""The layers of noise in a mixture: recorded or synthetic."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from enhkit.data import effects, synthetic
from enhkit.data.augment import Augment
from enhkit.data.limits import Range, log_uniform
from enhkit.data.pool import AudioPool, Picker

#: The share of babble that gets a loose room response, whatever `reverb` is.
BABBLE_REVERB = 0.7
#: The share of recordings whose speed changes.
SPEED_SHARE = 0.7
#: A folder of recordings, and then a file in it, is drawn by its duration to these powers, so short ones count more.
FOLDER_BALANCE = 0.7
FILE_BALANCE = 0.5

# The ranges below are choices for variety, not measurements. `LOG2_HZ` ranges are drawn as powers of two.
#: The low-pass filters that turn white noise into wind (8 to 90 Hz) and colour hiss (32 Hz to 2 kHz).
WIND_LOG2_HZ = (3, 6.5)
WIND_ORDER = (1, 3.5)
HISS_LOG2_HZ = (5, 11)
HISS_ORDER = (0, 1.3)
#: Rumble is a low shelf, with its corner at 23 to 360 Hz.
RUMBLE_LOG2_HZ = (4.5, 8.5)
RUMBLE_ORDER = (1, 3)
RUMBLE_DB = (8, 35)
#: Babble has 5 to 13 voices, each with a gain of its own.
BABBLE_VOICES = (5, 14)
BABBLE_GAIN = (0.5, 1)


@dataclass
class Layer:
    """Noise before its equaliser `curve`, the chance that it gets a loose room response, and its source files."""

    samples: np.ndarray
    curve: np.ndarray
    reverb: float = 0.0
    files: list[Path] = field(default_factory=list)


class Noises:
    """Draws layers of `size` samples from `recordings`, and of the kinds in `augment`. Babble comes from `speakers`."""

    def __init__(
        self, recordings: AudioPool | None, speakers: Picker, augment: Augment, reverb: float, size: int, rate: int
    ) -> None:
        self.recordings = None if recordings is None else Picker(recordings, FOLDER_BALANCE, FILE_BALANCE)
        self.speakers = speakers
        self.augment = augment
        self.reverb = reverb
        self.size = size
        self.rate = rate

    def draw(self, rng: np.random.Generator) -> list[Layer]:
        """One layer; with `second_noise` two, of which the second may be silent."""
        layers = [self._layer(rng)]
        if self.augment.second_noise:
            if rng.random() < self.augment.second_noise:
                layers.append(self._layer(rng))
            else:
                layers.append(Layer(np.zeros(self.size, np.float32), np.zeros(effects.CURVE_POINTS, np.float32)))
        return layers

    def _layer(self, rng: np.random.Generator) -> Layer:
        made_up = self.augment.made_up
        shares = np.array([*made_up.values(), 0])
        shares[-1] = 0 if self.recordings is None else max(1 - shares.sum(), 0)
        kind = rng.choice([*made_up, "recorded"], p=shares / shares.sum())
        layer = Layer(np.empty(0), effects.random_curve(rng, self.rate, self.augment.noise_eq_db), self.reverb)
        if kind == "recorded":
            layer.samples = self._recorded(rng, layer.files)
        elif kind == "babble":
            layer.samples = self._babble(rng)
            layer.reverb = BABBLE_REVERB
        elif kind == "wind":
            layer.samples = synthetic.hiss(rng, self.size, self.rate)
            layer.curve += self._low_pass(rng, WIND_LOG2_HZ, WIND_ORDER)
        else:
            layer.samples = getattr(synthetic, kind)(rng, self.size, self.rate)
        if kind == "hiss":
            layer.curve += self._low_pass(rng, HISS_LOG2_HZ, HISS_ORDER)
        if rng.random() < self.augment.rumble:
            shelf = self._low_pass(rng, RUMBLE_LOG2_HZ, RUMBLE_ORDER)
            layer.curve += np.maximum(shelf, -rng.uniform(*RUMBLE_DB))
        return layer

    def _low_pass(self, rng: np.random.Generator, log2_hz: Range, order: Range) -> np.ndarray:
        corner_hz = 2 ** rng.uniform(*log2_hz)
        return effects.slope_curve(self.rate, corner_hz, rng.uniform(*order))

    def _recorded(self, rng: np.random.Generator, files: list[Path]) -> np.ndarray:
        assert self.recordings is not None
        pool = self.recordings.pool
        clip = self.recordings.any_clip(rng)
        files.append(pool.files[clip])
        speed = round(log_uniform(rng, self.augment.noise_speed), 2) if rng.random() < SPEED_SHARE else 1
        needed = int(self.size * speed) + 2  # Two more, for the resampler's rounding.
        samples = pool.stretch(clip, needed, rng)
        if len(samples) < needed:  # Loop it from a random place.
            samples = np.resize(np.roll(effects.fade(samples), rng.integers(len(samples))), needed)
        return effects.change_speed(samples, speed, "QQ")[: self.size]  # The fastest resampler: aliasing does no harm.

    def _babble(self, rng: np.random.Generator) -> np.ndarray:
        crowd = np.zeros(self.size, np.float32)
        num_voices = int(rng.integers(*BABBLE_VOICES))
        for speaker in self.speakers.groups(num_voices, rng):
            clip = self.speakers.clip(speaker, rng)
            voice = effects.unit_rms(self.speakers.pool.stretch(clip, self.size, rng))
            crowd += np.resize(voice, self.size) * np.float32(rng.uniform(*BABBLE_GAIN))
        return crowd
