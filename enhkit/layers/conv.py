"""Convolution over time."""

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, with_history


class TimeConv(nn.Conv1d):
    """A length-keeping convolution, `(B, T, in)` to `(B, T, out)`. The causal form streams; the other is centred."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        kernel: int,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
        causal: bool = True,
    ) -> None:
        super().__init__(in_size, out_size, kernel, dilation=dilation, groups=groups, bias=bias)
        self.causal = causal
        self.context = (kernel - 1) * dilation

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        if self.causal:
            x = with_history(x, self.context, state)
        else:
            x = F.pad(zero_padding(x, lengths), (0, 0, self.context // 2, self.context - self.context // 2))
        return super().forward(x.transpose(1, 2)).transpose(1, 2)
