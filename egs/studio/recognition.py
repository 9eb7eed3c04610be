"""Measure Whisper's word errors after a model, for several values of `--max-attenuation`.

    python recognition.py MODEL SPEECH NOISE SNR_DB LIMIT_DB...

SPEECH holds a Kaldi table named `text`. A limit of `inf` is the default: none. Each sentence gets noise of its own, and
sentences are joined into passages that fill Whisper's window. If words are too few, some come again in new noise.
"""

import sys
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

import enhkit
from enhkit.audio import find_audio, read_audio, read_table
from enhkit.metrics import count_word_errors, transcribe

RATE = 16000
PASSAGE_SECONDS = 30
NUM_WORDS = 3100
RESAMPLINGS = 10_000

#: Audio, and the words in it.
Passage = tuple[np.ndarray, str]


def noisy_sentences(speech: str, noise: str, snr_db: float) -> Iterator[Passage]:
    texts = read_table(Path(speech, "text"))
    paths = [path for path in find_audio(speech) if path.stem in texts]
    config = {"name": "mixing", "speech": speech, "noise": noise, "snr_db": [snr_db] * 2, "level_db": [-26, -26]}
    for index, path in enumerate(cycle(paths)):
        utterance = read_audio(path, RATE)[0].T[:1]
        dataset = enhkit.Part(config | {"seconds": utterance.size / RATE}).build("dataset")
        item = dataset.draw(np.random.default_rng([7, index]), utterance)[0]
        yield dataset.finish(enhkit.Batch.collate([item]))["mixture"][0].numpy(), texts[path.stem]


def passages(sentences: Iterator[Passage]) -> list[list[Passage]]:
    groups: list[list[Passage]] = [[]]
    num_words = 0
    while num_words < NUM_WORDS:
        audio, text = next(sentences)
        if groups[-1] and len(audio) + sum(len(other) for other, _ in groups[-1]) > PASSAGE_SECONDS * RATE:
            groups.append([])
        groups[-1].append((audio, text))
        num_words += len(text.split())
    return groups


def errors_and_words(groups: list[list[Passage]]) -> np.ndarray:
    """`(2, passages)`."""
    counts = []
    for group in groups:
        clips, texts = zip(*group, strict=True)
        counts.append(count_word_errors(" ".join(texts), transcribe(np.concatenate(clips), RATE)))
    return np.transpose(counts)


def main(model_name: str, speech: str, noise: str, snr_db: str, *limits: str) -> None:
    model = enhkit.load(model_name)
    groups = passages(noisy_sentences(speech, noise, float(snr_db)))
    before, words = errors_and_words(groups)
    print(f"| Limit, dB | Errors in {words.sum():,} words | Change, with its 95% interval |\n|---|--:|--:|")
    print(f"| Unprocessed | {before.sum() / words.sum():.1%} | |", flush=True)
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLINGS, len(groups)))
    for limit in map(float, limits):
        cleaned = [[(model.enhance(x, RATE, max_attenuation=limit), text) for x, text in group] for group in groups]
        after, _ = errors_and_words(cleaned)
        low, high = np.percentile(100 * (after - before)[draws].sum(1) / words[draws].sum(1), [2.5, 97.5])
        print(f"| {limit:g} | {after.sum() / words.sum():.1%} | {low:+.1f} to {high:+.1f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
