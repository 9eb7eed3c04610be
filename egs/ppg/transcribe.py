"""Print Whisper's transcripts of the recordings that a folder's Kaldi `text` file lacks, as lines for that file.

python transcribe.py FOLDER [--model openai/whisper-tiny] > more.text
"""

import argparse
from pathlib import Path

from enhkit.audio import find_audio, read_audio, read_table
from enhkit.metrics import transcribe
from enhkit_tts import spell_out

RATE = 16000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    arguments = parser.parse_args()
    table = arguments.folder / "text"
    known = read_table(table) if table.exists() else {}
    for path in find_audio(arguments.folder):
        if path.stem not in known:
            words = transcribe(read_audio(path, RATE)[0].mean(1), RATE, arguments.model)
            print(path.stem, spell_out(words), flush=True)


if __name__ == "__main__":
    main()
