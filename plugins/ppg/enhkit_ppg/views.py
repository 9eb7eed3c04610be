"""Posteriors for people: phone segments as a TextGrid, and a picture."""

import math
import threading
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from enhkit import atomic_path
from enhkit_ppg.frame_files import FrameFile
from enhkit_ppg.textgrid import format_textgrid

# The cost of a change of phone, in nats times seconds: enough to remove one-frame flickers between two phones.
_CHANGE_COST = 0.012
_MIN_POSTERIOR = 1e-12

_MAX_COLUMNS = 3000
_MAX_NAMED_ROWS = 120
# The size of the picture.
_INCHES_PER_SECOND = 2.5
_WIDTH_INCHES = (8, 32)
_INCHES_PER_ROW = 0.14
_MARGIN_INCHES = 1.5
_drawing = threading.Lock()  # Matplotlib's fonts are shared between threads.


def _likeliest_runs(ppg: FrameFile, penalty: float) -> list[tuple[int, int]]:
    """The first frame and class of each run on the Viterbi path, when a change of class costs `penalty` nats."""
    scores = np.zeros(ppg.size)  # For each class, of the best path that ends in it.
    run_starts = np.zeros(ppg.size, int)  # The frame at which that path entered the class.
    last_runs = np.zeros((ppg.count, 2), np.int32)  # For each frame, the last run of the best path up to it.
    rows = (row for block in ppg.blocks() for row in np.log(block + _MIN_POSTERIOR))
    for frame, row in enumerate(rows):
        score_after_change = scores.max() - penalty
        changes = scores < score_after_change
        run_starts[changes] = frame
        scores[changes] = score_after_change
        scores += row
        best = scores.argmax()
        last_runs[frame] = run_starts[best], best

    runs = []
    end = ppg.count
    while end > 0:
        start, phone = last_runs[end - 1].tolist()
        runs.append((start, phone))
        end = start
    return runs[::-1]


def write_textgrid(path: Path, ppg: FrameFile, phones: Sequence[str], frame_rate: float, seconds: float) -> None:
    """Write the likeliest phones. Frame t lasts from t to t + 1 hops, as it does when labels are read."""
    runs = _likeliest_runs(ppg, _CHANGE_COST * frame_rate)
    starts = [first / frame_rate for first, _ in runs]
    times = [start for start in starts if start < seconds] + [seconds]
    segments = [(start, end, phones[index]) for (start, end), (_, index) in zip(pairwise(times), runs, strict=False)]
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(format_textgrid(segments, seconds))


def write_picture(path: Path, ppg: FrameFile, phones: Sequence[str], frame_rate: float) -> None:
    """A row for each class. A long recording's frames are averaged down to the picture's width."""
    from matplotlib.figure import Figure

    frames_per_column = max(math.ceil(ppg.count / _MAX_COLUMNS), 1)
    columns = [block.mean(0) for block in ppg.blocks(frames_per_column)] or [np.zeros(ppg.size)]
    seconds = max(ppg.count, 1) / frame_rate
    with _drawing, atomic_path(path) as partial:
        width = float(np.clip(_INCHES_PER_SECOND * seconds, *_WIDTH_INCHES))
        height = _MARGIN_INCHES + _INCHES_PER_ROW * min(len(phones), _MAX_NAMED_ROWS)
        figure = Figure((width, height), dpi=100, layout="constrained")
        axes = figure.add_subplot(xlabel="time (s)")
        extent = (0, seconds, len(phones) - 0.5, -0.5)
        image = axes.imshow(np.transpose(columns), "Blues", aspect="auto", interpolation="nearest", extent=extent)
        image.set_clim(0, 1)
        if len(phones) <= _MAX_NAMED_ROWS:
            axes.set_yticks(range(len(phones)), phones, fontsize=8, parse_math=False)
            axes.grid(axis="y", alpha=0.2)
        figure.colorbar(image, label="posterior", pad=0.01, fraction=0.02, aspect=40)
        figure.savefig(partial, format="png")
