"""Keeping a batch's padding out of results. `lengths` is `(B,)`, or `None` when no item is padded."""

from collections.abc import Sequence

import torch
from torch import Tensor


def valid_mask(x: Tensor, lengths: Tensor, dim: int = 1) -> Tensor:
    """True at each item's own steps along `dim`, in a shape that broadcasts against `x`."""
    shape = [1] * x.ndim
    shape[0] = len(lengths)
    shape[dim] = x.shape[dim]
    return (torch.arange(x.shape[dim], device=x.device) < lengths.to(x.device)[:, None]).reshape(shape)


def zero_padding(x: Tensor, lengths: Tensor | None, dim: int = 1) -> Tensor:
    """Set the padding to zero, even where it holds NaN."""
    return x if lengths is None else torch.where(valid_mask(x, lengths, dim), x, 0)


def masked_mean(x: Tensor, lengths: Tensor | None, over: Sequence[int], dim: int = 1, keepdim: bool = False) -> Tensor:
    """The mean over the axes `over`, which include the time axis `dim`, without the padding."""
    mean = zero_padding(x, lengths, dim).mean(tuple(over), keepdim=keepdim)
    if lengths is None:
        return mean
    return mean * (x.shape[dim] / lengths.to(x.device).clamp(min=1)).reshape(-1, *[1] * (mean.ndim - 1))
