"""The last layer of a mask network."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["sigmoid", "relu", "tanh", "linear", "complex"]

_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], tuple[float, float]]] = {
    "sigmoid": (torch.sigmoid, (0.0, 1.0)),
    "relu": (torch.relu, (0.0, math.inf)),
    "tanh": (torch.tanh, (-1.0, 1.0)),
    "linear": (nn.Identity(), (-math.inf, math.inf)),
    "complex": (torch.tanh, (-2.0, 2.0)),
}


class MaskHead(nn.Module):
    """A linear layer and an activation, `(B, T, in_size)` to `count` masks `(B, count, T, size)`.

    `complex` gives complex masks whose real and imaginary parts each lie within -2 to 2.
    """

    def __init__(self, in_size: int, size: int, count: int, activation: Activation = "sigmoid") -> None:
        super().__init__()
        self.activation, self.bounds = _ACTIVATIONS[activation]
        self.complex = activation == "complex"
        self.count = count
        self.linear = nn.Linear(in_size, count * size * (2 if self.complex else 1))

    def forward(self, x: Tensor) -> Tensor:
        masks = self.activation(self.linear(x).to(self.linear.weight.dtype))
        masks = masks.unflatten(-1, (self.count, -1)).transpose(1, 2)
        return torch.view_as_complex((2 * masks).unflatten(-1, (-1, 2)).contiguous()) if self.complex else masks
