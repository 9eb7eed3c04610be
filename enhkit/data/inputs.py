"""Augmentations that supply a model's second input."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.signal import butter, fftconvolve, sosfilt

from enhkit.data import effects
from enhkit.data.augment import Augmentation
from enhkit.data.limits import Range, check_range, check_share, log_uniform
from enhkit.data.shoebox import SimulatedRooms
from enhkit.data.talkers import Ingredients, Voice

if TYPE_CHECKING:
    from enhkit.data.mixing import Mixing

ENROLMENT_SNR_DB = (10.0, 35.0)
#: A small loudspeaker gives nothing below a corner in this range.
LOUDSPEAKER_CORNER_HZ = (80.0, 500.0)
#: The amplifier clips at this share of the far end's peak.
AMPLIFIER_LIMIT = (0.5, 1.0)
#: How hard the peak drives the cone into saturation, and how much stiffer the cone is in one direction.
CONE_DRIVE = (0.5, 4.0)
CONE_ASYMMETRY = (1.0, 3.0)


def _at_level(samples: np.ndarray, level_db: float) -> np.ndarray:
    return effects.unit_rms(samples) * np.float32(10 ** (level_db / 20))


class Enrolment(Augmentation):
    """Other speech of the first talker, who becomes the only reference. No sample of it is in the mixture.

    It has the talker's pitch, and an equaliser, a room and a level of its own.

    Args:
        seconds: The range of its length. It is shorter where the speaker has less to spare.
        absent: The share of the items in which the talker says nothing, so that the reference is silent.
        noisy: The share of enrolments with noise, if the mixing has any.
    """

    supplies = ("enrolment",)
    extracts = True
    order = -20

    def __init__(self, seconds: Range = (4.0, 8.0), absent: float = 0.0, noisy: float = 0.0) -> None:
        super().__init__()
        self.seconds = check_range("seconds", seconds, 0.05, 600)
        self.absent = check_share("absent", absent)
        self.noisy = check_share("noisy", noisy)

    def ingredients(self, item: Ingredients, mixing: "Mixing", rng: np.random.Generator) -> None:
        if not item.voices:
            raise ValueError("an enrolment cannot be drawn for speech that the caller brings")
        speech = self._other_speech(item, item.voices[0], mixing, rng)
        curve = effects.random_curve(rng, mixing.rate, mixing.augment.speech_eq_db)
        in_room = bool(mixing.rooms) and rng.random() < mixing.reverb
        response = torch.from_numpy(mixing.rooms.draw(rng, 1)[0]) if in_room else None
        if in_room or curve.any():
            speech = effects.apply_filters(torch.from_numpy(speech), torch.from_numpy(curve), response).numpy()
        if mixing.has_noise and rng.random() < self.noisy:
            layer = mixing.noises.draw(rng)[0]
            noise = effects.apply_filters(torch.from_numpy(layer.samples), torch.from_numpy(layer.curve)).numpy()
            snr_db = rng.uniform(*ENROLMENT_SNR_DB)
            speech = effects.unit_rms(speech) + _at_level(np.resize(noise, len(speech)), -snr_db)
        item["enrolment"] = _at_level(speech, rng.uniform(*mixing.level_db))
        if rng.random() < self.absent:
            item["speech"][0] = 0

    def _other_speech(self, item: Ingredients, voice: Voice, mixing: "Mixing", rng: np.random.Generator) -> np.ndarray:
        assert voice.spare is not None
        missing = round(rng.uniform(*self.seconds) * mixing.rate * voice.speed)
        parts = []
        for clip, first, last in voice.spare:
            parts.append(effects.fade(mixing.speech.stretch(clip, missing, rng, first, last)))
            item.files.append(mixing.speech.files[clip])
            missing -= len(parts[-1])
            if not missing:
                break
        return effects.change_speed(np.concatenate(parts), voice.speed)


class FarEnd(Augmentation):
    """Another speaker, played by a loudspeaker: the input is their clean speech, and its echo joins the mixture.

    Args:
        ser_db: The first near talker's level over the echo's.
        delay_seconds: From the input to the echo's direct path.
        far_only: The share of the items in which only the far end speaks, so that the references are silent.
        near_only: The share in which the far end is silent. The rest is double talk.
        distortion: The share in which the loudspeaker clips and saturates.
        rt60: The reverberation time of the echo's room, in seconds.
        distance: From the loudspeaker to the microphone, in metres.
    """

    supplies = ("far_end",)
    order = -20

    def __init__(
        self,
        ser_db: Range = (-10.0, 10.0),
        delay_seconds: Range = (0.005, 0.1),
        far_only: float = 0.2,
        near_only: float = 0.15,
        distortion: float = 0.8,
        rt60: Range = (0.15, 0.6),
        distance: Range = (0.1, 1.0),
    ) -> None:
        super().__init__()
        self.ser_db = check_range("ser_db", ser_db, -120, 120)
        self.delay_seconds = check_range("delay_seconds", delay_seconds, 0, 2)
        self.far_only = check_share("far_only", far_only)
        self.near_only = check_share("near_only", near_only)
        check_share("far_only plus near_only", far_only + near_only)
        self.distortion = check_share("distortion", distortion)
        self.rooms = SimulatedRooms(rt60=rt60, distance=distance)

    def ingredients(self, item: Ingredients, mixing: "Mixing", rng: np.random.Generator) -> None:
        scenario = rng.random()
        if scenario < self.near_only:
            item["far_end"] = np.zeros(mixing.size, np.float32)
            return
        if scenario < self.near_only + self.far_only:
            item["speech"][:] = 0
        (voice,) = mixing.talking.voices(1, rng, besides=item.voices)
        far_end = mixing.talking.speak(voice, rng, item.files)
        echo = _at_level(self._echo(far_end, mixing.rate, rng), -rng.uniform(*self.ser_db))
        item["interference"] = item.get("interference", 0) + echo
        item["far_end"] = _at_level(far_end, rng.uniform(*mixing.level_db))

    def _echo(self, far_end: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """Every step is causal, so the echo never precedes the input."""
        played = _distort(far_end, rng) if rng.random() < self.distortion else far_end
        high_pass = butter(2, log_uniform(rng, LOUDSPEAKER_CORNER_HZ), "highpass", fs=rate, output="sos")
        played = sosfilt(high_pass, played).astype(np.float32)
        response = self.rooms.draw(rng, 1, self.rooms.size(rate), rate)[0, effects.DIRECT_PATH :]
        delay = round(rng.uniform(*self.delay_seconds) * rate)
        return np.pad(fftconvolve(played, response), (delay, 0))[: len(far_end)]


def _distort(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An amplifier that clips, and a cone that saturates sooner in one direction than in the other."""
    limit = rng.uniform(*AMPLIFIER_LIMIT)
    normalised = samples / (np.abs(samples).max() + 1e-9)
    driven = np.clip(normalised, -limit, limit) * log_uniform(rng, CONE_DRIVE)
    stiffness = np.where(driven > 0, 1, rng.uniform(*CONE_ASYMMETRY)).astype(np.float32)
    return np.tanh(driven * stiffness) / stiffness
