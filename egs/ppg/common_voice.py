"""Link the validated clips of Common Voice into a folder for each speaker, and print their Kaldi `text` lines.

python common_voice.py RELEASE CORPUS/speech/train >> CORPUS/speech/train/text
"""

import argparse
import csv
from pathlib import Path

SPEAKER_CHARACTERS = 12  # Of a client's id, which has 128.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", type=Path, help="it holds validated.tsv and clips/")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with open(arguments.release / "validated.tsv", encoding="utf-8-sig", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            clip = arguments.release / "clips" / row["path"]
            link = arguments.folder / f"cv-{row['client_id'][:SPEAKER_CHARACTERS]}" / clip.name
            if clip.exists() and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(clip.resolve())
                print(clip.stem, row["sentence"].replace("|", " "))  # To align.py, a bar separates cells.


if __name__ == "__main__":
    main()
