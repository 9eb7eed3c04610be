"""Compare `enhkit dereverb` with nara_wpe (pip install nara_wpe) on a folder that simulate.py wrote.

Prints SI-SNR against the first 50 ms of the room, and CPU seconds for each minute of audio. Set OMP_NUM_THREADS=1.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from nara_wpe.utils import istft, stft
from nara_wpe.wpe import wpe_v8

from enhkit.audio import find_audio, read_audio
from enhkit.inference import dereverb_blocks
from enhkit.losses import si_snr

RATE = 16000
# nara_wpe's STFT, in samples.
WINDOW = 512
HOP = 128


def nara(samples: np.ndarray) -> np.ndarray:
    """Dereverberate `(samples, channels)` with nara_wpe."""
    spectra = stft(samples.T, WINDOW, HOP).transpose(2, 0, 1)  # (F, C, T)
    spectra = wpe_v8(spectra, taps=10, delay=3, iterations=3)
    return istft(spectra.transpose(1, 2, 0), WINDOW, HOP).T[: len(samples)]


def ours(samples: np.ndarray, **options: int) -> np.ndarray:
    return np.concatenate(list(dereverb_blocks([samples], RATE, **options)))


SYSTEMS = {"unprocessed": np.copy, "nara_wpe": nara, "dereverb --delay 3": partial(ours, delay=3), "dereverb": ours}


def read_folder(folder: Path) -> list[np.ndarray]:
    return [read_audio(path, RATE)[0] for path in find_audio(folder)]


def first_channel(samples: np.ndarray) -> torch.Tensor:
    return torch.tensor(samples[:, 0]).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mics", type=int, nargs="+", default=[1, 2, 4])
    options = parser.parse_args()

    mixtures = read_folder(options.data / "mix")
    references = read_folder(options.data / "dereverb1")
    minutes = sum(map(len, mixtures)) / RATE / 60
    for mics in options.mics:
        for name, system in SYSTEMS.items():
            start = time.process_time()
            estimates = [system(mixture[:, :mics]) for mixture in mixtures]
            seconds = (time.process_time() - start) / minutes
            pairs = zip(estimates, references, strict=True)
            scores = [si_snr(first_channel(estimate), first_channel(reference)) for estimate, reference in pairs]
            print(f"{mics} mics  {name:20}{np.mean(scores):6.2f} dB{seconds:7.2f} s")


if __name__ == "__main__":
    main()
