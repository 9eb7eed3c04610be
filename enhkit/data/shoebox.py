"""Simulated rooms: image sources for the first reflections, and shaped noise for the diffuse tail."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from enhkit.data.effects import DIRECT_PATH
from enhkit.data.limits import Range, check_range, check_share

SOUND_SPEED = 343.0
#: The exponent by which an amplitude falls in one RT60.
DECAY = 3 * np.log(10)
#: The bands that decay at rates of their own. `rt60` is that of the middle two.
BAND_HZ = (125, 500, 1500, 4000, 8000)
#: A typical room's volume in cubic metres is this times its RT60 in seconds to the power of 1.3.
VOLUME = 250.0
WALL_CLEARANCE = 0.4
KEPT_DB = 40
#: Single reflections give way to the diffuse tail at this time after the direct path.
MIXING_SECONDS = 0.025
#: A talker's directivity factor towards the microphone: 1 when turned aside, above 2 when facing it.
DIRECTIVITY = (1.0, 2.5)
#: Each image's cell in the lattice of mirrored rooms, without the room itself.
_CELLS = np.array([cell for cell in product(range(-3, 4), range(-3, 4), range(-5, 6)) if any(cell)])


@dataclass
class SimulatedRooms:
    """Rectangular rooms with a reverberation time from `rt60`, in seconds, and sources at `distance` metres.

    `share` of the rooms are simulated when there are measured ones too.
    """

    share: float = 0.5
    rt60: Range = (0.2, 0.8)
    distance: Range = (0.5, 3.0)

    def __post_init__(self) -> None:
        check_share("share", self.share)
        check_range("rt60", self.rt60, 0.05, 4)
        check_range("distance", self.distance, 0.05, 20)

    def size(self, rate: int) -> int:
        """The samples in which the longest response falls by `KEPT_DB`."""
        return DIRECT_PATH + int(max(KEPT_DB / 60 * self.rt60[1], 2 * MIXING_SECONDS) * rate)

    def draw(self, rng: np.random.Generator, count: int, size: int, rate: int) -> np.ndarray:
        """Aligned responses, `(count, size)`, from `count` places in one room to one microphone."""
        rt60 = rng.uniform(*self.rt60)
        distances = rng.uniform(*self.distance, count)
        sides, microphone = _room(rng, rt60, distances.max())
        reflections = np.stack([_reflections(rng, sides, microphone, distance, size, rate) for distance in distances])
        rates = (DECAY / (rt60 * _band_ratios(rng))).astype(np.float32)
        envelopes = np.exp(-rates[:, None] / rate * np.arange(-DIRECT_PATH, size - DIRECT_PATH, dtype=np.float32))
        on_the_way = np.exp(-rates * distances[:, None] / SOUND_SPEED).astype(np.float32)
        padded = fft.next_fast_len(size, real=True)
        bands = fft.irfft(fft.rfft(reflections, padded)[:, None] * _band_weights(padded, rate), padded)[..., :size]
        responses = np.einsum("sbn,bn,sb->sn", bands, envelopes, on_the_way)
        responses[:, :DIRECT_PATH] = 0
        responses[:, DIRECT_PATH] = 1
        return responses


def _room(rng: np.random.Generator, rt60: float, farthest: float) -> tuple[np.ndarray, np.ndarray]:
    """The sides of a room that suits `rt60`, and a microphone's place with `farthest` metres free along the first."""
    volume = max(VOLUME * rt60**1.3 * 2 ** rng.uniform(-1, 1.5), 15)
    height = np.clip(0.6 * volume ** (1 / 3), 2.4, 12)
    length = max(np.sqrt(volume / height * rng.uniform(1, 2)), farthest + 2 * WALL_CLEARANCE)
    width = max(volume / height / length, 2)
    x = WALL_CLEARANCE + rng.random() * (length - farthest - 2 * WALL_CLEARANCE)
    y = rng.uniform(WALL_CLEARANCE, width - WALL_CLEARANCE)
    return np.array([length, width, height]), np.array([x, y, rng.uniform(0.7, 1.7)])


def _place(rng: np.random.Generator, sides: np.ndarray, microphone: np.ndarray, distance: float) -> np.ndarray:
    """A point in the room at `distance` from the microphone, and at about its height."""
    directions = np.vstack([rng.standard_normal((16, 3)) * [1, 1, 0.2], [1, 0, 0]])
    places = microphone + distance * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    inside = (np.minimum(places, sides - places) > WALL_CLEARANCE / 2).all(1)
    return places[inside.argmax()]


def _reflections(
    rng: np.random.Generator, sides: np.ndarray, microphone: np.ndarray, distance: float, size: int, rate: int
) -> np.ndarray:
    """All but the direct path, whose amplitude is 1, as it would be if nothing were absorbed.

    There is one image in each room's volume, and its amplitude falls as 1 / path. So the energy that arrives
    in a second is constant, and the tail continues the single reflections at that level.
    """
    source = _place(rng, sides, microphone, distance)
    images = _CELLS * sides + np.where(_CELLS % 2, sides - source, source)
    paths = np.linalg.norm(images - microphone, axis=1)
    arrivals = DIRECT_PATH + np.ceil((paths - distance) / SOUND_SPEED * rate).astype(int)
    tail_start = DIRECT_PATH + round(MIXING_SECONDS * rate)
    early = arrivals < tail_start
    # Real walls scatter. With one sign throughout, the many later images would add up at low frequencies.
    signs = np.where(np.abs(_CELLS[early]).sum(1) > 1, rng.choice([-1, 1], early.sum()), 1)
    energy_per_sample = 4 * np.pi * SOUND_SPEED * distance**2 / (sides.prod() * rate)
    response = rng.standard_normal(size, np.float32) * np.float32(np.sqrt(energy_per_sample))
    response[:tail_start] = np.bincount(arrivals[early], signs * distance / paths[early], tail_start)
    return response / np.float32(np.sqrt(rng.uniform(*DIRECTIVITY)))


def _band_ratios(rng: np.random.Generator) -> np.ndarray:
    """Each band's reverberation time over the room's: air and soft surfaces take the highs first."""
    tilt = rng.uniform(-0.03, 0.08)
    treble = rng.uniform(0.6, 0.95)
    return np.array([rng.uniform(0.8, 1.4), 1 + tilt, 1 - tilt, treble, treble * rng.uniform(0.55, 0.85)])


@cache
def _band_weights(size: int, rate: int) -> np.ndarray:
    """`(bands, bins)` that add up to 1: triangles over the logarithm of frequency."""
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / rate), 1))
    return np.stack([np.interp(octaves, np.log2(BAND_HZ), peak) for peak in np.eye(len(BAND_HZ))]).astype(np.float32)
