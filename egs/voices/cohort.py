"""Store the voices of many strangers beside a voice model: `python cohort.py VOICES SPEECH...`.

VOICES is a folder from `bundle.py`. Each SPEECH has a subfolder for each speaker.
"""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from enhkit import Batch, InputError, atomic_path
from enhkit.data import Mixing, SimulatedRooms
from enhkit_talkers import VoiceEncoder
from enhkit_talkers.cohort import COHORT
from enhkit_talkers.encoder import RATE

#: Each gives two voices.
SCENES = 500


def main(folder: Path, *speech: Path) -> None:
    encoder = VoiceEncoder(folder)
    rooms = SimulatedRooms(rt60=(0.3, 0.7))
    dataset = Mixing(list(speech), rate=RATE, talkers=2, seconds=6, balance=1.0, simulated_rooms=rooms, reverb=0.5)
    voices = []
    for index in range(SCENES):
        batch = dataset.finish(Batch.collate([dataset.item(index, np.random.default_rng(index))]))
        for talker in batch["references"][0].numpy():
            with suppress(InputError):  # It holds too little speech.
                voices.append(encoder.embed(talker, RATE))
    if not voices:
        sys.exit(f"{folder} hears no speech in these folders")
    with atomic_path(folder / COHORT) as partial, partial.open("wb") as file:
        np.save(file, np.array(voices, np.float16))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
