"""The layers of noise in a mixture: recorded, or made up."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from enhkit.data import effects, synthetic
from enhkit.data.augment import Augment
from enhkit.data.limits import log_uniform
from enhkit.data.pool import AudioPool, Picker

#: The share of babble that gets a loose room response, whatever `reverb` is.
BABBLE_REVERB = 0.7
#: The share of recordings whose speed changes.
SPEED_SHARE = 0.7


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
        self.recordings = None if recordings is None else Picker(recordings, 0.7, 0.5)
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
            layer.curve += effects.slope_curve(self.rate, 2 ** rng.uniform(3, 6.5), rng.uniform(1, 3.5))
        else:
            layer.samples = getattr(synthetic, kind)(rng, self.size, self.rate)
        if kind == "hiss":
            layer.curve += effects.slope_curve(self.rate, 2 ** rng.uniform(5, 11), rng.uniform(0, 1.3))
        if rng.random() < self.augment.rumble:
            shelf = effects.slope_curve(self.rate, 2 ** rng.uniform(4.5, 8.5), rng.uniform(1, 3))
            layer.curve += np.maximum(shelf, -rng.uniform(8, 35))
        return layer

    def _recorded(self, rng: np.random.Generator, files: list[Path]) -> np.ndarray:
        assert self.recordings is not None
        pool = self.recordings.pool
        clip = self.recordings.any_clip(rng)
        files.append(pool.files[clip])
        speed = round(log_uniform(rng, self.augment.noise_speed), 2) if rng.random() < SPEED_SHARE else 1
        needed = int(self.size * speed) + 2
        samples = pool.stretch(clip, needed, rng)
        if len(samples) < needed:  # Loop it from a random place.
            samples = np.resize(np.roll(effects.fade(samples), rng.integers(len(samples))), needed)
        return effects.change_speed(samples, speed, "QQ")[: self.size]  # Aliased noise is still noise.

    def _babble(self, rng: np.random.Generator) -> np.ndarray:
        crowd = np.zeros(self.size, np.float32)
        for group in self.speakers.groups(int(rng.integers(5, 14)), rng):
            voice = effects.unit_rms(self.speakers.pool.stretch(self.speakers.clip(group, rng), self.size, rng))
            crowd += np.resize(voice, self.size) * np.float32(rng.uniform(0.5, 1))
        return crowd
