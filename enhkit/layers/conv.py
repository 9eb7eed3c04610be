"""Convolution over time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.fast import runs_on_cpu
from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, with_history


class TimeConv(nn.Conv1d):
    """A convolution over time that keeps the length. It has the weights of an `nn.Conv1d`.

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        kernel: The number of taps.
        dilation: The steps from one tap to the next.
        groups: As for `nn.Conv1d`; `in_size` gives a depthwise convolution.
        bias: Whether to add a bias.
        causal: See only the present and the past, so that it streams. Otherwise the kernel is centred.

    Examples:
        >>> import torch
        >>> TimeConv(8, 16, kernel=3, dilation=2)(torch.randn(1, 10, 8)).shape
        torch.Size([1, 10, 16])
    """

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
        """Convolve along time.

        Args:
            x: Features, `(B, T, in_size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Features, `(B, T, out_size)`.
        """
        if state is None and runs_on_cpu(x):
            return self._folded(x if self.causal else zero_padding(x, lengths))
        if self.causal:
            x = with_history(x, self.context, state)
        else:
            before = self.context // 2
            x = F.pad(zero_padding(x, lengths), (0, 0, before, self.context - before))
        return super().forward(x.transpose(1, 2)).transpose(1, 2)

    def _folded(self, x: Tensor) -> Tensor:
        """The same convolution in a form that is far faster on the CPU.

        Time is folded into rows of `dilation` steps, so that the dilated kernel becomes a plain one down the columns.
        """
        batch, steps, size = x.shape
        dilation = self.dilation[0]
        before = self.context if self.causal else self.context // 2
        after = self.context - before + -steps % dilation  # This also fills the last row.

        # `conv2d` can add padding that is equal on both sides itself, without a copy.
        is_symmetric = not self.causal and self.kernel_size[0] % 2 == 1
        padded_rows = before // dilation if is_symmetric else 0
        before -= padded_rows * dilation
        after -= padded_rows * dilation
        if before or after:
            x = torch.cat([x.new_zeros(batch, before, size), x, x.new_zeros(batch, after, size)], 1)

        image = x.unflatten(1, (-1, dilation)).permute(0, 3, 1, 2)
        image = F.conv2d(image, self.weight[..., None], self.bias, padding=(padded_rows, 0), groups=self.groups)
        x = image.permute(0, 2, 3, 1).flatten(1, 2)
        return x[:, :steps] if steps % dilation else x
