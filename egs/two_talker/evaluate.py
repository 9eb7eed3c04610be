"""Measure a two-talker model as `enhkit separate` runs it: `python evaluate.py MODEL SPEECH [NOISE]`.

SPEECH has a subfolder for each speaker, none of whom the model was trained on.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scenes import RATE, Scene, scenes, with_background_talk

import enhkit
from enhkit.audio import resample
from enhkit.data import effects
from enhkit.inference import LoadedModel
from enhkit.losses import SiSnr, permute, pit_loss

#: A spare output counts as empty when it is this far down.
EMPTY_DB = 20
#: Solo speech is judged in frames of this many samples. In them one talker leads the other by `SOLO_DB`, and is
#: within as much of their own mean level.
FRAME = 1600
SOLO_DB = 15


def decibels(signals: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.square(signals).mean(-1) + 1e-20)


def improvement(estimates: np.ndarray, references: np.ndarray, mixture: np.ndarray) -> tuple[float, np.ndarray]:
    """The gain in SI-SNR over the mixture, and the estimates in the references' order."""
    truth = torch.from_numpy(references)[None]
    loss, order = pit_loss(SiSnr(), torch.from_numpy(estimates)[None], truth)
    before = SiSnr()(torch.from_numpy(mixture).expand_as(truth), truth).mean()
    return float(before - loss), permute(torch.from_numpy(estimates)[None], order)[0].numpy()


def summary(improvements: list[float]) -> str:
    return (
        f"SI-SNR improvement {np.mean(improvements):.1f} dB (median {np.median(improvements):.1f}, "
        f"worst tenth below {np.quantile(improvements, 0.1):.1f})"
    )


def overlapped(model: LoadedModel, items: Iterable[Scene]) -> str:
    """The SI-SNR improvement, and how far the estimates' levels are from those of the references."""
    improvements = []
    level_errors = []
    for scene in items:
        gain, estimates = improvement(model.separate(scene.mixture, RATE), scene.references, scene.mixture)
        improvements.append(gain)
        level_errors.append(decibels(estimates) - decibels(scene.references))
    return f"{summary(improvements)}; level off by {np.median(np.abs(level_errors)):.1f} dB (median)"


def alone(model: LoadedModel, items: Iterable[Scene]) -> str:
    """How often the quieter output is empty."""
    gaps = np.array([np.ptp(decibels(model.separate(scene.mixture, RATE))) for scene in items])
    return f"the spare output is {EMPTY_DB} dB down in {np.sum(gaps >= EMPTY_DB)} of {len(gaps)}"


def solo_share(estimates: np.ndarray, solo: np.ndarray) -> float:
    """The share of each talker's `solo` frames, `(2, T)`, that are louder on their own output: the mean of the two."""
    louder = np.stack([effects.frame_energies(estimate, FRAME) for estimate in estimates]).argmax(0)
    share = np.mean([np.mean(louder[frames] == talker) for talker, frames in enumerate(solo)])
    return float(max(share, 1 - share))


def solo_frames(references: np.ndarray) -> np.ndarray:
    energies = np.stack([effects.frame_energies(reference, FRAME) for reference in references])
    factor = 10 ** (SOLO_DB / 10)
    return (energies > factor * energies[::-1]) & (factor * energies > energies.mean(1, keepdims=True))


def conversations(model: LoadedModel, items: Iterable[Scene]) -> str:
    shares = []
    improvements = []
    for scene in items:
        estimates = model.separate(scene.mixture, RATE)
        shares.append(solo_share(estimates, solo_frames(scene.references)))
        improvements.append(improvement(estimates, scene.references, scene.mixture)[0])
    return f"{np.mean(shares):.2f} of solo speech on its own output; {summary(improvements)}"


def people(model: LoadedModel, items: Iterable[Scene], rate: int = RATE) -> str:
    recordings = (resample(scene.mixture, RATE, rate) for scene in items)
    counts = Counter(len({turn.label for turn in model.turns(audio, rate)}) for audio in recordings)
    return "people found: " + ", ".join(f"{number} in {count}" for number, count in sorted(counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=200, help="dry mixtures; other rows take fewer")
    parser.add_argument("--seed", type=int, default=1, help="another gives other scenes of the same speakers")
    parser.add_argument("--rooms", type=Path, action="append", default=[], help="further rooms, as for `mixing`")
    parser.add_argument("--set", action="append", default=[], help="such as engine=onnxruntime for the network alone")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", enhkit.audio.AudioWarning)
    model = enhkit.load(arguments.model, arguments.set)
    speech, seed = arguments.speech, arguments.seed
    some, few, fewest = (max(1, arguments.count // divisor) for divisor in (5, 10, 25))

    def draw(kind: str, count: int, **options: Any) -> Iterable[Scene]:
        return scenes(kind, speech, count, seed, **options)

    print(f"two at once: {overlapped(model, draw('dry', arguments.count))}")
    print(f"two at once for a minute: {overlapped(model, draw('dry', fewest, seconds=60))}")
    if arguments.noise:
        noisy = draw("dry", some, noise=arguments.noise, snr_db=(15, 25))
        print(f"two at once in noise at 15 to 25 dB: {overlapped(model, noisy)}")
    print(f"two at once in a room: {overlapped(model, draw('room', some))}")
    for rooms in arguments.rooms:
        there: dict[str, Any] = {"rooms": rooms, "simulated_rooms": None}
        print(f"two at once in {rooms}: {overlapped(model, draw('room', some, **there))}")
        print(f"one there: {alone(model, draw('alone', some, **there))}")
    print(f"one in a room: {alone(model, draw('alone', some))}")
    print(f"one in a room for 30 s: {alone(model, draw('monologue', few))}")
    print(f"two in turn in a room: {conversations(model, draw('dialogue', few))}")
    print(f"the same, with faint talk by a third: {conversations(model, with_background_talk(speech, few, seed))}")
    if model.surveys:
        for kind in ("dialogue", "three"):
            print(f"{kind}: {people(model, draw(kind, few))}")
        print(f"dialogue at 8 kHz: {people(model, draw('dialogue', few), 8000)}")


if __name__ == "__main__":
    main()
