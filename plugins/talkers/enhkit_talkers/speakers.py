"""Short scenes of labelled speakers at one microphone, to train `voice-net`.

A voice network is so cheap that the `mixing` dataset would take most of its training time. Here rooms and
microphones are drawn once, and a scene's speed, room and microphone are all applied within one Fourier transform.
"""

from pathlib import Path

import numpy as np
from scipy import fft, ndimage, signal

import enhkit
from enhkit.data import AudioPool, Picker, SimulatedRooms, effects
from enhkit_talkers.encoder import RATE
from enhkit_talkers.teaching import Lessons
from enhkit_talkers.voice_net import HOP

FRAMES = 64
SIZE = FRAMES * HOP
BINS = SIZE // 2 + 1
#: A speaker at another speed has another pitch and vocal tract, and so gets another label.
SPEEDS = (0.9, 1.0, 1.1)
SCENES = {"nobody": 0.04, "alone": 0.33, "turns": 0.33, "together": 0.3}
#: How much softer the second talker is. Beyond `LEAK_DB` they are what a separator lets through, and do not count.
SOFTER_DB = {"turns": (-6, 6), "together": (0, 10), "alone": (18, 30)}
LEAK_SHARE = 0.1
PAUSE_SHARE = 0.3
NUM_MICROPHONES = 256
NARROW_SHARE = 0.1
#: The rumble of ventilation, a table or breath can be louder than the speech.
RUMBLE_SNR_DB = (-8, 15)
NUM_RUMBLES = 64
#: Scenes that have nothing above a cut-off, not even noise, as those from a telephone or at a low rate.
TELEPHONE_SHARE = 0.3
TELEPHONE_HZ = (3400, 4200)
#: A talker is active within this much of their loudest frame, and across gaps of up to `GAP_FRAMES`.
ACTIVE_DB = 27
GAP_FRAMES = 4
#: A talker leads the frames in which they have this share of the energy, which lingers by `LINGER` a frame.
LEAD_SHARE = 0.7
LINGER = 0.4

#: A clip, a first sample in it, and the sample after the last.
Stretch = tuple[int, int, int]


class Speakers(enhkit.Dataset):
    """Items of 2.56 s in which nobody speaks, one person does, or two do, in turn or at once.

    The fields are the `mixture`; each talker's label in `voices`, `(2,)`; and for each talker and frame, `(2, T)`,
    their `activity` and whether the frame is theirs, `leads`. With a teacher, `taught` is its vector for each
    talker's speech before the room and the noise, `(2, size)`.

    Args:
        speech: Folders with a subfolder for each speaker.
        noise: Folders of noise.
        snr_db: The range of the SNR.
        reverb: The share of the items in a room.
        rooms: How many rooms to simulate.
        eq_db: The depth of a microphone's peaks and dips.
        balance: Speakers are drawn by their duration to this power.
        count: Items in a validation set, or in one epoch.
        teacher: A file of a teacher's vectors for this speech, from `egs/voices/teach.py`.
        rumble: The share of the items with deep noise, besides the noise at `snr_db`.
    """

    fields = frozenset({"mixture", "voices", "activity", "leads"})
    endless = True

    def __init__(
        self,
        speech: Path | list[Path],
        noise: Path | list[Path],
        snr_db: tuple[float, float] = (8, 45),
        reverb: float = 0.6,
        rooms: int = 600,
        eq_db: float = 5.0,
        balance: float = 0.5,
        count: int = 512,
        teacher: Path | None = None,
        rumble: float = 0.0,
    ) -> None:
        self.speech = Picker(AudioPool(speech, RATE), balance)
        self.noise = AudioPool(noise, RATE)
        self.snr_db = snr_db
        self.reverb = reverb
        self.rumble = rumble
        self.count = count
        if self.speech.num_groups < 2:
            raise enhkit.ConfigError("speech: there must be a subfolder for each speaker, and at least two")
        self.lessons = None if teacher is None else Lessons(teacher, self.speech.pool)
        if self.lessons:
            self.fields = self.fields | {"taught"}
        rng = np.random.default_rng(0)
        self.rooms = np.stack([_room(rng) for _ in range(rooms)])
        self.microphones = np.stack([_microphone(rng, eq_db) for _ in range(NUM_MICROPHONES)])
        self.hiss = np.stack([_hiss(rng) for _ in range(NUM_MICROPHONES)])
        self.rumbles = np.stack([_rumble(rng) for _ in range(NUM_RUMBLES)])

    def __len__(self) -> int:
        return self.count

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        scene = str(rng.choice(list(SCENES), p=list(SCENES.values())))
        speakers = self.speech.groups(2, rng)
        speeds = rng.integers(len(SPEEDS), size=2)
        room = self.rooms[rng.integers(len(self.rooms))] if rng.random() < self.reverb else None
        gains = [1.0, 10 ** (-rng.uniform(*SOFTER_DB.get(scene, (0, 0))) / 20)]

        spectrum = np.zeros(BINS, np.complex64)
        energies = np.zeros((2, FRAMES), np.float32)
        taught = np.zeros((2, self.lessons.size if self.lessons else 0), np.float32)
        for talker, span in enumerate(_spans(scene, rng)):
            speech, stretches = self._speech(speakers[talker], SPEEDS[speeds[talker]], span, rng)
            speech *= np.float32(gains[talker])
            if self.lessons:
                taught[talker] = sum(self.lessons.of_stretch(speeds[talker], *stretch) for stretch in stretches)
            energies[talker] = speech.reshape(FRAMES, -1).var(1)
            own = effects.fit(fft.rfft(speech, norm="forward"), BINS)
            spectrum += own if room is None else own * room[talker]
        spectrum *= self.microphones[rng.integers(NUM_MICROPHONES)]
        mixture = fft.irfft(spectrum, norm="forward")
        if scene != "nobody":
            mixture = effects.unit_rms(mixture)
        mixture += self._noise(rng)
        if rng.random() < self.rumble:
            mixture += _one_of(self.rumbles, rng) * np.float32(10 ** (-rng.uniform(*RUMBLE_SNR_DB) / 20))
        if rng.random() < TELEPHONE_SHARE:
            mixture = _through_a_telephone(mixture, rng)
        if scene == "alone":
            energies[1] = 0
        voices = speakers * len(SPEEDS) + speeds
        item = {"mixture": mixture, "voices": voices, "activity": _activity(energies), "leads": _leads(energies)}
        return item | {"taught": taught} if self.lessons else item

    def _speech(
        self, speaker: int, speed: float, span: tuple[float, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[Stretch]]:
        """`speed * SIZE` samples, with speech of unit RMS between the shares `span` of them; and where it is from."""
        pool = self.speech.pool
        samples = np.zeros(round(speed * SIZE), np.float32)
        start, stop = (int(share * len(samples)) for share in span)
        spoken = samples[start:stop]
        stretches = []
        while start < stop:
            clip = self.speech.clip(speaker, rng)
            stretch = (clip, *pool.place(clip, stop - start, rng))
            piece = effects.fade(pool.read(*stretch))
            samples[start : start + len(piece)] = piece
            stretches.append(stretch)
            start += len(piece)
        spoken[:] = effects.unit_rms(spoken)
        return samples, stretches

    def _noise(self, rng: np.random.Generator) -> np.ndarray:
        """Hiss, and half of the time recorded noise too, for speech of unit RMS."""
        levels = (10 ** (-rng.uniform(*self.snr_db, size=2) / 20)).astype(np.float32)
        noise = _one_of(self.hiss, rng) * levels[0]
        if rng.random() < 0.5:
            return noise
        recorded = self.noise.stretch(int(rng.integers(len(self.noise))), SIZE, rng)
        return noise * np.float32(0.3) + effects.unit_rms(np.resize(recorded, SIZE)) * levels[1]


def _spans(scene: str, rng: np.random.Generator) -> list[tuple[float, float]]:
    """When each talker speaks, as shares of the item."""
    whole = (0.0, 1.0)
    cut = rng.uniform(0.3, 0.7)
    part = (0.0, cut) if rng.random() < 0.5 else (cut, 1.0)
    if scene == "nobody":
        return []
    if scene == "alone":
        span = part if rng.random() < PAUSE_SHARE else whole
        return [span, span] if rng.random() < LEAK_SHARE else [span]
    if scene == "turns":
        return [(0.0, cut), (cut + rng.uniform(-0.15, 0.15), 1.0)]
    return [whole, part if rng.random() < 0.5 else whole]


def _activity(energies: np.ndarray) -> np.ndarray:
    loud = energies > energies.max(1, keepdims=True) * 10 ** (-ACTIVE_DB / 10)
    return ndimage.grey_closing(loud.astype(np.float32), (1, GAP_FRAMES + 1))


def _leads(energies: np.ndarray) -> np.ndarray:
    lingering = signal.lfilter([1.0], [1.0, -LINGER], energies)
    return (lingering > LEAD_SHARE * lingering.sum(0)).astype(np.float32)


def _room(rng: np.random.Generator) -> np.ndarray:
    """The spectra of two responses of unit energy in one room. A tail that passes the item's end wraps around."""
    rooms = SimulatedRooms(rt60=(0.15, 0.8), distance=(0.3, 3.0))
    responses = rooms.draw(rng, 2, rooms.size(RATE), RATE).astype(np.float32)
    return fft.rfft(responses / np.linalg.norm(responses, axis=1, keepdims=True), SIZE)


def _gains(curve_db: np.ndarray) -> np.ndarray:
    hz = fft.rfftfreq(SIZE, 1 / RATE)
    return (10 ** (np.interp(hz, effects.curve_hz(RATE), curve_db) / 20)).astype(np.float32)


def _microphone(rng: np.random.Generator, eq_db: float) -> np.ndarray:
    curve = effects.random_curve(rng, RATE, eq_db) + effects.slope_curve(RATE, rng.uniform(20, 150), -2)
    if rng.random() < NARROW_SHARE:
        curve += effects.slope_curve(RATE, rng.uniform(3300, 5500), 16)
        curve += effects.slope_curve(RATE, rng.uniform(50, 300), -3)
    return _gains(curve)


def _through_a_telephone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cut the high band off within 300 Hz, and half of the time the band below 300 Hz too."""
    hz = fft.rfftfreq(SIZE, 1 / RATE).astype(np.float32)
    gains = ((rng.uniform(*TELEPHONE_HZ) - hz) / 300).clip(0, 1)
    if rng.random() < 0.5:
        gains *= (hz / 300).clip(0, 1) ** 3
    return fft.irfft(fft.rfft(samples) * gains)


def _one_of(noises: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.roll(noises[rng.integers(len(noises))], rng.integers(SIZE))


def _coloured(curve_db: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return fft.irfft(fft.rfft(rng.standard_normal(SIZE, np.float32)) * _gains(curve_db))


def _rumble(rng: np.random.Generator) -> np.ndarray:
    """Deep noise of unit RMS, steady or in gusts."""
    curve = effects.slope_curve(RATE, rng.uniform(50, 160), rng.uniform(1.5, 4))
    gusts = signal.resample(rng.standard_normal(16, np.float32), SIZE) * np.float32(rng.uniform(0, 1.2))
    return effects.unit_rms(_coloured(curve, rng) * np.exp(gusts))


def _hiss(rng: np.random.Generator) -> np.ndarray:
    """Steady noise of unit RMS, from nearly white to brown."""
    curve = effects.random_curve(rng, RATE, 6) + effects.slope_curve(RATE, rng.uniform(30, 300), rng.uniform(0.1, 1.1))
    return effects.unit_rms(_coloured(curve, rng))
