"""Print align.py's CTM as Kaldi's `ali.N.txt`: an id, then a phone's number for every 5 ms, counted from 1.

python ctm_to_ali.py phones.ctm > ali.1.txt
"""

import argparse
from pathlib import Path

from enhkit.audio import read_ctm
from enhkit_ppg import PpgModel

FRAME_RATE = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ctm", type=Path)
    classes = PpgModel().phones  # The default ones: silence and ARPAbet.
    for name, phones in read_ctm(parser.parse_args().ctm).items():
        numbers: list[int] = []
        for _, end, label in phones:
            numbers += [classes.index(label) + 1] * (round(end * FRAME_RATE) - len(numbers))
        print(name, *numbers)


if __name__ == "__main__":
    main()
