"""Torch's own layers, with the same weights and results, on faster CPU kernels. Elsewhere they are unchanged."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

#: Below this many multiply-adds, as in a stream's blocks, setting oneDNN up costs more than it saves.
MIN_PRODUCTS = 2**23


def runs_on_cpu(x: Tensor) -> bool:
    """Whether `x` holds real values on the CPU, and is not being traced for export or compilation."""
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


class Pointwise(nn.Linear):
    """A drop-in `nn.Linear`, with the same weights and results.

    On the CPU it runs large inputs as a 1 × 1 convolution in oneDNN, which on AMD processors is twice as fast as MKL.
    It takes the arguments of `nn.Linear`: the widths `in_features` and `out_features`, and whether to add a `bias`.
    """

    def forward(self, x: Tensor) -> Tensor:
        """Apply the linear map to the last axis.

        Args:
            x: Features, `(..., in_features)`.

        Returns:
            Features, `(..., out_features)`.
        """
        if not runs_on_cpu(x) or x.ndim < 3 or x.numel() * self.out_features < MIN_PRODUCTS:
            return super().forward(x)
        if not x.is_contiguous() and x.transpose(0, 1).is_contiguous():  # As an RNN leaves its output.
            return self.forward(x.transpose(0, 1)).transpose(0, 1)
        image = x.reshape(1, 1, -1, self.in_features).permute(0, 3, 1, 2)
        # A dilation has no effect on a kernel of 1, but without it torch does not choose oneDNN on a single thread.
        image = F.conv2d(image, self.weight[:, :, None, None], self.bias, dilation=2)
        return image.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.out_features)


class _Prelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(x, slope)
        return F.prelu(x, slope)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        x, slope = context.saved_tensors
        slope_gradient = torch.dot(gradient.flatten(), x.clamp(max=0).flatten())[None]
        x_gradient = torch.ops.aten.leaky_relu_backward(gradient, x, slope.item(), False)
        return x_gradient, slope_gradient


class Prelu(nn.PReLU):
    """A drop-in `nn.PReLU()`, with one slope. Its backward pass on the CPU is vectorised, unlike torch's own."""

    def __init__(self) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        """Multiply the negative values by the learned slope.

        Args:
            x: A tensor of any shape.

        Returns:
            A tensor of the same shape.
        """
        if x.requires_grad and runs_on_cpu(x) and x.dtype == self.weight.dtype:
            return _Prelu.apply(x, self.weight)
        return super().forward(x)
