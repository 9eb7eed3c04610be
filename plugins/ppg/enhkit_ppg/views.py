"""Posteriors for people: phone segments as a TextGrid, and a picture."""

import threading
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from enhkit import atomic_path
from enhkit_ppg.frame_files import FrameFile
from enhkit_ppg.textgrid import format_textgrid

_MAX_COLUMNS, _MAX_NAMED_ROWS = 3000, 120
# In nats times seconds: enough to remove the one-frame flickers between two phones.
_CHANGE_COST = 0.012
_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads.


def _likeliest_runs(ppg: FrameFile, penalty: float) -> list[tuple[int, int]]:
    """The first frame and class of each run on the likeliest path, when a change of class costs `penalty` nats."""
    scores, entered = np.zeros(ppg.size), np.zeros(ppg.size, int)
    # For each frame, the frame at which the leading run began, and its class.
    leaders = np.zeros((ppg.count, 2), np.int32)
    for frame, row in enumerate(row for block in ppg.blocks() for row in np.log(block + 1e-12)):
        changed = scores < (floor := scores.max() - penalty)
        entered[changed], scores[changed] = frame, floor
        scores += row
        leaders[frame] = entered[leader := scores.argmax()], leader
    runs = [(ppg.count, 0)]
    while runs[-1][0]:
        runs.append(tuple(leaders[runs[-1][0] - 1].tolist()))
    return runs[:0:-1]


def write_textgrid(path: Path, ppg: FrameFile, phones: Sequence[str], frame_rate: float, seconds: float) -> None:
    """Frame t lasts from t to t + 1 hops, as it does when labels are read."""
    runs = _likeliest_runs(ppg, _CHANGE_COST * frame_rate)
    times = [time for first, _ in runs if (time := first / frame_rate) < seconds] + [seconds]
    segments = [(start, end, phones[index]) for (start, end), (_, index) in zip(pairwise(times), runs, strict=False)]
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(format_textgrid(segments, seconds))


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
