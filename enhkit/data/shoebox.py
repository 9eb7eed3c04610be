"""Simulated rooms: image sources for the first reflections, and shaped noise for the diffuse tail."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from enhkit.data.effects import DIRECT_PATH
from enhkit.data.limits import Range, check_range, check_share

#: In metres a second. All lengths here are in metres.
SOUND_SPEED = 343.0
#: The exponent by which an amplitude falls in one RT60.
DECAY = 3 * np.log(10)
#: The bands that decay at rates of their own. `rt60` is that of the middle two.
BAND_HZ = (125, 500, 1500, 4000, 8000)
#: Each band's RT60 over the room's: the lowest band, the tilt between the middle two, 4 kHz, and 8 kHz over 4 kHz.
BASS_RATIO = (0.8, 1.4)
MIDDLE_TILT = (-0.03, 0.08)
TREBLE_RATIO = (0.6, 0.95)
TOP_RATIO = (0.55, 0.85)
#: A typical room's volume in cubic metres is `VOLUME * rt60**VOLUME_EXPONENT`. Rooms differ from it by powers of two.
VOLUME = 250.0
VOLUME_EXPONENT = 1.3
VOLUME_LOG2_SPREAD = (-1, 1.5)
MIN_VOLUME = 15
#: A room's height as a share of the side of a cube of its volume, and the limits of that height.
HEIGHT_SHARE = 0.6
HEIGHT_LIMITS = (2.4, 12)
LENGTH_OVER_WIDTH = (1, 2)
MIN_WIDTH = 2
MICROPHONE_HEIGHT = (0.7, 1.7)
WALL_CLEARANCE = 0.4
#: A source's direction is the first of this many that stays inside the room. Its vertical part is scaled down.
NUM_DIRECTIONS = 16
VERTICAL_SCALE = 0.2
#: A response is kept until it has fallen by this much.
KEPT_DB = 40
#: Single reflections give way to the diffuse tail at this time after the direct path.
MIXING_SECONDS = 0.025
#: A talker's directivity factor towards the microphone: 1 when turned aside, above 2 when facing it.
DIRECTIVITY = (1.0, 2.5)
#: Each image's cell in the lattice of mirrored rooms, without the room itself.
_CELLS = np.array([cell for cell in product(range(-3, 4), range(-3, 4), range(-5, 6)) if any(cell)])


@dataclass
class SimulatedRooms:
    """Random rectangular rooms: image sources for the first reflections, and shaped noise for the tail.

    Args:
        share: The share of the rooms that are simulated, when there are measured ones too.
        rt60: The range of the reverberation time, in seconds.
        distance: The range of each source's distance from the microphone, in metres.

    Examples:
        >>> rooms = SimulatedRooms(rt60=(0.2, 0.3))
        >>> rooms.draw(np.random.default_rng(0), count=2, size=4000, rate=16000).shape
        (2, 4000)
    """

    share: float = 0.5
    rt60: Range = (0.2, 0.8)
    distance: Range = (0.5, 3.0)

    def __post_init__(self) -> None:
        check_share("share", self.share)
        check_range("rt60", self.rt60, 0.05, 4)
        check_range("distance", self.distance, 0.05, 20)

    def size(self, rate: int) -> int:
        """Give a length that suits all the responses.

        Args:
            rate: The sample rate in Hz.

        Returns:
            The samples in which the longest response falls by 40 dB.
        """
        return DIRECT_PATH + int(max(KEPT_DB / 60 * self.rt60[1], 2 * MIXING_SECONDS) * rate)

    def draw(self, rng: np.random.Generator, count: int, size: int, rate: int) -> np.ndarray:
        """Draw one room, and the responses from several places in it to one microphone.

        Args:
            rng: The item's generator.
            count: The number of places.
            size: The length of a response in samples.
            rate: The sample rate in Hz.

        Returns:
            `(count, size)`, each with its direct path at `effects.DIRECT_PATH` and 1.
        """
        rt60 = rng.uniform(*self.rt60)
        distances = rng.uniform(*self.distance, count)
        sides, microphone = _room(rng, rt60, distances.max())
        reflections = np.stack([_reflections(rng, sides, microphone, distance, size, rate) for distance in distances])
        decay_rates = (DECAY / (rt60 * _band_ratios(rng))).astype(np.float32)
        samples_since_direct = np.arange(-DIRECT_PATH, size - DIRECT_PATH, dtype=np.float32)
        envelopes = np.exp(-decay_rates[:, None] / rate * samples_since_direct)
        decay_before_direct = np.exp(-decay_rates * distances[:, None] / SOUND_SPEED).astype(np.float32)

        padded = fft.next_fast_len(size, real=True)
        band_spectra = fft.rfft(reflections, padded)[:, None] * _band_weights(padded, rate)
        bands = fft.irfft(band_spectra, padded)[..., :size]
        responses = np.einsum("sbn,bn,sb->sn", bands, envelopes, decay_before_direct)  # Sources, bands, samples.
        responses[:, :DIRECT_PATH] = 0
        responses[:, DIRECT_PATH] = 1
        return responses


def _room(rng: np.random.Generator, rt60: float, farthest: float) -> tuple[np.ndarray, np.ndarray]:
    """The sides of a room that suits `rt60`, and a microphone's place with `farthest` metres free along the first."""
    volume = max(VOLUME * rt60**VOLUME_EXPONENT * 2 ** rng.uniform(*VOLUME_LOG2_SPREAD), MIN_VOLUME)
    height = np.clip(HEIGHT_SHARE * volume ** (1 / 3), *HEIGHT_LIMITS)
    floor_area = volume / height
    length = max(np.sqrt(floor_area * rng.uniform(*LENGTH_OVER_WIDTH)), farthest + 2 * WALL_CLEARANCE)
    width = max(floor_area / length, MIN_WIDTH)
    x = WALL_CLEARANCE + rng.random() * (length - farthest - 2 * WALL_CLEARANCE)
    y = rng.uniform(WALL_CLEARANCE, width - WALL_CLEARANCE)
    z = rng.uniform(*MICROPHONE_HEIGHT)
    return np.array([length, width, height]), np.array([x, y, z])


def _place(rng: np.random.Generator, sides: np.ndarray, microphone: np.ndarray, distance: float) -> np.ndarray:
    """A point in the room at `distance` from the microphone, and at about its height."""
    directions = rng.standard_normal((NUM_DIRECTIONS, 3)) * [1, 1, VERTICAL_SCALE]
    directions = np.vstack([directions, [1, 0, 0]])  # `_room` leaves this direction free.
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
    tilt = rng.uniform(*MIDDLE_TILT)
    treble = rng.uniform(*TREBLE_RATIO)
    bass = rng.uniform(*BASS_RATIO)
    top = treble * rng.uniform(*TOP_RATIO)
    return np.array([bass, 1 + tilt, 1 - tilt, treble, top])


@cache
def _band_weights(size: int, rate: int) -> np.ndarray:
    """`(bands, bins)` that add up to 1: triangles over the logarithm of frequency."""
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / rate), 1))
    return np.stack([np.interp(octaves, np.log2(BAND_HZ), peak) for peak in np.eye(len(BAND_HZ))]).astype(np.float32)
