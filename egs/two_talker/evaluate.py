"""Measure a two-talker model as `enhkit separate` runs it: `python evaluate.py MODEL SPEECH [NOISE]`.

SPEECH has a subfolder for each speaker, none of whom the model was trained on.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import enhkit
from enhkit.data import AudioPool, Mixing, Picker, effects
from enhkit.interfaces import Batch
from enhkit.losses import SiSnr, permute, pit_loss

RATE = 16000
SECONDS = 6
TURNS = 8
PAUSES = (0.2, 0.5, 1.0, 4.0)


def mixtures(count: int, seconds: float = SECONDS, **options: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each mixture, `(samples,)`, with its references, `(talkers, samples)`."""
    dataset = Mixing(rate=RATE, talkers=2, seconds=seconds, **options)
    for index in range(count):
        batch = dataset.finish(Batch.collate([dataset.item(index, np.random.default_rng([1, index]))]))
        yield batch["mixture"][0].numpy(), batch["references"][0].numpy()


def decibels(signals: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.square(signals).mean(-1) + 1e-20)


def overlapped(model: Any, items: Iterator[tuple[np.ndarray, np.ndarray]], gain: float = 1.0) -> str:
    """The SI-SNR improvement, and how far the estimates' levels are from those of the references."""
    improvements, level_errors = [], []
    for mixture, references in items:
        estimates = torch.from_numpy(model.separate(mixture * gain, RATE))[None] / gain
        truth = torch.from_numpy(references)[None]
        loss, order = pit_loss(SiSnr(), estimates, truth)
        improvements.append(float(SiSnr()(torch.from_numpy(mixture).expand_as(truth), truth).mean() - loss))
        level_errors.append(decibels(permute(estimates, order)[0].numpy()) - decibels(references))
    return (
        f"SI-SNR improvement {np.mean(improvements):.1f} dB (median {np.median(improvements):.1f}, "
        f"worst tenth below {np.quantile(improvements, 0.1):.1f}); level off by {np.abs(level_errors).mean():.1f} dB"
    )


def alone(model: Any, items: Iterator[tuple[np.ndarray, np.ndarray]]) -> str:
    """How far the quieter output lies below the louder one."""
    gaps = [np.ptp(decibels(model.separate(references[0], RATE))) for _, references in items]
    return f"the other output is {np.median(gaps):.0f} dB down (median; worst tenth below {np.quantile(gaps, 0.1):.0f})"


def conversations(model: Any, speech: Path, count: int) -> str:
    """The share of turns that are louder on their talker's output. Chance is a little over a half."""
    pool, rng, right = AudioPool(speech, RATE), np.random.default_rng(1), 0
    speakers = Picker(pool, 0)
    for _ in range(count):
        pair, parts = speakers.groups(2, rng), []
        for turn in range(TURNS):
            clip = pool.stretch(speakers.clip(pair[turn % 2], rng), int(rng.uniform(2, 6) * RATE), rng)
            pause = np.zeros(int(rng.choice(PAUSES) * RATE))
            parts.append(np.concatenate([0.05 * effects.unit_rms(effects.fade(clip)), pause]))
        audio = np.concatenate(parts)
        estimates = model.separate((audio + rng.normal(0, 1e-4, len(audio))).astype(np.float32), RATE)
        turns = np.split(estimates, np.cumsum([len(part) for part in parts[:-1]]), -1)
        agreeing = sum(decibels(turn).argmax() == index % 2 for index, turn in enumerate(turns))
        right += max(agreeing, TURNS - agreeing)
    return f"{right} of {count * TURNS} turns on their talker's output"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=200, help="mixtures of two talkers; other rows take fewer")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, speech, count = enhkit.load(arguments.model), arguments.speech, arguments.count
    few, fewer = max(1, count // 4), max(1, count // 8)
    began = time.process_time()
    print(f"two talkers at -5 to 5 dB: {overlapped(model, mixtures(count, speech=speech))}")
    print(f"real-time factor, mixing and scoring included: {(time.process_time() - began) / (count * SECONDS):.3f}")
    print(f"the first {few} of them: {overlapped(model, mixtures(few, speech=speech))}")
    print(f"the same, 40 dB quieter: {overlapped(model, mixtures(few, speech=speech), 0.01)}")
    if arguments.noise:
        noisy = mixtures(few, speech=speech, noise=arguments.noise, snr_db=(15, 25))
        print(f"with noise at 15 to 25 dB: {overlapped(model, noisy)}")
    print(f"one talker: {alone(model, mixtures(few, speech=speech))}")
    print(f"two talkers for a minute: {overlapped(model, mixtures(fewer, 60, speech=speech))}")
    print(f"one talker for a minute: {alone(model, mixtures(fewer, 60, speech=speech))}")
    print(f"taking turns: {conversations(model, speech, fewer)}")


if __name__ == "__main__":
    main()
