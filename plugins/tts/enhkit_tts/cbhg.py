"""Tacotron's building blocks (Wang et al., 2017, section 3.1). Frames are `(B, T, C)`, and padding never leaks in."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RNN, zero_padding


def prenet(in_size: int, sizes: tuple[int, int], dropout: float) -> nn.Sequential:
    first, second = sizes
    return nn.Sequential(
        *(nn.Linear(in_size, first), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(first, second), nn.ReLU(), nn.Dropout(dropout)),
    )


class Convolution(nn.Conv1d):
    """A convolution over time that keeps the number of frames."""

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:  # type: ignore[override]
        width = self.kernel_size[0]
        padded = F.pad(zero_padding(x, lengths).transpose(1, 2), (width // 2, (width - 1) // 2))
        return super().forward(padded).transpose(1, 2)


class Highway(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, 2 * size)

    def forward(self, x: Tensor) -> Tensor:
        update, gate = self.linear(x).chunk(2, -1)
        return x + torch.sigmoid(gate - 1) * (update.relu() - x)


class BiGru(nn.Module):
    """Each item is reversed within its own length, which unlike packing never makes the host wait for a GPU."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.ahead, self.back = RNN(size, size, cell="gru"), RNN(size, size, cell="gru")

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        ends = x.shape[1] if lengths is None else lengths.to(x.device)[:, None]
        mirror = ((ends - 1 - torch.arange(x.shape[1], device=x.device)) % x.shape[1])[..., None].expand_as(x)
        return torch.cat([self.ahead(x), self.back(x.gather(1, mirror)).gather(1, mirror)], -1)


@dataclass
class CbhgConfig:
    """A bank of widths 1 to `kernels` with `channels` each; `hidden` sizes the highways and each GRU direction."""

    kernels: int = 16
    channels: int = 128
    projection: int = 128
    highways: int = 4
    hidden: int = 128
    dropout: float = 0.0

    def __post_init__(self) -> None:
        if min(self.kernels, self.channels, self.projection, self.hidden) < 1:
            raise ValueError("kernels, channels, projection and hidden must be at least 1")


class Cbhg(nn.Module):
    """Convolution bank, highways and a bidirectional GRU.

    Layer norm stands where the paper has batch norm, so that an item's result depends on no other item.
    """

    def __init__(self, size: int, config: CbhgConfig) -> None:
        super().__init__()
        stacked = config.kernels * config.channels
        self.bank = nn.ModuleList(Convolution(size, config.channels, width + 1) for width in range(config.kernels))
        self.project, self.project_back = (
            Convolution(stacked, config.projection, 3),
            Convolution(config.projection, size, 3),
        )
        self.bank_norm, self.norm = nn.LayerNorm(stacked), nn.LayerNorm(config.projection)
        self.highways = nn.Sequential(
            nn.Identity() if size == config.hidden else nn.Linear(size, config.hidden),
            *(Highway(config.hidden) for _ in range(config.highways)),
        )
        self.gru = BiGru(config.hidden)
        self.dropout = nn.Dropout(config.dropout)
        self.out_size = 2 * config.hidden

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        x = zero_padding(x, lengths)
        stacked = self.bank_norm(torch.cat([convolution(x) for convolution in self.bank], -1).relu())
        pooled = torch.maximum(stacked, torch.cat([stacked[:, :1], stacked[:, :-1]], 1))
        projected = self.norm(self.project(self.dropout(pooled), lengths).relu())
        x = self.highways(x + self.project_back(self.dropout(projected), lengths))
        return self.dropout(self.gru(self.dropout(x), lengths))
