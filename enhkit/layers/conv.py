"""Convolution over time."""

import torch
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
        if state is None and x.device.type == "cpu" and not torch.compiler.is_compiling():
            return self._folded(x if self.causal else zero_padding(x, lengths))
        if self.causal:
            x = with_history(x, self.context, state)
        else:
            x = F.pad(zero_padding(x, lengths), (0, 0, self.context // 2, self.context - self.context // 2))
        return super().forward(x.transpose(1, 2)).transpose(1, 2)

    def _folded(self, x: Tensor) -> Tensor:
        """The same as an undilated convolution down rows of `dilation` steps, channels last: far faster on the CPU."""
        steps = x.shape[1]
        dilation = self.dilation[0]
        before = self.context if self.causal else self.context // 2
        rows = 0 if self.causal or self.kernel_size[0] % 2 == 0 else before // dilation  # The kernel pads these.
        before, after = before - rows * dilation, self.context - before - rows * dilation + -steps % dilation
        if before or after:
            x = torch.cat([x.new_zeros(len(x), before, x.shape[2]), x, x.new_zeros(len(x), after, x.shape[2])], 1)
        image = x.unflatten(1, (-1, dilation)).permute(0, 3, 1, 2)
        image = F.conv2d(image, self.weight[..., None], self.bias, padding=(rows, 0), groups=self.groups)
        x = image.permute(0, 2, 3, 1).flatten(1, 2)
        return x[:, :steps] if steps % dilation else x
