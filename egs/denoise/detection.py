"""Compare a model's speech probability with RNNoise's, on recordings whose turns are labelled.

    python detection.py MODEL RECORDINGS NOISE

RECORDINGS holds the audio and `turns.rttm`. Each is tried as it is, and with clips from NOISE at 5 dB.
Then 5 s of each clip are tried alone.
RNNoise needs `pip install pyrnnoise`.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pyrnnoise import rnnoise
from scipy.stats import mannwhitneyu

import enhkit
from enhkit.audio import find_audio, read_audio
from enhkit.inference import LoadedModel

RATE = rnnoise.SAMPLE_RATE
FRAME = rnnoise.FRAME_SIZE
LEVEL = 10 ** (-26 / 20)
SNR_DB = 5
ALONE_SECONDS = 5

#: Frames `(T, FRAME)` to the probability after each.
Detector = Callable[[np.ndarray], list[float]]


def by_model(model: LoadedModel, frames: np.ndarray) -> list[float]:
    stream = model.stream(RATE)
    probabilities = []
    for frame in frames:
        stream.process(frame)
        probabilities.append(stream.speech_probability)
    return probabilities


def by_rnnoise(frames: np.ndarray) -> list[float]:
    state = rnnoise.create()
    return [rnnoise.process_mono_frame(state, frame.clip(-1, 1))[1] for frame in frames]


def speech_frames(rttm: Path, name: str, count: int) -> np.ndarray:
    times = (np.arange(count) + 0.5) * FRAME / RATE
    speech = np.zeros(count, bool)
    for _, recording, _, start, seconds, *_ in map(str.split, rttm.read_text().splitlines()):
        if recording == name:
            speech |= (float(start) <= times) & (times < float(start) + float(seconds))
    return speech


def read_at_level(path: Path) -> np.ndarray:
    audio = read_audio(path, RATE)[0][:, 0]
    return audio * (LEVEL / audio.std())


def main(model: str, recordings: str, noise: str) -> None:
    paths = find_audio(recordings)
    noises = find_audio(noise)
    plain = [audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME) for audio in map(read_at_level, paths)]
    noisy = [
        frames + 10 ** (-SNR_DB / 20) * np.resize(read_at_level(path), frames.shape)
        for frames, path in zip(plain, noises[:: len(noises) // len(plain)], strict=False)
    ]
    rttm = Path(recordings, "turns.rttm")
    speech = np.concatenate([speech_frames(rttm, path.stem, len(x)) for path, x in zip(paths, plain, strict=True)])
    detectors: dict[str, Detector] = {"RNNoise": by_rnnoise, model: partial(by_model, enhkit.load(model))}
    alone = [np.resize(read_at_level(path), (ALONE_SECONDS * RATE // FRAME, FRAME)) for path in noises]
    print(f"| Detector | Frames right | Area under the ROC curve | At {SNR_DB} dB | | Noise taken for speech |")
    print("|---|" + "--:|" * 5)
    for name, detect in detectors.items():
        cells = []
        for condition in (plain, noisy):
            probability = np.concatenate([detect(frames) for frames in condition])
            pairs_in_order = mannwhitneyu(probability[speech], probability[~speech]).statistic
            cells.append(f"{np.mean((probability > 0.5) == speech):.1%}")
            cells.append(f"{pairs_in_order / speech.sum() / (~speech).sum():.3f}")
        cells.append(f"{np.mean(np.array([detect(frames) for frames in alone]) > 0.5):.1%}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
