"""Restoring the level of estimates whose loss ignores it."""

from collections.abc import Iterable

import torch
from torch import Tensor

_TINY = 1e-12


def match_level(estimates: Tensor, references: Tensor) -> Tensor:
    """Give each estimate, `(B, S, [C,] N)`, its reference's energy and sign."""

    def inner(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(tuple(range(2, first.ndim)), keepdim=True)

    sign = torch.where(inner(estimates, references) < 0, -1, 1)
    ratio = (inner(references, references) + _TINY) / (inner(estimates, estimates) + _TINY)
    return estimates * sign * ratio.sqrt()


def fit_gains(pairs: Iterable[tuple[Tensor, Tensor]], num_sources: int) -> Tensor:
    """The gain of each source, `(S,)`, that best fits its estimates to the mixtures. All items count alike.

    Each pair holds estimates `(B, S, [C,] N)` and mixtures that broadcast against them, with zeros as padding.
    """
    inner = torch.zeros(num_sources)
    energy = torch.zeros(num_sources)
    for estimates, mixtures in pairs:
        mixtures = mixtures.expand_as(estimates).flatten(2)
        estimates = estimates.flatten(2)
        weight = 1 / mixtures.square().sum(-1, keepdim=True).clamp(min=_TINY)
        inner += (weight * estimates * mixtures).sum((0, 2)).cpu()
        energy += (weight * estimates * estimates).sum((0, 2)).cpu()
    return torch.where(inner != 0, inner / energy, 1)
