"""The equal error rate of a voice embedding: `python evaluate.py SPEECH [OPTION]...`.

SPEECH has a subfolder for each speaker, none of whom the model was trained on. Every two excerpts from different
files make a trial. With `--meetings`, SPEECH holds recordings and their `turns.rttm`, and every two excerpts of solo
speech make one. Resemblyzer needs `pip install --no-deps resemblyzer`, and librosa.
"""

import argparse
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy.signal import fftconvolve

from enhkit.audio import find_audio, read_audio
from enhkit.data import AudioPool, SimulatedRooms, effects
from enhkit_talkers import VoiceEncoder

RATE = 16000
SECONDS = 3
#: Most people in a meeting say little, so those excerpts are shorter.
MEETING_SECONDS = 1.6
#: Resemblyzer expects speech at -30 dBFS.
LEVEL = 10 ** (-30 / 20)
ROOMS = SimulatedRooms(rt60=(0.3, 0.7))


def excerpts(speech: Path, each: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The middle of up to `each` files of every speaker who has at least two, and the speaker of each."""
    pool = AudioPool(speech, RATE)
    size = SECONDS * RATE
    rng = np.random.default_rng(0)
    clips: list[int] = []
    for speaker in np.unique(pool.groups):
        own = np.flatnonzero((pool.groups == speaker) & (pool.sizes >= size))
        if len(own) > 1:
            clips.extend(rng.permutation(own)[:each])
    return [pool.read(clip, (pool.sizes[clip] - size) // 2)[:size] for clip in clips], pool.groups[clips]


def solo_excerpts(meetings: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """What each person says alone in each recording, joined and cut into equal excerpts; and the speaker of each."""
    from pyannote.database.util import load_rttm

    truths = load_rttm(meetings / "turns.rttm")
    found = []
    for path in find_audio(meetings):
        samples = read_audio(path, RATE)[0][:, 0]
        people = truths[path.stem].labels()
        active = np.zeros((len(people), len(samples)), bool)
        for turn, _, person in truths[path.stem].itertracks(yield_label=True):
            active[people.index(person), round(turn.start * RATE) : round(turn.end * RATE)] = True
        for person, solo in zip(people, active & (active.sum(0) == 1), strict=True):
            if count := round(solo.sum() / RATE / MEETING_SECONDS):
                found += [(excerpt, person) for excerpt in np.array_split(samples[solo], count)]
    return [excerpt for excerpt, _ in found], np.array([person for _, person in found])


def in_a_room(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return fftconvolve(samples, ROOMS.draw(rng, 1, ROOMS.size(RATE), RATE)[0])[: len(samples)].astype(np.float32)


def equal_error_rate(embeddings: np.ndarray, speakers: np.ndarray) -> float:
    first, second = np.triu_indices(len(speakers), 1)
    scores = (embeddings @ embeddings.T)[first, second]
    same = (speakers[first] == speakers[second])[np.argsort(scores)]
    misses = np.cumsum(same) / same.sum()
    false_alarms = 1 - np.cumsum(~same) / (~same).sum()
    return float(np.maximum(misses, false_alarms).min())


def resemblyzer() -> Any:
    sys.modules["webrtcvad"] = ModuleType("webrtcvad")  # Only its silence trimmer needs this, and that is not used.
    from resemblyzer import VoiceEncoder

    return VoiceEncoder("cpu", verbose=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--voices", type=Path, help="by default the bundled model")
    parser.add_argument("--each", type=int, default=12, help="the most excerpts of one speaker")
    parser.add_argument("--resemblyzer", action="store_true")
    parser.add_argument("--meetings", action="store_true")
    arguments = parser.parse_args()
    encoder = VoiceEncoder(arguments.voices)

    def voices(samples: np.ndarray) -> np.ndarray:
        steps = encoder.steps(samples)  # `embed` would refuse an excerpt that is mostly a pause.
        return steps.speech @ steps.vectors

    systems = {"voices": voices} | ({"Resemblyzer": resemblyzer().embed_utterance} if arguments.resemblyzer else {})
    if arguments.meetings:
        recorded, speakers = solo_excerpts(arguments.speech)
        conditions = {"as recorded": recorded}
    else:
        dry, speakers = excerpts(arguments.speech, arguments.each)
        rng = np.random.default_rng(0)
        conditions = {"dry": dry, "each in a room": [in_a_room(samples, rng) for samples in dry]}
    print(f"{len(speakers)} excerpts from {len(set(speakers))} speakers")
    for condition, signals in conditions.items():
        for name, embed in systems.items():
            embeddings = np.stack([embed(LEVEL * effects.unit_rms(samples)) for samples in signals])
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            print(f"{condition}, {name}: {equal_error_rate(embeddings, speakers):.1%}")


if __name__ == "__main__":
    main()
