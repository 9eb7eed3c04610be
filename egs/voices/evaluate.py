"""The equal error rate of a voice embedding: `python evaluate.py SPEECH [--voices FOLDER] [--resemblyzer]`.

SPEECH has a subfolder for each speaker, none of whom the model was trained on. Every two excerpts from different
files make a trial. Resemblyzer needs `pip install --no-deps resemblyzer`, and librosa.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy.signal import fftconvolve

from enhkit.data import AudioPool, SimulatedRooms, effects
from enhkit_talkers import VoiceEncoder

RATE = 16000
SECONDS = 3
#: Resemblyzer expects speech at -30 dBFS.
LEVEL = 10 ** (-30 / 20)
ROOMS = SimulatedRooms(rt60=(0.3, 0.7))

Embed = Callable[[np.ndarray], np.ndarray]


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


def in_a_room(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return fftconvolve(samples, ROOMS.draw(rng, 1, ROOMS.size(RATE), RATE)[0])[: len(samples)].astype(np.float32)


def equal_error_rate(embeddings: np.ndarray, speakers: np.ndarray) -> float:
    first, second = np.triu_indices(len(speakers), 1)
    scores = (embeddings @ embeddings.T)[first, second]
    same = (speakers[first] == speakers[second])[np.argsort(scores)]
    misses = np.cumsum(same) / same.sum()
    false_alarms = 1 - np.cumsum(~same) / (~same).sum()
    return float(np.maximum(misses, false_alarms).min())


def resemblyzer() -> Embed:
    sys.modules["webrtcvad"] = ModuleType("webrtcvad")  # Only its silence trimmer needs this, and that is not used.
    from resemblyzer import VoiceEncoder

    return VoiceEncoder("cpu", verbose=False).embed_utterance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--voices", type=Path, help="by default the bundled model")
    parser.add_argument("--each", type=int, default=12, help="the most excerpts of one speaker")
    parser.add_argument("--resemblyzer", action="store_true")
    arguments = parser.parse_args()
    encoder = VoiceEncoder(arguments.voices)

    def voices(samples: np.ndarray) -> np.ndarray:
        steps = encoder.steps(samples)  # `embed` would refuse an excerpt that is mostly a pause.
        return steps.speech @ steps.vectors

    systems = {"voices": voices} | ({"Resemblyzer": resemblyzer()} if arguments.resemblyzer else {})
    dry, speakers = excerpts(arguments.speech, arguments.each)
    rng = np.random.default_rng(0)
    print(f"{len(dry)} excerpts of {SECONDS} s from {len(set(speakers))} speakers")
    for condition, signals in {"dry": dry, "each in a room": [in_a_room(samples, rng) for samples in dry]}.items():
        for name, embed in systems.items():
            embeddings = np.stack([embed(LEVEL * effects.unit_rms(samples)) for samples in signals])
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            print(f"{condition}, {name}: {equal_error_rate(embeddings, speakers):.1%}")


if __name__ == "__main__":
    main()
