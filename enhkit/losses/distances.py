"""Criteria that compare value by value, on waveforms `(B, S, N)` or frames `(B, S, [C,] T, F)`."""

from abc import abstractmethod

import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import magnitude, power
from enhkit.interfaces import Criterion
from enhkit.layers import masked_mean, zero_padding


class Pointwise(Criterion):
    """The mean of `error` over each source's own length."""

    @abstractmethod
    def error(self, estimates: Tensor, references: Tensor) -> Tensor: ...

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        time = -1 if references.ndim == 3 else -2
        error = self.error(zero_padding(estimates, lengths, time), zero_padding(references, lengths, time))
        return masked_mean(error, lengths, range(2, error.ndim), time)


class Mse(Pointwise):
    """Mean of |estimate - reference|²."""

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        return power(estimates - references)


class LogMse(Mse):
    """10·log10 of the mean squared error, with a soft floor at `floor_db`."""

    def __init__(self, floor_db: float = -80.0) -> None:
        super().__init__()
        self.floor = 10 ** (floor_db / 10)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        return 10 * (super().forward(estimates, references, lengths) + self.floor).log10()


class L1(Pointwise):
    """Mean of |estimate - reference|."""

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        return magnitude(estimates - references)


class Bce(Pointwise):
    """Binary cross-entropy of logits against labels from 0 to 1."""

    domain = "frames"
    logits = True

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(estimates, references, reduction="none")
