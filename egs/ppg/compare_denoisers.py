"""Report PESQ and Whisper's word error rate of denoisers on the same noisy utterances."""

import argparse
from pathlib import Path

import numpy as np
from noisy import add_noise
from pesq import pesq

import enhkit
from enhkit.audio import audio_info, find_audio, read_audio, read_table
from enhkit.data import AudioPool
from enhkit.metrics import count_word_errors, transcribe

RATE = 16000
#: Only utterances within these lengths are used.
MIN_SECONDS = 4
MAX_SECONDS = 12
BOOTSTRAP_DRAWS = 10000


def interval(differences: np.ndarray, weights: np.ndarray) -> str:
    """The 95% bootstrap interval, over utterances, of a weighted mean."""
    draws = np.random.default_rng(0).integers(len(weights), size=(BOOTSTRAP_DRAWS, len(weights)))
    low, high = np.percentile(differences[draws].sum(1) / weights[draws].sum(1), [2.5, 97.5])
    return f"{differences.sum() / weights.sum():+.3f} ({low:+.3f} to {high:+.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder with a Kaldi `text` file")
    parser.add_argument("noise", type=Path)
    parser.add_argument("models", nargs="+", help="the last is compared with the one before it")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--snr", type=float, default=0.0, help="in dB")
    arguments = parser.parse_args()
    texts = read_table(arguments.speech / "text")
    rng = np.random.default_rng(0)
    infos = {path: audio_info(path) for path in find_audio(arguments.speech) if path.stem in texts}
    files = [path for path, info in infos.items() if MIN_SECONDS <= info.seconds <= MAX_SECONDS]
    files = [files[index] for index in rng.permutation(len(files))[: arguments.count]]
    noises = AudioPool(arguments.noise, RATE)
    references = [read_audio(path, RATE)[0].mean(1) for path in files]
    mixtures = [add_noise(reference, noises, arguments.snr, rng) for reference in references]
    tables = []  # For each system, three rows with a column for each utterance: PESQ, word errors and words.
    for name in [None, *arguments.models]:
        model = None if name is None else enhkit.load(name)
        rows = []
        for path, reference, mixture in zip(files, references, mixtures, strict=True):
            estimate = mixture if model is None else model.enhance(mixture, RATE)
            errors, words = count_word_errors(texts[path.stem], transcribe(estimate, RATE))
            rows.append((pesq(RATE, reference, estimate, "wb"), errors, words))
        tables.append(np.array(rows).T)
        quality, errors, words = tables[-1].sum(1)
        print(
            f"{name or 'unprocessed'}: PESQ {quality / len(files):.3f}, WER {errors / words:.1%} "
            f"({errors:.0f} of {words:.0f} words, {len(files)} utterances)",
            flush=True,
        )
    pesq_changes, error_changes, _ = tables[-1] - tables[-2]
    _, _, word_counts = tables[-1]
    print("PESQ of the last, less the one before:", interval(pesq_changes, np.ones(len(files))))
    print("WER of the last, less the one before:", interval(error_changes, word_counts))


if __name__ == "__main__":
    main()
