"""Split the utterances of a CTM file by speaker into train.ids and valid.ids.

A speaker is the part of an id before its first hyphen, as in LibriSpeech. Validation gets the smallest speakers
that have enough utterances, which leaves the most speech for training.
"""

import argparse
from collections import Counter
from pathlib import Path

MIN_UTTERANCES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ctm", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--speakers", type=int, default=2, help="how many to hold out")
    arguments = parser.parse_args()
    lines = arguments.ctm.read_text(encoding="utf-8-sig").splitlines()
    ids = sorted({line.split()[0] for line in lines if line.strip()})
    speakers = {name: name.split("-")[0] for name in ids}
    counts = Counter(speakers.values())
    candidates = [speaker for speaker in counts if counts[speaker] >= MIN_UTTERANCES]
    candidates.sort(key=lambda speaker: counts[speaker])
    if not 0 < arguments.speakers < len(candidates):
        parser.error(
            f"{len(candidates)} speaker(s) have {MIN_UTTERANCES} utterances: too few to hold out {arguments.speakers}"
        )
    held_out = candidates[: arguments.speakers]
    parts = {
        "train": [name for name in ids if speakers[name] not in held_out],
        "valid": [name for name in ids if speakers[name] in held_out],
    }
    for part, names in parts.items():
        (arguments.folder / f"{part}.ids").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
        print(f"{part}: {len(names)} utterances of {len({speakers[name] for name in names})} speakers")


if __name__ == "__main__":
    main()
