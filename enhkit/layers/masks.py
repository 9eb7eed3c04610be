"""The last layer of a mask network."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

#: The activations that a `MaskHead` offers.
Activation = Literal["sigmoid", "relu", "tanh", "linear", "complex"]

#: The largest real or imaginary part of a complex mask. The label `cirm` is clipped to the same range.
_COMPLEX_LIMIT = 2.0

_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], tuple[float, float]]] = {
    "sigmoid": (torch.sigmoid, (0.0, 1.0)),
    "relu": (torch.relu, (0.0, math.inf)),
    "tanh": (torch.tanh, (-1.0, 1.0)),
    "linear": (nn.Identity(), (-math.inf, math.inf)),
    "complex": (torch.tanh, (-_COMPLEX_LIMIT, _COMPLEX_LIMIT)),
}


class MaskHead(nn.Module):
    """The last layer of a mask network: a linear layer and an activation.

    Args:
        in_size: The width of the input.
        size: The size of a mask's frame, F.
        count: The number of masks.
        activation: `sigmoid` (0 to 1), `relu` (0 and up), `tanh` (-1 to 1), `linear`, or `complex`, which gives
            complex masks whose real and imaginary parts each lie within -2 to 2.

    Examples:
        >>> import torch
        >>> MaskHead(16, 257, count=2)(torch.randn(1, 10, 16)).shape
        torch.Size([1, 2, 10, 257])
    """

    def __init__(self, in_size: int, size: int, count: int, activation: Activation = "sigmoid") -> None:
        super().__init__()
        self.activation, self.bounds = _ACTIVATIONS[activation]
        self.complex = activation == "complex"
        self.count = count
        self.linear = nn.Linear(in_size, count * size * (2 if self.complex else 1))

    def forward(self, x: Tensor) -> Tensor:
        """Predict the masks.

        Args:
            x: Features, `(B, T, in_size)`.

        Returns:
            The masks, `(B, count, T, size)`.
        """
        masks = self.activation(self.linear(x).to(self.linear.weight.dtype))
        masks = masks.unflatten(-1, (self.count, -1)).transpose(1, 2)
        if not self.complex:
            return masks
        parts = (_COMPLEX_LIMIT * masks).unflatten(-1, (-1, 2))
        return torch.view_as_complex(parts.contiguous())
