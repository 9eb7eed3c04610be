"""Write rooms for the key `rooms` of `mixing`: `python image_rooms.py OUT`.

enhkit's simulated rooms are noise after their first 25 ms. These are reflections throughout, from pyroomacoustics.
"""

import argparse
from pathlib import Path

import numpy as np
import pyroomacoustics

from enhkit.audio import write_audio

RATE = 16000
POSITIONS = 3
#: Reflections up to this order fill at least the first 0.25 s. The time to find them grows with its cube.
MAX_ORDER = 45
PEAK = 0.9

# Geometry, in metres. A place is (x, y, height).
SMALLEST_ROOM = (4, 3.5, 2.6)
LARGEST_ROOM = (9, 7, 3.6)
MICROPHONE_MARGIN = 1.0  # The least distance from a wall.
MICROPHONE_HEIGHTS = (0.8, 1.6)
TALKER_MARGIN = 0.4
TALKER_HEIGHTS = (1.1, 1.8)
DISTANCES = (0.5, 3)


def place(size: np.ndarray, margin: float, heights: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    return rng.uniform([margin, margin, heights[0]], [size[0] - margin, size[1] - margin, heights[1]])


def responses(rt60: tuple[float, float], rng: np.random.Generator) -> list[np.ndarray]:
    """From each of `POSITIONS` talkers to one microphone, in a random room."""
    size = rng.uniform(SMALLEST_ROOM, LARGEST_ROOM)
    absorption, order = pyroomacoustics.inverse_sabine(rng.uniform(*rt60), size)
    walls = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, fs=RATE, materials=walls, max_order=min(order, MAX_ORDER))
    microphone = place(size, MICROPHONE_MARGIN, MICROPHONE_HEIGHTS, rng)
    room.add_microphone(microphone)
    while len(room.sources) < POSITIONS:
        talker = place(size, TALKER_MARGIN, TALKER_HEIGHTS, rng)
        if DISTANCES[0] < np.linalg.norm(talker - microphone) < DISTANCES[1]:
            room.add_source(talker)
    room.compute_rir()
    return room.rir[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=700)
    parser.add_argument("--rt60", type=float, nargs=2, default=(0.2, 0.75), help="in seconds, by Sabine's formula")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    for room in range(arguments.count):
        for position, response in enumerate(responses(arguments.rt60, rng)):
            path = arguments.output / f"r{room}" / f"{position}.wav"
            write_audio(path, response * (PEAK / np.abs(response).max()), RATE, subtype="FLOAT")


if __name__ == "__main__":
    main()
