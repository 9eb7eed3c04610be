"""Print the tables of the studio model's card, for any models.

    python evaluate.py quality DEV MEETINGS MODEL...
    python evaluate.py voices DEV SUNG MODEL...

DEV holds `speech/dev`, `noise/dev`, `rir/dev` and `rooms/dev`. MEETINGS and SUNG are folders of real recordings.
The model `none` is the unprocessed audio.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import enhkit
from enhkit.audio import find_audio, read_audio
from enhkit.metrics import Trial, load_metric

RATE = 16000
SECONDS = 10
LEVEL = 10 ** (-26 / 20)  # DNSMOS depends on the level, so everything is scored at -26 dBFS.
SOFTER_DB = 30
HISS_DB = 55  # Below the louder talker.
WINDOW = 2 * RATE  # Over which a soft talker's loss is measured.
LOST_DB = 6
CLIPPED_DB = 9  # Below the peak.

Enhancer = Callable[[np.ndarray], np.ndarray]


def open_model(name: str) -> Enhancer:
    return np.copy if name == "none" else partial(enhkit.load(name).enhance, rate=RATE)


def mixtures(dev: str, count: int, seed: int, **options: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    config = {"name": "mixing", "speech": f"{dev}/speech/dev", "noise": f"{dev}/noise/dev", "seconds": SECONDS}
    dataset = enhkit.Part(config | options).build("dataset")
    items = [dataset.draw(np.random.default_rng([seed, index]))[0] for index in range(count)]
    batches = [dataset.finish(enhkit.Batch.collate([item])) for item in items]
    return [(batch["mixture"][0].numpy(), batch["references"][0, 0].numpy()) for batch in batches]


def recordings(folder: str) -> list[np.ndarray]:
    return [read_audio(path, RATE)[0][:, 0] for path in find_audio(folder)]


def pieces(folder: str) -> Iterator[np.ndarray]:
    size = SECONDS * RATE
    for audio in recordings(folder):
        yield from audio[: len(audio) // size * size].reshape(-1, size)


def at_level(audio: np.ndarray, db: float = 0.0) -> np.ndarray:
    return audio * (LEVEL * 10 ** (db / 20) / audio.std())


def ratio_db(signal: np.ndarray, other: np.ndarray) -> float:
    return 10 * np.log10(np.square(signal).sum() / np.square(other).sum())


def mean_dnsmos(estimates: list[np.ndarray]) -> float:
    dnsmos = load_metric("dnsmos").function
    return np.mean([dnsmos(Trial(at_level(estimate).clip(-1, 1), None, RATE))[0] for estimate in estimates])


def quality(dev: str, meetings: str, *models: str) -> None:
    rooms = {"rir": f"{dev}/rir/dev", "rooms": f"{dev}/rooms/dev", "reverb": 1, "target": "early"}
    noisy = mixtures(dev, 40, 11, snr_db=[0, 20], augment={"second_noise": 1})
    in_rooms = mixtures(dev, 24, 12, snr_db=[15, 15], **rooms)
    real = list(pieces(meetings))
    pesq = load_metric("pesq_wb").function
    print("| Model | Noise: PESQ | DNSMOS | Rooms: PESQ | DNSMOS | Meetings: DNSMOS |\n|---|" + "--:|" * 5)
    for name in models:
        enhance = open_model(name)
        scores = []
        for pairs in (noisy, in_rooms):
            trials = [Trial(enhance(mixture), reference, RATE) for mixture, reference in pairs]
            scores.append(np.mean([pesq(trial) for trial in trials]))
            scores.append(mean_dnsmos([trial.estimate for trial in trials]))
        scores.append(mean_dnsmos([enhance(audio) for audio in real]))
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} |", flush=True)


def with_hiss(audio: np.ndarray) -> np.ndarray:
    return audio + at_level(np.random.default_rng(0).standard_normal(len(audio), np.float32), -HISS_DB)


def soft_talker_loss(enhance: Enhancer, loud: np.ndarray, soft: np.ndarray) -> float:
    """The most that a window of the soft talker's first four seconds loses, in dB."""
    soft = at_level(soft[: 2 * WINDOW], -SOFTER_DB)
    estimate = enhance(with_hiss(np.concatenate([at_level(loud[: 8 * RATE]), soft])))[-len(soft) :]
    return max(map(ratio_db, soft.reshape(-1, WINDOW), estimate.reshape(-1, WINDOW)))


def clipped(audio: np.ndarray) -> np.ndarray:
    level = np.abs(audio).max() * 10 ** (-CLIPPED_DB / 20)
    return audio.clip(-level, level)


def voices(dev: str, sung: str, *models: str) -> None:
    speech = [reference for _, reference in mixtures(dev, 24, 13)]
    songs = [np.pad(at_level(audio[: SECONDS * RATE]), RATE // 2) for audio in recordings(sung)]
    print(f"| Model | Clean speech: least SNR | Soft talker: most lost | Sung: over {LOST_DB} dB lost | Clipped: SNR |")
    print("|---|" + "--:|" * 4)
    for name in models:
        enhance = open_model(name)
        clean = min(ratio_db(audio, enhance(audio) - audio) for audio in speech)
        soft = max(map(partial(soft_talker_loss, enhance), speech[::2], speech[1::2]))
        lost = sum(ratio_db(song, enhance(with_hiss(song))) > LOST_DB for song in songs)
        repaired = np.mean([ratio_db(audio, enhance(clipped(audio)) - audio) for audio in speech])
        print(f"| {name} | {clean:.1f} dB | {soft:.1f} dB | {lost} of {len(songs)} | {repaired:.1f} dB |", flush=True)


if __name__ == "__main__":
    commands = {"quality": quality, "voices": voices}
    if len(sys.argv) < 5 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
