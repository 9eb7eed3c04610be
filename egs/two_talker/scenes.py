"""Simulated recordings, with the truth about them. Each depends on its kind, number, seed and speech alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from enhkit import Batch
from enhkit.data import Mixing, SimulatedRooms

RATE = 16000
#: Every talker of a scene is in one simulated room, at one microphone.
ROOM: dict[str, Any] = {"simulated_rooms": SimulatedRooms(rt60=(0.3, 0.7)), "reverb": 1.0}
#: Turns with the timing of telephone talk, and steady noise.
TALK: dict[str, Any] = ROOM | {"seconds": 30, "snr_db": (20, 35), "augment": {"conversation": 1.0, "hiss": 1.0}}
#: The sample is other speech of the first talker, in a room of its own half of the time.
SAMPLE: dict[str, Any] = ROOM | {"reverb": 0.5, "ratio_db": (0, 0), "augment": {"enrolment": {"seconds": [8, 8]}}}
MEETING: dict[str, Any] = SAMPLE | TALK | {"augment": SAMPLE["augment"] | TALK["augment"]}
#: How far talk in the background lies below the rest.
BACKGROUND_DB = 30

KINDS: dict[str, dict[str, Any]] = {
    "dry": {},
    "room": ROOM,
    "alone": ROOM | {"augment": {"fewer_talkers": 1.0}},
    "monologue": TALK | {"talkers": 1, "augment": {"splices": 1.0, "hiss": 1.0}},
    "dialogue": TALK,
    "three": TALK | {"talkers": 3},
    "extraction": SAMPLE,
    "meeting": MEETING,
    "meeting of three": MEETING | {"talkers": 3, "seconds": 60},
    "absent": SAMPLE | {"augment": {"enrolment": {"seconds": [8, 8], "absent": 1.0}}},
}


@dataclass
class Scene:
    """A `mixture` `(n,)` and each wanted talker's image in it, `(talkers, n)`; for extraction, a sample too."""

    mixture: np.ndarray
    references: np.ndarray
    enrolment: np.ndarray | None = None


def scenes(kind: str, speech: Path, count: int, seed: int = 1, **options: Any) -> Iterator[Scene]:
    """By default two talkers speak at once for 6 s, at -5 to 5 dB. `options` are further keys of `mixing`."""
    dataset = Mixing(speech, rate=RATE, **{"talkers": 2, "seconds": 6, **KINDS[kind], **options})
    for index in range(count):
        batch = dataset.finish(Batch.collate([dataset.item(index, np.random.default_rng([seed, index]))]))
        yield Scene(*(batch[name][0].numpy() for name in ("mixture", "references", "enrolment") if name in batch))


def with_background_talk(speech: Path, count: int, seed: int = 1) -> Iterator[Scene]:
    """Two take turns with a third, who is `BACKGROUND_DB` fainter and is not wanted."""
    for scene in scenes("three", speech, count, seed, seconds=45, snr_db=(45, 55)):
        removed = (1 - 10 ** (-BACKGROUND_DB / 20)) * scene.references[2]
        yield Scene(scene.mixture - removed, scene.references[:2])
