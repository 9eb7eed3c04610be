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
    speakers = {name: name.split("-")[0] for name in sorted({line.split()[0] for line in lines if line.strip()})}
    counts = Counter(speakers.values())
    held = sorted((speaker for speaker in counts if counts[speaker] >= MIN_UTTERANCES), key=counts.__getitem__)
    if not 0 < arguments.speakers < len(held):
        parser.error(
            f"{len(held)} speaker(s) have {MIN_UTTERANCES} utterances: too few to hold out {arguments.speakers}"
        )
    held = held[: arguments.speakers]
    for part in ("train", "valid"):
        names = [name for name, speaker in speakers.items() if (speaker in held) == (part == "valid")]
        (arguments.folder / f"{part}.ids").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
        print(f"{part}: {len(names)} utterances of {len({speakers[name] for name in names})} speakers")


if __name__ == "__main__":
    main()
