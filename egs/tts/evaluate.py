"""Whisper's word error rate and DNSMOS, on the sentences of 7 to 14 words in a folder with a Kaldi `text` file.

Usage: python evaluate.py SPEECH [--recordings] [--ceiling M] [--tts M]... [--resynth M]... [--noise DIR] [--keep DIR]
"""

import argparse
import sys
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

import enhkit
from enhkit.audio import find_audio, read_audio, read_table, resample, write_audio
from enhkit.metrics import Trial, count_word_errors, load_metric, transcribe
from enhkit_tts import Resynthesizer, Synthesizer, spell_out

RATE = 16000
SNR_DB = 10
MIN_WORDS = 7
MAX_WORDS = 14
LEVEL = 10 ** (-26 / 20)  # DNSMOS depends on the level.
#: DNSMOS judges 9 s at a time, so sentences are joined with pauses of this length, and scored in pieces.
PAUSE_SECONDS = 0.35
PIECE_SECONDS = 9.5
System = Callable[[str, np.ndarray], np.ndarray]  # A sentence and its recording, to speech at RATE.


def ceiling(model: str) -> System:
    """The model's vocoder on the recording's true linear spectra."""
    module = Synthesizer(model).module

    def system(_: str, audio: np.ndarray) -> np.ndarray:
        waveform = torch.from_numpy(resample(audio, RATE, module.rate))
        frames = module.encoder.linear(waveform[None])
        speech = module.decoder.vocoder(frames)[0].detach().numpy()
        return resample(speech, module.rate, RATE)

    return system


def tts(model: str) -> System:
    voice = Synthesizer(model)
    return lambda text, _: resample(voice.speak(text.capitalize()), voice.rate, RATE)


def resynth(model: str) -> System:
    voice = Resynthesizer(model)
    return lambda _, audio: voice.convert(audio, RATE)


def in_noise(system: System, folder: Path) -> System:
    """`system` on recordings to which one clip after another from `folder` is added."""
    clips = cycle(np.random.default_rng(0).permutation(np.array(find_audio(folder))))

    def noisy_system(text: str, audio: np.ndarray) -> np.ndarray:
        noise = np.resize(read_audio(next(clips), RATE)[0][:, 0], len(audio))
        gain = 10 ** (-SNR_DB / 20) * audio.std() / noise.std()
        return system(text, audio + gain * noise)

    return noisy_system


def dnsmos(sentences: list[np.ndarray]) -> float:
    """The mean score of the sentences, joined at one level."""
    pause = round(PAUSE_SECONDS * RATE)
    levelled = [sentence * (LEVEL / sentence.std()) for sentence in sentences]
    joined = np.concatenate([np.pad(sentence, (0, pause)) for sentence in levelled])
    num_pieces = max(len(joined) // round(PIECE_SECONDS * RATE), 1)
    pieces = np.array_split(joined.clip(-1, 1), num_pieces)
    metric = load_metric("dnsmos")
    return np.mean([metric.function(Trial(piece, None, RATE))[0] for piece in pieces])


def chosen_systems(arguments: argparse.Namespace) -> dict[str, System]:
    """The systems that the command line asks for, by name."""
    systems: dict[str, System] = {}
    if arguments.recordings:
        systems["recordings"] = lambda _, audio: audio
    for model in arguments.ceiling:
        systems[f"ceiling {model}"] = ceiling(model)
    for model in arguments.tts:
        systems[f"tts {model}"] = tts(model)
    for model in arguments.resynth:
        systems[f"resynth {model}"] = resynth(model)
    if arguments.noise:
        for model in arguments.resynth:
            systems[f"resynth {model} at {SNR_DB} dB"] = in_noise(resynth(model), arguments.noise)
    return systems


def evaluate(arguments: argparse.Namespace) -> None:
    recordings = {path.stem: path for path in find_audio(arguments.speech)}
    table = read_table(arguments.speech / "text")
    texts = {
        key: text for key, text in table.items() if key in recordings and MIN_WORDS <= len(text.split()) <= MAX_WORDS
    }
    if not texts:
        raise enhkit.ConfigError(f"{arguments.speech} has no recording of {MIN_WORDS} to {MAX_WORDS} words")
    systems = chosen_systems(arguments)
    for number, (name, system) in enumerate(systems.items(), 1):
        counts = []
        spoken = []
        for key, text in texts.items():
            speech = system(text, read_audio(recordings[key], RATE)[0].mean(1))
            spoken.append(speech)
            transcript = spell_out(transcribe(speech, RATE))  # Whisper writes digits and "Mr."; the texts do not.
            counts.append(count_word_errors(text, transcript))
            if arguments.keep:
                write_audio(arguments.keep / f"{number}" / f"{key}.wav", speech, RATE)
                (arguments.keep / f"{number}" / f"{key}.txt").write_text(f"{text}\n{transcript}\n", encoding="utf-8")
        errors, words = np.sum(counts, 0)
        details = f"{errors} errors in {words} words, {len(texts)} sentences"
        print(f"{name}: {errors / words:.1%} ({details}); DNSMOS {dnsmos(spoken):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--recordings", action="store_true", help="score the real recordings")
    for name in ("ceiling", "tts", "resynth"):
        parser.add_argument(f"--{name}", action="append", default=[], metavar="M")
    parser.add_argument("--noise", type=Path, metavar="DIR", help=f"also give resynth this noise at {SNR_DB} dB")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="write the Nth system's audio and transcripts to DIR/N"
    )
    try:
        evaluate(parser.parse_args())
    except enhkit.EnhkitError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
