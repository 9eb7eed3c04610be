"""Simulate a microphone array in rooms, from real speech and noise.

Writes OUT/mix/ with every microphone and, at the first microphone alone, OUT/s1/ (each talker with the room),
OUT/dereverb1/ (each talker with the first 50 ms of the room) and OUT/noise1/.
"""

import argparse
from pathlib import Path

import numpy as np
import pyroomacoustics
from scipy.signal import fftconvolve

from enhkit.audio import write_audio
from enhkit.data import AudioPool, Picker, effects

RATE = 16000
EARLY_SAMPLES = round(0.05 * RATE)
PLACES = 4  # Of sources in a room. The talkers take some, and noises the others.
SENSOR_DB = -45  # Each microphone's own noise, relative to the speech.
NOISE_GAINS = (0.3, 1)  # The range of each noise source's gain.
PEAK = 0.9

# Geometry, in metres. A place is (x, y, height).
SMALLEST_ROOM = (4, 4, 2.5)
LARGEST_ROOM = (8, 7, 3.5)
ARRAY_RADII = (0.04, 0.1)
ARRAY_MARGIN = 1.2  # The least distance from a wall.
ARRAY_HEIGHTS = (0.8, 1.5)
SOURCE_MARGIN = 0.4
SOURCE_HEIGHTS = (1, 1.9)
SOURCE_DISTANCES = (1, 2.5)  # From the array's centre.

MAX_ORDER = 45  # Of the image sources. It bounds the time that a room takes.
RESPONSE_SECONDS = 0.8


def random_place(
    room_size: np.ndarray, margin: float, heights: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """A place that is at least `margin` from each wall."""
    lowest = [margin, margin, heights[0]]
    highest = [room_size[0] - margin, room_size[1] - margin, heights[1]]
    return rng.uniform(lowest, highest)


def simulate_room(mics: int, rt60: float, rng: np.random.Generator) -> np.ndarray:
    """The responses from each source to a circular array, `(PLACES, mics, samples)`."""
    size = rng.uniform(SMALLEST_ROOM, LARGEST_ROOM)
    absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
    material = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=material, max_order=min(order, MAX_ORDER))

    centre = random_place(size, ARRAY_MARGIN, ARRAY_HEIGHTS, rng)
    rotation = rng.uniform(0, 2 * np.pi)
    radius = rng.uniform(*ARRAY_RADII)
    circle = pyroomacoustics.circular_2D_array(centre[:2], mics, rotation, radius)
    room.add_microphone_array(np.vstack([circle, np.full(mics, centre[2])]))
    while len(room.sources) < PLACES:
        place = random_place(size, SOURCE_MARGIN, SOURCE_HEIGHTS, rng)
        if SOURCE_DISTANCES[0] <= np.linalg.norm(place - centre) <= SOURCE_DISTANCES[1]:
            room.add_source(place)

    room.compute_rir()
    responses = np.zeros((PLACES, mics, round(RESPONSE_SECONDS * RATE)), np.float32)
    for source, mic in np.ndindex(PLACES, mics):
        response = room.rir[mic][source][: responses.shape[-1]]
        responses[source, mic, : len(response)] = response
    return responses


def early_part(response: np.ndarray) -> np.ndarray:
    """A response up to 50 ms after its direct path."""
    strength = np.abs(response)
    direct_path = np.argmax(strength >= strength.max() / 2)
    return response[: direct_path + EARLY_SAMPLES]


def reverberate(samples: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """`(samples,)` through `(mics, taps)`, as `(mics, samples)`."""
    return fftconvolve(samples[None], responses)[:, : len(samples)]


def draw(pool: AudioPool, picker: Picker, group: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` samples of one group's clips, end to end, at unit level."""
    parts = [pool.stretch(picker.clip(group, rng), size, rng)]
    while sum(map(len, parts)) < size:
        parts.append(pool.stretch(picker.clip(group, rng), size, rng))
    return effects.unit_rms(np.concatenate(parts)[:size])


def mix(
    speech: list[np.ndarray], noises: list[np.ndarray], room: np.ndarray, snr_db: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each folder's signal. The sources take the room's places in a random order."""
    room = rng.permutation(room)
    signals = {}
    images = [reverberate(samples, responses) for samples, responses in zip(speech + noises, room, strict=True)]
    for index, samples in enumerate(speech):
        signals[f"s{index + 1}"] = images[index][0]
        signals[f"dereverb{index + 1}"] = reverberate(samples, early_part(room[index, 0])[None])[0]
    talkers = np.sum(images[: len(speech)], 0)
    noise = np.sum([image * rng.uniform(*NOISE_GAINS) for image in images[len(speech) :]], 0)
    noise = noise / noise[0].std() * 10 ** (-snr_db / 20)
    sensor_noise = rng.normal(0, 10 ** (SENSOR_DB / 20), talkers.shape)
    noise = (noise + sensor_noise) * talkers[0].std()
    signals |= {"mix": talkers + noise, "noise1": noise[0]}
    gain = PEAK / max(np.abs(signal).max() for signal in signals.values())
    return {name: gain * signal.T for name, signal in signals.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, required=True, help="a folder with a subfolder for each speaker")
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    parser.add_argument("--count", type=int, default=40, help="mixtures")
    parser.add_argument("--rooms", type=int, default=20)
    parser.add_argument("--mics", type=int, default=4)
    parser.add_argument("--talkers", type=int, default=1, choices=range(1, PLACES))
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--snr-db", type=float, nargs=2, default=(-5, 10), metavar=("LOW", "HIGH"))
    parser.add_argument("--rt60", type=float, nargs=2, default=(0.2, 0.6), metavar=("LOW", "HIGH"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rng = np.random.default_rng(options.seed)
    size = round(options.seconds * RATE)
    speech = AudioPool(options.speech, RATE)
    noise = AudioPool(options.noise, RATE)
    speakers = Picker(speech, balance=0.5)
    kinds = Picker(noise, balance=0.7, within=0.5)
    rooms = [simulate_room(options.mics, rng.uniform(*options.rt60), rng) for _ in range(options.rooms)]
    for index in range(options.count):
        talkers = [draw(speech, speakers, group, size, rng) for group in speakers.groups(options.talkers, rng)]
        noises = [draw(noise, kinds, kinds.groups(1, rng)[0], size, rng) for _ in range(PLACES - options.talkers)]
        room = rooms[index % len(rooms)]
        snr_db = rng.uniform(*options.snr_db)
        for name, signal in mix(talkers, noises, room, snr_db, rng).items():
            write_audio(options.output / name / f"{index:05d}.wav", signal, RATE)


if __name__ == "__main__":
    main()
