"""Mixtures made on the fly from folders of speech, noise and room responses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from enhkit.data import effects, synthetic
from enhkit.data.augment import Augment, Chosen
from enhkit.data.limits import Range, check_range, check_share
from enhkit.data.needs import Needs
from enhkit.data.noises import Noises
from enhkit.data.pool import AudioPool, Picker
from enhkit.data.rooms import Rooms
from enhkit.data.shoebox import SimulatedRooms
from enhkit.data.talkers import Ingredients, Talkers
from enhkit.interfaces import Batch, Dataset, Model

Folders = Path | list[Path]
Item = dict[str, np.ndarray]

MAX_SECONDS = 600
MAX_DB = 120
#: What follows the direct path's peak within this time is still part of it, as in the direct-to-reverberant ratio.
DIRECT_SECONDS = 0.0025
# The ranges below are choices for variety, not measurements.
#: `high_snr` draws the SNR from the top of `snr_db` to this much above it.
HIGH_SNR_DB = 25
#: The level of each layer of noise, before their sum is scaled to the SNR.
LAYER_DB = (-10, 5)
#: A dropout's start and length, as shares of the item. A negative start counts as 0, so many dropouts open the item.
DROPOUT_START = (-0.3, 0.8)
DROPOUT_LENGTH = (0, 0.4)
#: `narrow_band` low-passes at a telephone's limit in this share of its items, and higher in the others.
TELEPHONE_SHARE = 0.6
TELEPHONE_TOP_HZ = (3300, 3900)
WIDER_TOP_HZ = (3900, 7600)
LOW_PASS_LOG2_ORDER = (2, 7)
#: In this share of them it high-passes too.
HIGH_PASS_SHARE = 0.5
HIGH_PASS_HZ = (20, 350)
HIGH_PASS_ORDER = (1, 5)


class Mixing(Dataset):
    """An endless dataset of speech, noise and rooms, mixed on the fly. Each item depends on its generator alone.

    A range is `[low, high]`, and a value is drawn from it uniformly. Each folder may also be a list of folders.
    The trainer supplies `rate`, `model`, `needed` and `input_kinds`.

    Args:
        speech: A folder of clean speech. Each subfolder is a speaker, and so is each loose file.
        noise: A folder of noise.
        rir: A folder of unrelated room impulse responses.
        rate: The sample rate in Hz.
        talkers: The number of different speakers in a mixture; by default, the model's number of sources.
        seconds: The length of an item.
        count: The number of items in an epoch, or in a validation set.
        snr_db: The range of the energy of all the speech, as it is in the mixture, over that of all the noise.
        ratio_db: The range of the first talker's level over each other's.
        level_db: The range of the mixture's RMS, against full scale.
        reverb: The share of the mixtures that are in a room.
        balance: Speakers are drawn by their duration to this power: 0 makes speakers equal, and 1 seconds.
        residual_db: If given, the noise stays in the references with this gain, such as -30.
        augment: The augmentations, by name.
        model: The model that is trained.
        target: What the references keep of the room: all of it, its early part, or the direct path alone. They have the
            level and timing of that part in the mixture.
        early_seconds: The length of the early part.
        decay_seconds: After the early part, the response falls by 60 dB in this time; 0 cuts it.
        rooms: A folder of measured rooms: a subfolder for each, with a response for each position of a source.
        simulated_rooms: The settings of simulated rooms; `None` for none.
        noise_in_room: With `rooms` or `simulated_rooms`, the share of the noise that is in the talkers' room.
        needed: The fields that the task needs, as keys.
        input_kinds: The kind of each further input: `aligned` or `once`.

    Attributes:
        size: The length of an item in samples.
        talking: Draws speakers and their speech, for an augmentation that needs more.
        noises: Draws layers of noise.
        rooms: Draws room responses.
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
        augment: Augment | Mapping[str, Any] | None = None,
        model: Model | None = None,
        target: Literal["reverberant", "early", "direct"] = "reverberant",
        early_seconds: float = 0.05,
        decay_seconds: float = 0.0,
        rooms: Folders | None = None,
        simulated_rooms: SimulatedRooms | None = None,
        noise_in_room: float = 0.5,
        needed: Mapping[str, str] | None = None,
        input_kinds: Mapping[str, str] | None = None,
    ) -> None:
        needs = Needs.of(model, needed, input_kinds)
        if needs.out_channels:
            raise ValueError(f"it mixes one channel and the model gives {needs.out_channels}; use files that have them")
        if not isinstance(augment, Augment):
            augment = Augment.from_section(augment or {})
        self.augment = augment.supplying(needs.inputs)
        num_sources = getattr(model, "num_sources", 1)
        fewest_talkers = 2 if self.augment.extracts else 1
        self.talkers = max(num_sources, fewest_talkers) if talkers is None else talkers
        #: How many of the talkers are references. The others are interference.
        self.wanted = min(num_sources, self.talkers) if self.augment.extracts else self.talkers
        if not 0.01 <= seconds <= MAX_SECONDS or self.talkers < 1 or count < 1:
            raise ValueError(f"needs seconds from 0.01 to {MAX_SECONDS}, and talkers and count from 1")
        if not (0.001 <= early_seconds <= 1 and 0 <= decay_seconds <= 4):
            raise ValueError("needs early_seconds from 0.001 to 1, and decay_seconds from 0 to 4")
        self.rate = rate
        self.size = round(seconds * rate)
        self.count = count
        self.snr_db = check_range("snr_db", snr_db, -MAX_DB, MAX_DB)
        self.ratio_db = check_range("ratio_db", ratio_db, -MAX_DB, MAX_DB)
        self.level_db = check_range("level_db", level_db, -MAX_DB, MAX_DB)
        self.reverb = check_share("reverb", reverb)
        self.noise_in_room = check_share("noise_in_room", noise_in_room)
        self.residual_db = residual_db
        self.target = target
        self.early_seconds = early_seconds
        self.decay_seconds = decay_seconds

        self.speech = AudioPool(speech, rate)
        self.speakers = Picker(self.speech, balance)
        if self.speakers.num_groups < self.talkers:
            raise ValueError(f"{self.talkers} talkers need as many speakers: give each a subfolder of {speech}")
        self.talking = Talkers(self.speakers, self.augment, self.size, rate)
        self.noise = None if noise is None else AudioPool(noise, rate)
        self.noises = Noises(self.noise, self.speakers, self.augment, reverb, self.size, rate)
        self.has_noise = self.noise is not None or any(self.augment.made_up.values())
        self.rooms = Rooms(rir, rooms, simulated_rooms, self.talkers, rate)

        self.fields = frozenset({"mixture", "references", *self.augment.supplies})
        if self.has_noise:
            self.fields |= {"noises"}
        if "dereverberated" in needs.fields:
            self.fields |= {"dereverberated"}
        dereverberates = bool(self.rooms) and target != "reverberant"
        if (
            self.fields == {"mixture", "references"}
            and self.talkers == 1
            and not (dereverberates or self.augment.parts)
        ):
            raise ValueError(
                "one talker and no noise leaves nothing to remove: give noise, more talkers, or rooms and a target"
            )

    def __len__(self) -> int:
        return self.count

    def item(self, index: int, rng: np.random.Generator) -> Item:
        """Draw one item for `finish`.

        Args:
            index: Not used.
            rng: Decides everything about the item.

        Returns:
            The arrays that `draw` gives.
        """
        return self.draw(rng)[0]

    def draw(self, rng: np.random.Generator, speech: np.ndarray | None = None) -> tuple[Item, list[Path]]:
        """Draw one item, and say which files it came from.

        The item holds the ingredients, which `finish` filters and adds up a batch at a time. With augmentations of
        the mixture it is mixed here instead, so that they run in the loader's workers.

        Args:
            rng: Decides everything about the item.
            speech: The caller's own speech, `(talkers, size)`, in place of speech from the folders.

        Returns:
            Float32 arrays by name, to be collated for `finish`; and the source files.
        """
        chosen = self.augment.choose(rng)
        drawn = Ingredients(self.talking.voices(self.talkers, rng) if speech is None else [])
        if speech is None:
            if self.augment.extracts:
                self.talking.hold_back(drawn.voices[0], rng)
            speech = np.stack([self.talking.speak(voice, rng, drawn.files) for voice in drawn.voices])
        drawn.update(self._ingredients(rng, speech, drawn.files))
        chosen.change_ingredients(drawn, self)
        item = {name: np.asarray(value, np.float32) for name, value in drawn.items()}
        if self.augment.changes_mixture:
            return self._mix_now(item, chosen), drawn.files
        if self.augment.parts:  # All items of a batch need the same names. Collating pads this one.
            item.setdefault("interference", np.zeros(1, np.float32))
        return item, drawn.files

    def _ingredients(self, rng: np.random.Generator, speech: np.ndarray, files: list[Path]) -> Item:
        """Draw levels, filters, rooms and noise. A stored run resumes exactly only while the draws keep their order."""
        augment = self.augment
        if augment.turns and self.talkers > 1 and rng.random() < augment.turns:
            speech = speech * effects.take_turns(rng, self.talkers, self.size)
        if augment.room_tone and rng.random() < augment.room_tone:
            tones = [talker.std() * synthetic.room_tone(rng, len(talker), self.rate) for talker in speech]
            speech = speech + np.stack(tones)
        noiseless = rng.random() < augment.no_noise
        if self.talkers > 1 and rng.random() < augment.fewer_talkers:
            order = rng.permutation(self.talkers)
            num_silent = rng.integers(1, self.talkers)
            speech[order[:num_silent]] = 0
        if self.has_noise and not noiseless and rng.random() < augment.no_speech:
            speech[:] = 0

        band = self._band(rng)
        if augment.resampled and rng.random() < augment.resampled:
            band = band + effects.anti_alias_curve(rng, self.rate)
        curves = [effects.random_curve(rng, self.rate, augment.speech_eq_db) + band for _ in speech]
        item = {
            "speech": speech,
            "speech_curves": np.stack(curves),
            "speech_db": np.r_[0, -rng.uniform(*self.ratio_db, self.talkers - 1)],
            "level_db": np.array(rng.uniform(*self.level_db)),
        }

        in_room = bool(self.rooms) and rng.random() < self.reverb
        if self.rooms and not self.rooms.shared:
            item["responses"] = self._responses(rng, self.talkers, in_room)
        if self.has_noise:
            item |= self._noise(rng, band, noiseless, files)
        if self.rooms.shared:
            item |= self._shared_room(rng, in_room, len(item.get("noise", ())))
        if augment.dropouts:
            item["dropout"] = self._dropout(rng)
        return item

    def _dropout(self, rng: np.random.Generator) -> np.ndarray:
        """The start and the stop of a digital silence, in samples. They are equal in an item without one."""
        start = max(rng.uniform(*DROPOUT_START), 0) * self.size
        length = rng.uniform(*DROPOUT_LENGTH) * self.size
        if rng.random() >= self.augment.dropouts:
            length = 0
        return np.array([start, start + length])

    def _noise(self, rng: np.random.Generator, band: np.ndarray, noiseless: bool, files: list[Path]) -> Item:
        layers = self.noises.draw(rng)
        files += [path for layer in layers for path in layer.files]
        low, high = self.snr_db
        if rng.random() < self.augment.high_snr:
            low = high
            high += HIGH_SNR_DB
        item = {
            "snr_db": np.array(rng.uniform(low, high)),
            "noise": np.stack([layer.samples for layer in layers]),
            "noise_curves": np.stack([layer.curve + band for layer in layers]),
            "noise_db": np.full(len(layers), -np.inf) if noiseless else rng.uniform(*LAYER_DB, len(layers)),
        }
        if self.rooms and not self.rooms.shared:
            responses = [self._responses(rng, 1, rng.random() < layer.reverb) for layer in layers]
            item["noise_responses"] = np.concatenate(responses)
        return item

    def _responses(self, rng: np.random.Generator, count: int, in_room: bool) -> np.ndarray:
        return self.rooms.draw(rng, count) if in_room else self.rooms.dry(count)

    def _shared_room(self, rng: np.random.Generator, in_room: bool, num_layers: int) -> Item:
        """The responses of one room: for each talker, and for the layers of noise that are in it."""
        inside = rng.random(num_layers) < self.noise_in_room
        responses = self._responses(rng, self.talkers + int(inside.sum()), in_room)
        item = {"responses": responses[: self.talkers]}
        if num_layers and self.noise_in_room:
            item["noise_responses"] = self.rooms.dry(num_layers)
            item["noise_responses"][inside] = responses[self.talkers :]
        return item

    def _band(self, rng: np.random.Generator) -> np.ndarray:
        """The bandwidth of the whole recording: full, a telephone's, or something between."""
        if rng.random() >= self.augment.narrow_band:
            return np.zeros(effects.CURVE_POINTS, np.float32)
        is_telephone = rng.random() < TELEPHONE_SHARE
        top_hz = rng.uniform(*(TELEPHONE_TOP_HZ if is_telephone else WIDER_TOP_HZ))
        bottom_hz = rng.uniform(*HIGH_PASS_HZ)
        high_pass_order = rng.uniform(*HIGH_PASS_ORDER)
        has_high_pass = rng.random() < HIGH_PASS_SHARE
        curve = effects.slope_curve(self.rate, top_hz, 2 ** rng.uniform(*LOW_PASS_LOG2_ORDER))
        if has_high_pass:
            curve = curve + effects.slope_curve(self.rate, bottom_hz, -high_pass_order)
        return curve

    def _mix_now(self, item: Item, chosen: Chosen) -> Item:
        """The finished signals of one item, and its `snr_db`. Filters that would change nothing are skipped."""
        for name in ("responses", "noise_responses"):
            if name in item and np.count_nonzero(item[name]) == len(item[name]):  # Each is a bare impulse.
                del item[name]
        if "noise" in item and not item["noise"][-1].any() and len(item["noise"]) > 1:  # A silent second layer.
            item |= {name: value[:-1] for name, value in item.items() if name.startswith("noise")}
        batch = self.finish(Batch.collate([item]))
        mixed = {name: batch[name][0].numpy() for name in batch}
        mixed["mixture"] = chosen.change("mixture", mixed["mixture"], self.rate)
        return mixed | {name: item[name] for name in item.keys() & {"snr_db"}}

    def finish(self, batch: Batch) -> Batch:
        """Filter, scale and add up the ingredients of a batch, on its device.

        Args:
            batch: Collated items.

        Returns:
            `mixture`, `(B, N)`, and `references`, `(B, S, N)`. Where they apply, also `noises`, `(B, 1, N)`,
                `dereverberated` and the further inputs.
        """
        signals = batch.fields if "mixture" in batch else batch.fields | self._mix(batch)
        kept = [name for name in signals if name in self.fields]
        return Batch({name: signals[name] for name in kept}, {name: batch.lengths(name) for name in kept}, batch.ids)

    def _mix(self, batch: Batch) -> dict[str, Tensor]:
        """The mixture and the signals that belong to it, from a batch of ingredients."""
        gate = self._dropout_gate(batch)
        speech = effects.apply_filters(batch["speech"], batch["speech_curves"], batch.fields.get("responses"))
        gains = effects.gain_to(speech, batch["speech_db"]) * gate
        speech = speech * gains
        mixture = speech.sum(1, keepdim=True)
        signals = {"references": speech[:, : self.wanted]}
        if self.target != "reverberant" or "dereverberated" in self.fields:
            dry = self._dry_speech(batch) * gains[:, : self.wanted] if "responses" in batch else signals["references"]
            if self.target != "reverberant":
                signals["references"] = dry
            if "dereverberated" in self.fields:
                signals["dereverberated"] = dry
        if self.has_noise:
            noise = self._scaled_noise(batch, gate, effects.rms(mixture))
            mixture = mixture + noise
            if self.residual_db is not None:
                signals["references"] = signals["references"] + noise * (10 ** (self.residual_db / 20) / self.wanted)
            signals["noises"] = noise
            if self.augment.extracts:  # The unwanted talkers count as noise.
                signals["noises"] = noise + speech[:, self.wanted :].sum(1, keepdim=True)
        if "interference" in batch:
            interference = batch["interference"][:, None] * gate
            mixture = mixture + interference
            if self.has_noise:
                signals["noises"] = signals["noises"] + interference
        gain = effects.gain_to(mixture, batch["level_db"][:, None])
        return {"mixture": (mixture * gain)[:, 0]} | {name: signal * gain for name, signal in signals.items()}

    def _scaled_noise(self, batch: Batch, gate: Tensor | float, speech_level: Tensor) -> Tensor:
        """The sum of the layers, `(B, 1, N)`, at each item's SNR."""
        layers = effects.apply_filters(batch["noise"], batch["noise_curves"], batch.fields.get("noise_responses"))
        noise = (layers * effects.gain_to(layers, batch["noise_db"])).sum(1, keepdim=True) * gate
        speech_level = torch.where(speech_level > 0, speech_level, 1)
        return noise * effects.gain_to(noise, -batch["snr_db"][:, None]) * speech_level

    def _dropout_gate(self, batch: Batch) -> Tensor | float:
        """`(B, 1, N)`, false within each item's dropout."""
        if "dropout" not in batch:
            return 1.0
        time = torch.arange(self.size, device=batch["dropout"].device)
        return (time < batch["dropout"][:, None, :1]) | (time >= batch["dropout"][:, None, 1:])

    def _dry_speech(self, batch: Batch) -> Tensor:
        """The wanted talkers through the direct path if that is the target, and otherwise through the early part."""
        is_direct = self.target == "direct"
        kept = DIRECT_SECONDS if is_direct else self.early_seconds
        decay = 0.0 if is_direct else self.decay_seconds
        speech, curves, responses = (batch[name][:, : self.wanted] for name in ("speech", "speech_curves", "responses"))
        responses = effects.early_part(responses, int(kept * self.rate), int(decay * self.rate))
        return effects.apply_filters(speech, curves, responses)
