"""Curves, pictures and audio for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from torch import Tensor

from enhkit.encoders import StftEncoder
from enhkit.interfaces import Audio, Picture

RANGE_DB = 80
WINDOW_SECONDS = 0.032


def _spectrogram(samples: Tensor, rate: int) -> Tensor:
    size = max(4, round(WINDOW_SECONDS * rate))
    frames = StftEncoder(rate, size, size // 4, shape="hann", align="center")(samples[None])[0]
    decibels = 20 * frames.abs().clamp(min=1e-8).log10()
    return decibels.clamp(min=decibels.max() - RANGE_DB)


def _colours(values: Tensor) -> np.ndarray:
    from matplotlib import colormaps

    scaled = (values - values.min()) / (values.max() - values.min()).clamp(min=1e-12)
    return colormaps["magma"](scaled.T.flip(0).numpy(), bytes=True)[..., :3]


class Board:
    """Writes TensorBoard's events. Those that a killed run left behind at or after `first_step` are hidden."""

    def __init__(self, folder: Path, first_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.writer = SummaryWriter(str(folder), purge_step=first_step, flush_secs=30)

    def curves(self, group: str, values: Mapping[str, float], step: int) -> None:
        for name, value in values.items():
            self.writer.add_scalar(f"{group}/{name}", value, step)

    def show(self, previews: Mapping[str, Audio | Picture], step: int) -> None:
        for name, preview in previews.items():
            values = preview.samples if isinstance(preview, Audio) else preview.values
            values = values.detach().float().cpu().nan_to_num(0, 0, 0)
            if not values.numel():
                continue
            if isinstance(preview, Audio):
                self.writer.add_audio(name, values / values.abs().max().clamp(min=1), step, preview.rate)
                values = _spectrogram(values, preview.rate)
            self.writer.add_image(f"{name}/picture", _colours(values), step, dataformats="HWC")

    def close(self) -> None:
        self.writer.close()
