"""Write VoiceBank-DEMAND at 16 kHz, as DATA/{train,valid,test}/{noisy,clean}. Files already written are kept."""

import argparse
import sys
from itertools import product
from pathlib import Path

from enhkit import EnhkitError
from enhkit.audio import find_audio, read_audio, write_audio

RATE = 16000
VALID_SPEAKERS = ("p226", "p287")


def split_of(source: Path, part: str) -> str:
    if part == "testset":
        return "test"
    return "valid" if source.name.startswith(VALID_SPEAKERS) else "train"


def prepare(corpus: Path, data: Path) -> None:
    for kind, part in product(("noisy", "clean"), ("trainset_28spk", "testset")):
        for source in find_audio(corpus / f"{kind}_{part}_wav"):
            target = data / split_of(source, part) / kind / f"{source.stem}.wav"
            if not target.exists():  # Float, so that the resampler's overshoot is not clipped.
                write_audio(target, read_audio(source, RATE)[0], RATE, "FLOAT")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("data", type=Path)
    try:
        prepare(**vars(parser.parse_args()))
    except (EnhkitError, OSError) as error:
        sys.exit(f"error: {error}")
