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
EARLY = round(0.05 * RATE)
PLACES = 4  # Of sources in a room. The talkers take some, and noises the others.
SENSOR_DB = -45  # Each microphone's own noise, relative to the speech.


def simulate_room(mics: int, rt60: float, rng: np.random.Generator) -> np.ndarray:
    """Responses `(PLACES, mics, samples)` from sources 1 to 2.5 m away from a circle of radius 4 to 10 cm."""
    size = rng.uniform([4, 4, 2.5], [8, 7, 3.5])
    absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=min(order, 45))
    centre = rng.uniform([1.2, 1.2, 0.8], [size[0] - 1.2, size[1] - 1.2, 1.5])
    circle = pyroomacoustics.circular_2D_array(centre[:2], mics, rng.uniform(0, 2 * np.pi), rng.uniform(0.04, 0.1))
    room.add_microphone_array(np.vstack([circle, np.full(mics, centre[2])]))
    while len(room.sources) < PLACES:
        place = rng.uniform([0.4, 0.4, 1], [size[0] - 0.4, size[1] - 0.4, 1.9])
        if 1 <= np.linalg.norm(place - centre) <= 2.5:
            room.add_source(place)
    room.compute_rir()
    responses = np.zeros((PLACES, mics, round(0.8 * RATE)), np.float32)
    for place, mic in np.ndindex(PLACES, mics):
        response = room.rir[mic][place][: responses.shape[-1]]
        responses[place, mic, : len(response)] = response
    return responses


def early_part(response: np.ndarray) -> np.ndarray:
    """A response up to 50 ms after its direct path."""
    strength = np.abs(response)
    return response[: np.argmax(strength >= strength.max() / 2) + EARLY]


def heard(samples: np.ndarray, responses: np.ndarray) -> np.ndarray:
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
    room, signals = rng.permutation(room), {}
    images = [heard(samples, responses) for samples, responses in zip(speech + noises, room, strict=True)]
    for index, samples in enumerate(speech):
        signals[f"s{index + 1}"] = images[index][0]
        signals[f"dereverb{index + 1}"] = heard(samples, early_part(room[index, 0])[None])[0]
    talk = np.sum(images[: len(speech)], 0)
    noise = np.sum([image * rng.uniform(0.3, 1) for image in images[len(speech) :]], 0)
    noise = noise / noise[0].std() * 10 ** (-snr_db / 20) + rng.normal(0, 10 ** (SENSOR_DB / 20), talk.shape)
    noise *= talk[0].std()
    signals |= {"mix": talk + noise, "noise1": noise[0]}
    gain = 0.9 / max(np.abs(signal).max() for signal in signals.values())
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

    rng, size = np.random.default_rng(options.seed), round(options.seconds * RATE)
    speech, noise = AudioPool(options.speech, RATE), AudioPool(options.noise, RATE)
    speakers, kinds = Picker(speech, 0.5), Picker(noise, 0.7, 0.5)
    rooms = [simulate_room(options.mics, rng.uniform(*options.rt60), rng) for _ in range(options.rooms)]
    for index in range(options.count):
        talk = [draw(speech, speakers, group, size, rng) for group in speakers.groups(options.talkers, rng)]
        noises = [draw(noise, kinds, kinds.groups(1, rng)[0], size, rng) for _ in range(PLACES - options.talkers)]
        for name, signal in mix(talk, noises, rooms[index % len(rooms)], rng.uniform(*options.snr_db), rng).items():
            write_audio(options.output / name / f"{index:05d}.wav", signal, RATE)


if __name__ == "__main__":
    main()
