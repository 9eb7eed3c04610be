"""The frame classifier."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RNN, TimeConv, zero_padding


@dataclass
class NetworkConfig:
    """The `network` section of a `ppg` model: four stages in this order, any of which can be empty.

    The defaults are the reference CNN and BLSTM.

    Args:
        planes: The channels of each 3 x 3 convolution over time and bands. Each halves the bands.
        convs: The number of convolutions over time, with ReLU.
        channels: Their channels.
        kernel: Their length, in frames.
        blocks: The number of ConvNeXt blocks over time, dilated by 1 and 2 in turn.
        block_kernel: The length of their convolutions, in frames.
        lstms: The number of bidirectional LSTM layers.
        hidden: Their units, in each direction.
        dropout: The dropout rate in all stages but the first.
        stride: How many frames those stages take as one. 2 halves their cost and doubles their reach.
    """

    planes: tuple[int, ...] = ()
    convs: int = 3
    channels: int = 256
    kernel: int = 3
    blocks: int = 0
    block_kernel: int = 9
    lstms: int = 2
    hidden: int = 128
    dropout: float = 0.0
    stride: int = 1

    def __post_init__(self) -> None:
        if min(self.convs, self.blocks, self.lstms) < 0:
            raise ValueError("convs, blocks and lstms must be at least 0")
        if min(self.channels, self.kernel, self.block_kernel, self.hidden, self.stride, *self.planes) < 1:
            raise ValueError("planes, channels, kernels, hidden and stride must be at least 1")


class _Block(nn.Module):
    """ConvNeXt's block (Liu et al., 2022) over time: a depthwise convolution, a norm, and two dense layers."""

    def __init__(self, size: int, kernel: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.conv = TimeConv(size, size, kernel, dilation, groups=size, causal=False)
        self.dense = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.GELU(), nn.Linear(2 * size, size), nn.Dropout(dropout)
        )

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return x + self.dense(self.conv(x, lengths))


class Network(nn.Module):
    """`(B, T, size)` to logits `(B, T, classes)`."""

    def __init__(self, size: int, classes: int, config: NetworkConfig) -> None:
        super().__init__()
        self.planes = nn.ModuleList()
        self.convs = nn.ModuleList()
        self.blocks = nn.ModuleList()
        depth = 1
        for channels in config.planes:
            self.planes.append(nn.Conv2d(depth, channels, 3, stride=(1, 2), padding=1))
            depth = channels
            size = (size + 1) // 2
        self.stride = config.stride
        size *= depth * self.stride
        for _ in range(config.convs):
            self.convs.append(TimeConv(size, config.channels, config.kernel, causal=False))
            size = config.channels
        for index in range(config.blocks):
            dilation = 1 + index % 2
            self.blocks.append(_Block(size, config.block_kernel, dilation, config.dropout))
        self.norm = nn.LayerNorm(size) if config.blocks else nn.Identity()
        self.rnn = RNN(size, config.hidden, config.lstms, "lstm", True, config.dropout) if config.lstms else None
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(self.rnn.out_size if self.rnn else size, self.stride * classes)
        reaches = [(layer.context + 1) // 2 for layer in self.modules() if isinstance(layer, TimeConv)]
        #: How many frames on either side an output depends on; `None` when there is no bound.
        self.context = None if self.rnn else len(self.planes) + self.stride * (sum(reaches) + 1) - 1

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = x[:, None]
        for plane in self.planes:
            x = F.relu(plane(zero_padding(x, lengths, 2)))
        x = x.transpose(1, 2).flatten(2)
        num_frames = x.shape[1]
        x = F.pad(zero_padding(x, lengths), (0, 0, 0, -num_frames % self.stride))
        x = x.unflatten(1, (-1, self.stride)).flatten(2)
        if lengths is not None:
            lengths = (lengths + self.stride - 1) // self.stride
        for conv in self.convs:
            x = self.dropout(F.relu(conv(x, lengths)))
        for block in self.blocks:
            x = block(x, lengths)
        x = self.norm(x)
        if self.rnn:
            x = self.rnn(x, lengths)
        logits = self.output(self.dropout(x))
        return logits.unflatten(2, (self.stride, -1)).flatten(1, 2)[:, :num_frames]
