"""What a recording's estimates add up to: one SNR, and a picture."""

import threading
from pathlib import Path

import torch

from enhkit import FeatureSpace, atomic_path
from enhkit_deepxi.estimation import Estimate

COLUMNS = 2048
RANGE_DB = 30

_drawing = threading.Lock()  # Matplotlib's fonts are not safe to share among threads.


class Summary:
    """Takes the estimates of one channel in order, in bounded memory."""

    def __init__(self, bins: int) -> None:
        self.speech = self.noise = 0.0
        self.num_frames = 0
        self._pooled = 1  # Frames to a column of the picture.
        self._sums = torch.zeros(COLUMNS, bins)

    def add(self, estimate: Estimate) -> Estimate:
        """With γ = 1 + ξ, a bin's power is 1 part noise to ξ parts speech."""
        noise = estimate.power / (1 + estimate.xi)
        self.noise += float(noise.sum(dtype=torch.float64))
        self.speech += float((estimate.power - noise).sum(dtype=torch.float64))
        frames = self.num_frames + torch.arange(len(noise))
        self.num_frames += len(noise)
        while self.num_frames > COLUMNS * self._pooled:
            halved = self._sums[0::2] + self._sums[1::2]
            self._sums, self._pooled = torch.cat([halved, torch.zeros_like(halved)]), 2 * self._pooled
        shown = torch.where(estimate.power > 0, estimate.xi_db, -RANGE_DB).clamp(-RANGE_DB, RANGE_DB)
        self._sums.index_add_(0, frames // self._pooled, shown)
        return estimate

    @property
    def columns(self) -> torch.Tensor:
        """Mean ξ in dB, `(columns, bins)`; a column is one frame unless the recording is long."""
        counts = (self.num_frames - torch.arange(0, self.num_frames, self._pooled)).clamp(max=self._pooled)
        return self._sums[: len(counts)] / counts[:, None]


def snr_db(channels: list[Summary]) -> float:
    """Speech energy over noise energy; NaN for digital silence."""
    speech, noise = torch.tensor([(part.speech, part.noise) for part in channels], dtype=torch.float64).sum(0)
    return float(10 * (speech / noise).log10())


def draw(channels: list[Summary], space: FeatureSpace, title: str, path: Path) -> None:
    """The SNR map as a PNG file, the mean of the channels if there are several."""
    from matplotlib.figure import Figure

    columns = torch.stack([channel.columns for channel in channels]).mean(0)
    seconds = max(channels[0].num_frames, 1) / space.frame_rate
    with _drawing, atomic_path(path) as partial:
        figure = Figure((10, 4), 120, layout="constrained")
        axes = figure.subplots()
        extent = (0, seconds, 0, space.rate / 2000)
        image = axes.imshow(
            columns.T.numpy(), "magma", aspect="auto", origin="lower", extent=extent, vmin=-RANGE_DB, vmax=RANGE_DB
        )
        axes.set(xlabel="Time (s)", ylabel="Frequency (kHz)")
        axes.set_title(title, parse_math=False)
        figure.colorbar(image, label="A priori SNR (dB)")
        figure.savefig(partial, format="png")
