"""Print a Markdown table of the last validation of each experiment in a folder: `python table.py EXP`."""

import json
import sys
from pathlib import Path

from enhkit import load_model


def main(folder: Path) -> None:
    histories = sorted(folder.glob("*/history.json"))
    if not histories:
        sys.exit(f"there are no finished experiments in {folder}")
    print("| Separator | Parameters | Steps | SI-SNR (dB) |\n|---|--:|--:|--:|")
    for history in histories:
        last = json.loads(history.read_text(encoding="utf-8"))[-1]
        model = load_model(history.parent / "last")
        size = sum(parameter.numel() for parameter in model.parameters())
        print(f"| `{history.parent.name}` | {size:,} | {last['step']:,} | {last['si_snr']:.1f} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
