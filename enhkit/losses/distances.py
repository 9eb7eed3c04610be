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
    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        """Compute the error of each value.

        Args:
            estimates: Real or complex values.
            references: References of the same shape.

        Returns:
            Real errors of the same shape.
        """

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Average the error of each estimate, leaving the padding out.

        Args:
            estimates: Waveforms `(B, S, N)` or frames `(B, S, [C,] T, F)`.
            references: References of the same shape.
            lengths: Each item's number of samples or frames, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        time_axis = -1 if references.ndim == 3 else -2
        estimates = zero_padding(estimates, lengths, time_axis)
        references = zero_padding(references, lengths, time_axis)
        error = self.error(estimates, references)
        return masked_mean(error, lengths, range(2, error.ndim), time_axis)


class Mse(Pointwise):
    """The mean of |estimate - reference|², on waveforms or on real or complex frames.

    Examples:
        >>> import torch
        >>> Mse()(torch.full((1, 2, 100), 3.0), torch.ones(1, 2, 100))
        tensor([[4., 4.]])
    """

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        """Compute |estimate - reference|² for each value.

        Args:
            estimates: Real or complex values.
            references: References of the same shape.

        Returns:
            Real errors of the same shape.
        """
        return power(estimates - references)


class LogMse(Mse):
    """The mean squared error in dB, on waveforms or frames.

    Args:
        floor_db: The level at which the loss flattens out. Its power is added to the error.
    """

    def __init__(self, floor_db: float = -80.0) -> None:
        super().__init__()
        self.floor = 10 ** (floor_db / 10)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compute the mean squared error of each estimate, in dB.

        Args:
            estimates: Waveforms `(B, S, N)` or frames `(B, S, [C,] T, F)`.
            references: References of the same shape.
            lengths: Each item's number of samples or frames, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        return 10 * (super().forward(estimates, references, lengths) + self.floor).log10()


class L1(Pointwise):
    """The mean of |estimate - reference|, on waveforms or on real or complex frames."""

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        """Compute |estimate - reference| for each value.

        Args:
            estimates: Real or complex values.
            references: References of the same shape.

        Returns:
            Real errors of the same shape.
        """
        return magnitude(estimates - references)


class Bce(Pointwise):
    """Binary cross-entropy of logits against labels from 0 to 1."""

    domain = "frames"
    logits = True

    def error(self, estimates: Tensor, references: Tensor) -> Tensor:
        """Compute the cross-entropy of each value.

        Args:
            estimates: Logits.
            references: Labels from 0 to 1, of the same shape.

        Returns:
            Real errors of the same shape.
        """
        return F.binary_cross_entropy_with_logits(estimates, references, reduction="none")
