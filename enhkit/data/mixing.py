"""Mixtures made on the fly from folders of speech, noise and room responses."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
import torch

from enhkit.data import effects, synthetic
from enhkit.data.pool import AudioPool, Picker
from enhkit.interfaces import Batch, Dataset, Model

Folders = Path | list[Path]
Range = tuple[float, float]

MAX_SECONDS = 600
ROOM_SECONDS = 0.8
EARLY_SECONDS = 0.05
SPLICE_SECONDS = (1.2, 3.5)


@dataclass
class Augment:
    """Changes that widen a small corpus. All are off by default. A plain number is a share of the items."""

    speed: Range = (1.0, 1.0)
    speech_eq_db: float = 0.0
    noise_speed: Range = (1.0, 1.0)
    noise_eq_db: float = 0.0
    second_noise: float = 0.0
    babble: float = 0.0
    hiss: float = 0.0
    hum: float = 0.0
    clicks: float = 0.0
    rumble: float = 0.0
    narrow_band: float = 0.0
    pauses: float = 0.0
    turns: float = 0.0
    dropouts: float = 0.0
    high_snr: float = 0.0
    no_noise: float = 0.0
    no_speech: float = 0.0
    fewer_talkers: float = 0.0
    wind: float = 0.0
    resampled: float = 0.0
    splices: float = 0.0
    room_tone: float = 0.0

    def __post_init__(self) -> None:
        for name, value in ((entry.name, getattr(self, entry.name)) for entry in fields(self)):
            if isinstance(value, tuple) and not 0.25 <= value[0] <= value[1] <= 4:
                raise ValueError(f"{name} must be [low, high] between 0.25 and 4")
            if isinstance(value, float) and not name.endswith("_db") and not 0 <= value <= 1:
                raise ValueError(f"{name} is a share of the items, from 0 to 1, not {value}")
        if sum(self.made_up.values()) > 1:
            raise ValueError("babble, hiss, hum, clicks and wind are shares of the noise, and add up to more than 1")

    @property
    def made_up(self) -> dict[str, float]:
        """The share of each kind of noise that needs no recording."""
        return {kind: getattr(self, kind) for kind in ("babble", "hiss", "hum", "clicks", "wind")}


@dataclass
class _Noise:
    samples: np.ndarray
    curve: np.ndarray
    reverb: float = 0.0
    files: list[Path] = field(default_factory=list)


class Mixing(Dataset):
    """Each item is `seconds` of `talkers` different speakers plus noise, and depends on its random generator alone.

    `snr_db` is the energy of all the speech, as it is in the mixture, over that of all the noise.
    `ratio_db` is the first talker's level over each other's. References keep the room, aligned to the direct path.
    """

    endless = True

    def __init__(
        self,
        speech: Folders,
        noise: Folders | None = None,
        rir: Folders | None = None,
        rate: int = 16000,
        talkers: int | None = None,
        seconds: float = 4.0,
        count: int = 200,
        snr_db: Range = (0.0, 20.0),
        ratio_db: Range = (-5.0, 5.0),
        level_db: Range = (-35.0, -20.0),
        reverb: float = 0.5,
        balance: float = 0.5,
        residual_db: float | None = None,
        augment: Augment | None = None,
        model: Model | None = None,
    ) -> None:
        self.talkers = getattr(model, "num_sources", 1) if talkers is None else talkers
        self.rate, self.size, self.count = rate, round(min(seconds, MAX_SECONDS) * rate), count
        self.snr_db, self.ratio_db, self.level_db = snr_db, ratio_db, level_db
        self.reverb, self.residual_db = reverb, residual_db
        self.augment = a = augment or Augment()
        if not 0.01 <= seconds <= MAX_SECONDS or self.talkers < 1 or count < 1 or not 0 <= reverb <= 1:
            raise ValueError(f"needs seconds from 0.01 to {MAX_SECONDS}, talkers and count from 1, reverb from 0 to 1")
        for name, (low, high) in {"snr_db": snr_db, "ratio_db": ratio_db, "level_db": level_db}.items():
            if not -120 <= low <= high <= 120:
                raise ValueError(f"{name} must be [low, high] within ±120 dB, not [{low:g}, {high:g}]")
        self.speech = AudioPool(speech, rate)
        self.speakers = Picker(self.speech, balance)
        if self.speakers.num_groups < self.talkers:
            raise ValueError(f"{self.talkers} talkers need as many speakers: give each a subfolder of {speech}")
        self.noise = None if noise is None else AudioPool(noise, rate)
        self.noises = self.noise and Picker(self.noise, 0.7, 0.5)
        self.rooms = None if rir is None else AudioPool(rir, rate)
        self.has_noise = self.noise is not None or any(a.made_up.values())
        early = model is not None and "dereverberated" in model.fields
        if not self.has_noise and self.talkers == 1 and not early:
            raise ValueError("one talker and no noise leaves nothing to remove: give noise, or more talkers")
        self.fields = frozenset(["mixture", "references"] + ["noises"] * self.has_noise + ["dereverberated"] * early)

    def __len__(self) -> int:
        return self.count

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.draw(rng)[0]

    def draw(
        self, rng: np.random.Generator, speech: np.ndarray | None = None
    ) -> tuple[dict[str, np.ndarray], list[Path]]:
        """The ingredients of one mixture, which `finish` filters and adds up, and the files that they came from.

        A caller may bring its own `speech`, `(talkers, samples)`.
        """
        a = self.augment
        files: list[Path] = []
        if speech is None:
            speech = np.stack([self._talker(group, rng, files) for group in self.speakers.groups(self.talkers, rng)])
        if a.turns and self.talkers > 1 and rng.random() < a.turns:
            speech = speech * effects.take_turns(rng, self.talkers, self.size)
        if a.room_tone and rng.random() < a.room_tone:
            speech = speech + np.stack([x.std() * synthetic.room_tone(rng, len(x), self.rate) for x in speech])
        noiseless = rng.random() < a.no_noise
        if self.talkers > 1 and rng.random() < a.fewer_talkers:
            speech[rng.permutation(self.talkers)[: rng.integers(1, self.talkers)]] = 0
        if self.has_noise and not noiseless and rng.random() < a.no_speech:
            speech[:] = 0
        band = self._band(rng)
        if a.resampled and rng.random() < a.resampled:
            band = band + effects.anti_alias_curve(rng, self.rate)
        item = {
            "speech": speech,
            "speech_curves": np.stack([effects.random_curve(rng, self.rate, a.speech_eq_db) + band for _ in speech]),
            "speech_db": np.r_[0, -rng.uniform(*self.ratio_db, self.talkers - 1)],
            "level_db": np.array(rng.uniform(*self.level_db)),
        }
        if self.rooms is not None:
            room = rng.random() < self.reverb
            item["responses"] = np.stack([self._room(rng, room) for _ in speech])
        if self.has_noise:
            layers = [self._noise(rng)]
            if a.second_noise:
                silence = _Noise(np.zeros(self.size, np.float32), band)
                layers.append(self._noise(rng) if rng.random() < a.second_noise else silence)
            low, high = self.snr_db
            item["snr_db"] = np.array(rng.uniform(*((high, high + 25) if rng.random() < a.high_snr else (low, high))))
            item["noise"] = np.stack([layer.samples for layer in layers])
            item["noise_curves"] = np.stack([layer.curve + band for layer in layers])
            item["noise_db"] = np.full(len(layers), -np.inf) if noiseless else rng.uniform(-10, 5, len(layers))
            if self.rooms is not None:
                item["noise_responses"] = np.stack([self._room(rng, rng.random() < layer.reverb) for layer in layers])
            files += [path for layer in layers for path in layer.files]
        if a.dropouts:
            start = max(rng.uniform(-0.3, 0.8), 0) * self.size
            item["dropout"] = np.array([start, start + rng.uniform(0, 0.4) * self.size * (rng.random() < a.dropouts)])
        return {name: value.astype(np.float32, copy=False) for name, value in item.items()}, files

    def _talker(self, group: int, rng: np.random.Generator, files: list[Path]) -> np.ndarray:
        """One speaker's clips, end to end; with `pauses`, after a silence or around one."""
        speed = round(float(np.exp(rng.uniform(*np.log(self.augment.speed)))), 2)
        pause = int(rng.uniform(0.05, 0.6) * self.size) if rng.random() < self.augment.pauses else 0
        parts, missing = [], int((self.size - pause) * speed) + 2
        spliced = self.augment.splices and rng.random() < self.augment.splices
        while missing > 0:
            clip = self.speakers.clip(group, rng)
            size = min(missing, int(rng.uniform(*SPLICE_SECONDS) * self.rate)) if spliced else missing
            parts.append(effects.fade(self.speech.stretch(clip, size, rng)))
            missing -= len(parts[-1])
            files.append(self.speech.files[clip])
        # A clean resampler empties the top of the band, and a model would learn that whatever lies there is noise.
        quality = "QQ" if rng.random() < 0.7 else "MQ"
        samples = effects.change_speed(np.concatenate(parts), speed, quality)[: self.size - pause]
        cut = int(np.clip(rng.uniform(-0.8, 1.4), 0, 1) * len(samples)) if pause else 0
        before, after = effects.fade(samples[:cut]), effects.fade(samples[cut:])
        return np.concatenate([before, np.zeros(self.size - len(samples), np.float32), after])

    def _noise(self, rng: np.random.Generator) -> _Noise:
        a = self.augment
        shares = np.array([*a.made_up.values(), 0])
        shares[-1] = 0 if self.noise is None else max(1 - shares.sum(), 0)
        kind = rng.choice([*a.made_up, "recorded"], p=shares / shares.sum())
        noise = _Noise(np.empty(0), effects.random_curve(rng, self.rate, a.noise_eq_db), self.reverb)
        if kind == "recorded":
            noise.samples = self._recorded(rng, noise.files)
        elif kind == "babble":
            noise.samples, noise.reverb = self._babble(rng), 0.7
        elif kind == "wind":
            noise.samples = synthetic.hiss(rng, self.size, self.rate)
            noise.curve += effects.slope_curve(self.rate, 2 ** rng.uniform(3, 6.5), rng.uniform(1, 3.5))
        else:
            noise.samples = getattr(synthetic, kind)(rng, self.size, self.rate)
        if kind == "hiss":
            noise.curve += effects.slope_curve(self.rate, 2 ** rng.uniform(5, 11), rng.uniform(0, 1.3))
        if rng.random() < a.rumble:
            shelf = effects.slope_curve(self.rate, 2 ** rng.uniform(4.5, 8.5), rng.uniform(1, 3))
            noise.curve += np.maximum(shelf, -rng.uniform(8, 35))
        return noise

    def _recorded(self, rng: np.random.Generator, files: list[Path]) -> np.ndarray:
        assert self.noise is not None and self.noises
        clip = self.noises.any_clip(rng)
        files.append(self.noise.files[clip])
        speed = round(float(np.exp(rng.uniform(*np.log(self.augment.noise_speed)))), 2) if rng.random() < 0.7 else 1
        needed = int(self.size * speed) + 2
        samples = self.noise.stretch(clip, needed, rng)
        if len(samples) < needed:  # Loop it from a random place.
            samples = np.resize(np.roll(effects.fade(samples), rng.integers(len(samples))), needed)
        return effects.change_speed(samples, speed, "QQ")[: self.size]  # Aliased noise is still noise.

    def _babble(self, rng: np.random.Generator) -> np.ndarray:
        crowd = np.zeros(self.size, np.float32)
        for group in self.speakers.groups(int(rng.integers(5, 14)), rng):
            voice = effects.unit_rms(self.speech.stretch(self.speakers.clip(group, rng), self.size, rng))
            crowd += np.resize(voice, self.size) * np.float32(rng.uniform(0.5, 1))
        return crowd

    def _band(self, rng: np.random.Generator) -> np.ndarray:
        """The bandwidth of the whole recording: full, a telephone's, or something between."""
        if rng.random() >= self.augment.narrow_band:
            return np.zeros(effects.CURVE_POINTS, np.float32)
        top = rng.uniform(3300, 3900) if rng.random() < 0.6 else rng.uniform(3900, 7600)
        bottom = effects.slope_curve(self.rate, rng.uniform(20, 350), -rng.uniform(1, 5)) * (rng.random() < 0.5)
        return effects.slope_curve(self.rate, top, 2 ** rng.uniform(2, 7)) + bottom

    def _room(self, rng: np.random.Generator, wanted: bool) -> np.ndarray:
        size = effects.DIRECT_PATH + int(ROOM_SECONDS * self.rate)
        if self.rooms is None or not wanted:
            return effects.no_room(size)
        return effects.align_response(self.rooms.read(int(rng.integers(len(self.rooms)))), size)

    def finish(self, batch: Batch) -> Batch:
        responses = batch.fields.get("responses")
        heard: torch.Tensor | float = 1.0
        if "dropout" in batch:
            time = torch.arange(self.size, device=batch["dropout"].device)
            heard = (time < batch["dropout"][:, None, :1]) | (time >= batch["dropout"][:, None, 1:])
        speech = effects.apply_filters(batch["speech"], batch["speech_curves"], responses)
        gains = effects.gain_to(speech, batch["speech_db"]) * heard
        signals = {"references": speech * gains}
        if "dereverberated" in self.fields:
            early = (
                None if responses is None else responses[..., : effects.DIRECT_PATH + int(EARLY_SECONDS * self.rate)]
            )
            signals["dereverberated"] = effects.apply_filters(batch["speech"], batch["speech_curves"], early) * gains
        mixture = signals["references"].sum(1, keepdim=True)
        if self.has_noise:
            layers = effects.apply_filters(batch["noise"], batch["noise_curves"], batch.fields.get("noise_responses"))
            noise = (layers * effects.gain_to(layers, batch["noise_db"])).sum(1, keepdim=True) * heard
            level = effects.rms(mixture)
            signals["noises"] = (
                noise * effects.gain_to(noise, -batch["snr_db"][:, None]) * torch.where(level > 0, level, 1)
            )
            mixture = mixture + signals["noises"]
            if self.residual_db is not None:
                signals["references"] += signals["noises"] * (10 ** (self.residual_db / 20) / self.talkers)
        gain = effects.gain_to(mixture, batch["level_db"][:, None])
        return Batch({"mixture": (mixture * gain)[:, 0]} | {k: v * gain for k, v in signals.items()}, ids=batch.ids)
