"""Posteriors for people: phone segments as a TextGrid, and a picture."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from enhkit import atomic_path
from enhkit_ppg.frame_files import FrameFile
from enhkit_ppg.textgrid import Segment, format_textgrid

_MAX_COLUMNS, _MAX_NAMED_ROWS = 3000, 120
_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads.


def _segments(ppg: FrameFile, phones: Sequence[str], frame_rate: float, seconds: float) -> Iterator[Segment]:
    """Runs of the likeliest phone. Frame t lasts from t to t + 1 hops, as it does when labels are read."""
    start, current = 0.0, None
    for frame, best in enumerate(best for block in ppg.blocks() for best in block.argmax(1).tolist()):
        if best != current and frame / frame_rate < seconds:
            if current is not None:
                yield start, frame / frame_rate, phones[current]
            start, current = frame / frame_rate, best
    if current is not None:
        yield start, seconds, phones[current]


def write_textgrid(path: Path, ppg: FrameFile, phones: Sequence[str], frame_rate: float, seconds: float) -> None:
    count = sum(1 for _ in _segments(ppg, phones, frame_rate, seconds))
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(format_textgrid(_segments(ppg, phones, frame_rate, seconds), count, seconds))


def write_picture(path: Path, ppg: FrameFile, phones: Sequence[str], frame_rate: float) -> None:
    """A row for each class. A long recording's frames are averaged down to the picture's width."""
    from matplotlib.figure import Figure

    columns = [block.mean(0) for block in ppg.blocks(max(-(-ppg.count // _MAX_COLUMNS), 1))] or [np.zeros(ppg.size)]
    seconds = max(ppg.count, 1) / frame_rate
    with _drawing, atomic_path(path) as partial:
        size = min(max(2.5 * seconds, 8), 32), 1.5 + 0.14 * min(len(phones), _MAX_NAMED_ROWS)
        figure = Figure(size, dpi=100, layout="constrained")
        axes = figure.add_subplot(xlabel="time (s)")
        extent = (0, seconds, len(phones) - 0.5, -0.5)
        image = axes.imshow(np.transpose(columns), "Blues", aspect="auto", interpolation="nearest", extent=extent)
        image.set_clim(0, 1)
        if len(phones) <= _MAX_NAMED_ROWS:
            axes.set_yticks(range(len(phones)), phones, fontsize=8, parse_math=False)
            axes.grid(axis="y", alpha=0.2)
        figure.colorbar(image, label="posterior", pad=0.01, fraction=0.02, aspect=40)
        figure.savefig(partial, format="png")
