"""Keeping a batch's padding out of results. `lengths` is `(B,)`, or `None` when no item is padded."""

from collections.abc import Sequence

import torch
from torch import Tensor


def valid_mask(x: Tensor, lengths: Tensor, dim: int = 1) -> Tensor:
    """Mark the steps that are not padding.

    Args:
        x: A padded batch, `(B, ...)`.
        lengths: Each item's number of steps, `(B,)`.
        dim: The time axis of `x`.

    Returns:
        A boolean tensor that broadcasts against `x`, true within each item's length.
    """
    shape = [1] * x.ndim
    shape[0] = len(lengths)
    shape[dim] = x.shape[dim]
    steps = torch.arange(x.shape[dim], device=x.device)
    valid = steps < lengths.to(x.device)[:, None]
    return valid.reshape(shape)


def zero_padding(x: Tensor, lengths: Tensor | None, dim: int = 1) -> Tensor:
    """Set the padding to zero, even where it holds NaN.

    Args:
        x: A padded batch, `(B, ...)`.
        lengths: Each item's number of steps, `(B,)`, or `None` to change nothing.
        dim: The time axis of `x`.

    Returns:
        A tensor of the same shape.

    Examples:
        >>> import torch
        >>> zero_padding(torch.ones(2, 3), torch.tensor([3, 1])).tolist()
        [[1.0, 1.0, 1.0], [1.0, 0.0, 0.0]]
    """
    return x if lengths is None else torch.where(valid_mask(x, lengths, dim), x, 0)


def masked_mean(x: Tensor, lengths: Tensor | None, over: Sequence[int], dim: int = 1, keepdim: bool = False) -> Tensor:
    """Take a mean that leaves the padding out.

    Args:
        x: A padded batch, `(B, ...)`.
        lengths: Each item's number of steps, `(B,)`, or `None`.
        over: The axes to average over. They must include the time axis, and not axis 0.
        dim: The time axis of `x`.
        keepdim: Keep the averaged axes, with a size of 1.

    Returns:
        Each item's mean.

    Examples:
        >>> import torch
        >>> masked_mean(torch.tensor([[1.0, 3.0], [5.0, 99.0]]), torch.tensor([2, 1]), over=[1])
        tensor([2., 5.])
    """
    mean = zero_padding(x, lengths, dim).mean(tuple(over), keepdim=keepdim)
    if lengths is None:
        return mean
    correction = x.shape[dim] / lengths.to(x.device).clamp(min=1)  # The mean counted the padding's zeros.
    return mean * correction.reshape(-1, *[1] * (mean.ndim - 1))
