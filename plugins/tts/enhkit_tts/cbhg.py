"""Tacotron's building blocks (Wang et al., 2017, section 3.1). Frames are `(B, T, C)`, and padding never leaks in."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RNN, zero_padding

_PROJECTION_KERNEL = 3  # The paper's Table 1.
_GATE_BIAS = -1  # A new highway layer mostly passes its input on (Srivastava et al., 2015).


def prenet(in_size: int, sizes: tuple[int, int], dropout: float) -> nn.Sequential:
    """Two linear layers, each with ReLU and dropout."""
    first, second = sizes
    return nn.Sequential(
        nn.Linear(in_size, first),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Dropout(dropout),
    )


class Convolution(nn.Conv1d):
    """A convolution over time that keeps the number of frames."""

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:  # type: ignore[override]
        width = self.kernel_size[0]
        padded = F.pad(zero_padding(x, lengths).transpose(1, 2), (width // 2, (width - 1) // 2))
        return super().forward(padded).transpose(1, 2)


class Highway(nn.Module):
    """A gate mixes the input with a ReLU layer's output."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, 2 * size)

    def forward(self, x: Tensor) -> Tensor:
        update, gate = self.linear(x).chunk(2, -1)
        return x + torch.sigmoid(gate + _GATE_BIAS) * (update.relu() - x)


class BiGru(nn.Module):
    """A bidirectional GRU. Items are reversed within their own lengths: packing would make the host wait for a GPU."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.ahead = RNN(size, size, cell="gru")
        self.back = RNN(size, size, cell="gru")

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        num_frames = x.shape[1]
        ends = num_frames if lengths is None else lengths.to(x.device)[:, None]
        reverse = (ends - 1 - torch.arange(num_frames, device=x.device)) % num_frames
        reverse = reverse[..., None].expand_as(x)
        forwards = self.ahead(x)
        backwards = self.back(x.gather(1, reverse)).gather(1, reverse)
        return torch.cat([forwards, backwards], -1)


@dataclass
class CbhgConfig:
    """The sizes of a CBHG: a bank of convolutions, highway layers and a bidirectional GRU.

    Args:
        kernels: The bank has convolutions of each length from 1 to this (K in the paper).
        channels: The channels of each of them.
        projection: The channels of the first of the two convolutions after the bank.
        highways: The number of highway layers.
        hidden: The size of the highway layers, and of the GRU in each direction.
        dropout: The dropout rate before both projections, and around the GRU.
    """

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
        self.project = Convolution(stacked, config.projection, _PROJECTION_KERNEL)
        self.project_back = Convolution(config.projection, size, _PROJECTION_KERNEL)
        self.bank_norm = nn.LayerNorm(stacked)
        self.norm = nn.LayerNorm(config.projection)
        self.highways = nn.Sequential(
            nn.Identity() if size == config.hidden else nn.Linear(size, config.hidden),
            *(Highway(config.hidden) for _ in range(config.highways)),
        )
        self.gru = BiGru(config.hidden)
        self.dropout = nn.Dropout(config.dropout)
        self.out_size = 2 * config.hidden

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        x = zero_padding(x, lengths)
        stacked = torch.cat([convolution(x) for convolution in self.bank], -1)
        stacked = self.bank_norm(stacked.relu())
        previous = torch.cat([stacked[:, :1], stacked[:, :-1]], 1)
        pooled = torch.maximum(stacked, previous)  # Max pooling over two frames, with a stride of 1.
        projected = self.project(self.dropout(pooled), lengths)
        projected = self.norm(projected.relu())
        x = x + self.project_back(self.dropout(projected), lengths)
        x = self.highways(x)
        x = self.gru(self.dropout(x), lengths)
        return self.dropout(x)
