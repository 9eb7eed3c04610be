"""Move one speaker in sixteen, chosen by name, out of the training folder: `python hold_out.py SPEECH HELD_OUT`."""

import sys
import zlib
from pathlib import Path

ONE_IN = 16


def main(speech: Path, held_out: Path) -> None:
    held_out.mkdir(parents=True, exist_ok=True)
    for speaker in sorted(speech.iterdir()):
        if zlib.crc32(speaker.name.encode()) % ONE_IN == 0:
            speaker.rename(held_out / speaker.name)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
