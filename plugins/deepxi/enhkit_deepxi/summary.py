"""A recording's overall SNR and the picture of its ξ, both gathered from its estimates."""

import threading
from pathlib import Path

import numpy as np

from enhkit import atomic_path
from enhkit_deepxi.estimation import Estimate
from enhkit_deepxi.network import Transform

#: The picture has at most this many columns.
COLUMNS = 2048
#: The picture shows ξ within this many dB of 0.
RANGE_DB = 30

_drawing = threading.Lock()  # Matplotlib's fonts are not safe to share among threads.


class Summary:
    """Takes the estimates of one channel in order, in bounded memory."""

    def __init__(self, bins: int) -> None:
        self.speech = self.noise = 0.0
        self.num_frames = 0
        self._frames_per_column = 1
        self._sums = np.zeros((COLUMNS, bins), np.float32)

    def add(self, estimate: Estimate) -> Estimate:
        """Count the next frames in, and pass them on."""
        noise = estimate.power / (1 + estimate.xi)  # With γ = 1 + ξ, a bin's power is 1 part noise to ξ parts speech.
        self.noise += float(noise.sum(dtype=np.float64))
        self.speech += float((estimate.power - noise).sum(dtype=np.float64))
        self._add_to_picture(estimate)
        return estimate

    def _add_to_picture(self, estimate: Estimate) -> None:
        frames = self.num_frames + np.arange(len(estimate.power))
        self.num_frames += len(frames)
        while self.num_frames > COLUMNS * self._frames_per_column:  # The picture is full: merge its columns in pairs.
            merged = self._sums[0::2] + self._sums[1::2]
            self._sums = np.concatenate([merged, np.zeros_like(merged)])
            self._frames_per_column *= 2
        shown = np.where(estimate.power > 0, estimate.xi_db, -RANGE_DB).clip(-RANGE_DB, RANGE_DB)
        columns, starts = np.unique(frames // self._frames_per_column, return_index=True)
        self._sums[columns] += np.add.reduceat(shown, starts)

    @property
    def columns(self) -> np.ndarray:
        """Mean ξ in dB, `(columns, bins)`; a column is one frame unless the recording is long."""
        starts = np.arange(0, self.num_frames, self._frames_per_column)
        counts = (self.num_frames - starts).clip(max=self._frames_per_column)
        return self._sums[: len(counts)] / counts[:, None]


def snr_db(channels: list[Summary]) -> float:
    """Speech energy over noise energy; NaN for digital silence."""
    speech, noise = np.sum([(part.speech, part.noise) for part in channels], 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(10 * np.log10(speech / noise))


def draw(channels: list[Summary], transform: Transform, title: str, path: Path) -> None:
    """The SNR map as a PNG file, the mean of the channels if there are several."""
    from matplotlib.figure import Figure

    columns = np.stack([channel.columns for channel in channels]).mean(0)
    seconds = max(channels[0].num_frames, 1) * transform.hop / transform.rate
    with _drawing, atomic_path(path) as partial:
        figure = Figure(figsize=(10, 4), dpi=120, layout="constrained")
        axes = figure.subplots()
        nyquist_khz = transform.rate / 2 / 1000
        extent = (0, seconds, 0, nyquist_khz)
        image = axes.imshow(
            columns.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=-RANGE_DB, vmax=RANGE_DB
        )
        axes.set(xlabel="Time (s)", ylabel="Frequency (kHz)")
        axes.set_title(title, parse_math=False)
        figure.colorbar(image, label="A priori SNR (dB)")
        figure.savefig(partial, format="png")
