"""Store what Resemblyzer hears in the training speech: `python teach.py OUT.npz SPEECH...`.

Give the folders in the order of the config's `data.train.speech`. Resemblyzer's vectors are centred, and reduced by
linear discriminant analysis to the directions in which the training speakers differ most.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from evaluate import LEVEL, RATE, resemblyzer
from scipy.linalg import eigh

from enhkit.data import AudioPool, effects
from enhkit_talkers.speakers import SPEEDS
from enhkit_talkers.teaching import write_lessons

SIZE = 128
#: Resemblyzer was trained on this many frames, which are 10 ms apart.
FRAMES = 160
CLIPS_AT_ONCE = 32
#: Added to the variances within speakers, in units of their mean, since most speakers have only a few clips.
SHRINKAGE = 2.0


def windows(samples: np.ndarray) -> np.ndarray:
    """Resemblyzer's input, `(parts, FRAMES, bands)`, for the middle of each of a clip's equal parts."""
    from resemblyzer import wav_to_mel_spectrogram

    mel = wav_to_mel_spectrogram(LEVEL * effects.unit_rms(samples))
    mel = np.resize(mel, (max(len(mel), FRAMES), mel.shape[1]))
    parts = round(len(mel) / FRAMES)
    starts = ((np.arange(parts) + 0.5) * len(mel) / parts - FRAMES / 2).clip(0, len(mel) - FRAMES).astype(int)
    return mel[starts[:, None] + np.arange(FRAMES)]


@torch.inference_mode()
def hear(teacher: torch.nn.Module, pool: AudioPool, speed: float) -> list[np.ndarray]:
    """Each clip's vectors, `(parts, 256)`."""
    heard: list[np.ndarray] = []
    for first in range(0, len(pool), CLIPS_AT_ONCE):
        clips = range(len(pool))[first : first + CLIPS_AT_ONCE]
        inputs = [windows(effects.change_speed(pool.read(clip), speed)) for clip in clips]
        vectors = teacher(torch.from_numpy(np.concatenate(inputs)))
        heard.extend(own.numpy() for own in vectors.split([len(parts) for parts in inputs]))
    return heard


def discriminant(vectors: np.ndarray, voices: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The reduction of such vectors to `SIZE` values, with a mean length of 1. `voices` labels each."""
    means = np.zeros((voices.max() + 1, vectors.shape[1]))
    np.add.at(means, voices, vectors)
    means /= np.bincount(voices)[:, None]
    within = np.cov((vectors - means[voices]).T)
    within += SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    axes = eigh(np.cov(means.T), within)[1][:, -SIZE:]
    centre = means.mean(0)
    axes /= np.linalg.norm((vectors - centre) @ axes, axis=1).mean()
    return lambda heard: (heard - centre) @ axes


def main(output: Path, *speech: Path) -> None:
    pool = AudioPool(speech, RATE)
    teacher = resemblyzer()
    heard = [hear(teacher, pool, speed) for speed in SPEEDS]
    voices = [
        np.repeat(pool.groups * len(SPEEDS) + speed, [len(parts) for parts in clips])
        for speed, clips in enumerate(heard)
    ]
    reduce = discriminant(np.concatenate([parts for clips in heard for parts in clips]), np.concatenate(voices))
    write_lessons(output, pool, [[reduce(parts) for parts in clips] for clips in heard])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
