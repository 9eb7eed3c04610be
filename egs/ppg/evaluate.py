"""Report how many frames a PPG model labels as the alignments do, and what it confuses."""

import argparse
import sys
from pathlib import Path

import numpy as np
from noisy import add_noise

from enhkit import EnhkitError
from enhkit.audio import read_audio
from enhkit.data import AudioPool
from enhkit_ppg import Corpus, Extractor, Labels

SHOWN_CONFUSIONS = 10


def confusions(extractor: Extractor, corpus: Corpus, noises: AudioPool | None, snr_db: float) -> np.ndarray:
    """Frame counts, by label and by the model's likeliest class."""
    num_classes = len(extractor.phones)
    counts = np.zeros((num_classes, num_classes), int)
    rng = np.random.default_rng(0)
    for utterance in corpus.utterances:
        samples, rate = read_audio(utterance.source, extractor.space.rate)
        mixture = samples if noises is None else add_noise(samples.mean(1), noises, snr_db, rng)
        predicted = extractor.posteriors(mixture, rate).argmax(1)[: len(utterance.phones)]
        labelled = utterance.phones >= 0
        np.add.at(counts, (utterance.phones[labelled], predicted[labelled]), 1)
    return counts


def report(title: str, counts: np.ndarray, corpus: Corpus) -> None:
    """Print the accuracy, and the commonest confusions."""
    phones = corpus.phones.names
    is_speech = np.arange(len(counts)) != corpus.phones.silence
    accuracy = counts.trace() / counts.sum()
    speech_accuracy = counts.diagonal()[is_speech].sum() / counts[is_speech].sum()
    print(
        f"{title}: {accuracy:.1%} of {counts.sum()} frames agree; {speech_accuracy:.1%} of those that are not silence"
    )
    errors = counts - np.diag(counts.diagonal())
    commonest = np.argsort(-errors, None)[:SHOWN_CONFUSIONS]
    for label, predicted in zip(*np.unravel_index(commonest, errors.shape), strict=True):
        if count := errors[label, predicted]:
            share = count / counts[label].sum()
            print(f"  {phones[label]} taken for {phones[predicted]}: {count} frames, {share:.1%} of its own")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("audio", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--ids", type=Path, help="use only the ids in this file")
    parser.add_argument("--hop-ms", type=float, help="the hop of labels that have one value a frame")
    parser.add_argument("--first-label", type=int, default=1)
    parser.add_argument("--noise", type=Path, help="also measure with noise from this folder")
    parser.add_argument("--snr", type=float, default=10.0, help="in dB")
    arguments = parser.parse_args()
    extractor = Extractor(arguments.model)
    labels = Labels(arguments.labels, arguments.hop_ms, first_label=arguments.first_label)
    corpus = Corpus(arguments.audio, labels, extractor.space, extractor.phones, arguments.ids)
    if corpus.offenders:
        sys.exit("\n".join(corpus.offenders))
    report("clean", confusions(extractor, corpus, None, 0), corpus)
    if arguments.noise:
        noises = AudioPool(arguments.noise, extractor.space.rate)
        report(f"{arguments.snr:g} dB SNR", confusions(extractor, corpus, noises, arguments.snr), corpus)


if __name__ == "__main__":
    try:
        main()
    except EnhkitError as error:
        sys.exit(f"error: {error}")
