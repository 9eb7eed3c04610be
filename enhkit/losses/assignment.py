"""Matching estimates to references: permutation-invariant training (PIT) and mixture-invariant training (MixIT)."""

from collections.abc import Callable
from functools import cache
from itertools import permutations, product

import torch
from torch import Tensor

from enhkit.interfaces import Criterion

#: Up to this many sources, all permutations are tried. Beyond it, the Hungarian method is used.
MAX_ENUMERATED = 4
MAX_MIXIT_GROUPINGS = 4096
#: Stands in for NaN and infinite costs, which SciPy refuses.
_HUGE_COST = 1e30


@cache
def _permutations(count: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(list(permutations(range(count))), device=device)


def best_permutation(costs: Tensor) -> Tensor:
    """Find the assignment of estimates to references with the least total cost.

    Args:
        costs: Costs `(B, S, S)`, where `[b, r, e]` is that of estimate `e` against reference `r`.

    Returns:
        The index of the estimate for each reference, `(B, S)`.

    Examples:
        >>> import torch
        >>> best_permutation(torch.tensor([[[5.0, 1.0], [2.0, 7.0]]]))
        tensor([[1, 0]])
    """
    count = costs.shape[1]
    if count <= MAX_ENUMERATED:
        orders = _permutations(count, costs.device)
        references = torch.arange(count, device=costs.device)
        totals = costs[:, references, orders].sum(-1)
        return orders[totals.argmin(1)]
    from scipy.optimize import linear_sum_assignment

    matrices = costs.detach().float().nan_to_num(nan=_HUGE_COST, posinf=_HUGE_COST, neginf=-_HUGE_COST)
    best = []
    for matrix in matrices.cpu().numpy():
        _, estimates = linear_sum_assignment(matrix)
        best.append(torch.from_numpy(estimates))
    return torch.stack(best).to(costs.device)


def permute(estimates: Tensor, permutation: Tensor) -> Tensor:
    """Put estimates in the order of the references.

    Args:
        estimates: The estimates, `(B, S, ...)`.
        permutation: The index of the estimate for each reference, `(B, S)`.

    Returns:
        The reordered estimates, `(B, S, ...)`.
    """
    items = torch.arange(len(estimates), device=estimates.device)
    return estimates[items[:, None], permutation]


def pit_loss(
    criterion: Criterion, estimates: Tensor, references: Tensor, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The utterance-level permutation-invariant loss (Kolbæk, Yu, Tan and Jensen, 2017).

    Args:
        criterion: Compares an estimate with a reference.
        estimates: Waveforms `(B, S, N)` or frames `(B, S, [C,] T, F)`, in any order.
        references: References of the same shape.
        lengths: Each item's number of samples or frames, `(B,)`, or `None`.

    Returns:
        Each item's mean loss under its best permutation, `(B,)`; and that permutation, `(B, S)`, for `permute`.

    Examples:
        >>> import torch
        >>> from enhkit.losses import Mse
        >>> references = torch.randn(1, 2, 100)
        >>> pit_loss(Mse(), references.flip(1), references)
        (tensor([0.]), tensor([[1, 0]]))
    """
    if estimates.shape != references.shape:
        raise ValueError(f"estimates {tuple(estimates.shape)} and references {tuple(references.shape)} differ in shape")
    with torch.no_grad():
        permutation = best_permutation(criterion.pairwise(estimates, references, lengths))
    losses = criterion(permute(estimates, permutation), references, lengths)
    return losses.mean(1), permutation


def groupings(num_estimates: int, num_mixtures: int) -> Tensor:
    """Every way to give each estimate to one mixture, as 0/1 matrices `(ways, mixtures, estimates)`."""
    if num_mixtures**num_estimates > MAX_MIXIT_GROUPINGS:
        raise ValueError(f"MixIT tries at most {MAX_MIXIT_GROUPINGS} groupings: use fewer sources or mixtures")
    owners = torch.tensor(list(product(range(num_mixtures), repeat=num_estimates)))
    return torch.nn.functional.one_hot(owners, num_mixtures).transpose(1, 2)


@torch.no_grad()
def best_grouping(cost: Callable[[Tensor], Tensor], estimates: Tensor, num_mixtures: int) -> Tensor:
    """MixIT's search: each item's cheapest way to give `estimates`, `(B, S, ...)`, to the mixtures, as `(B, M, S)`.

    `cost` takes one grouping, `(M, S)`, and gives each item's loss under it, `(B,)`.
    """
    ways = groupings(estimates.shape[1], num_mixtures).to(estimates)
    costs = torch.stack([cost(way) for way in ways], 1)
    return ways[costs.argmin(1)]


def mixit_loss(
    criterion: Criterion, estimates: Tensor, mixtures: Tensor, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The mixture-invariant loss (Wisdom et al., 2020), which needs no clean references.

    The model separates the sum of M mixtures. Each estimate is given to one of them, in the way that fits best.

    Args:
        criterion: Compares a sum of estimates with a mixture.
        estimates: The waveforms that were separated from the sum, `(B, S, N)`.
        mixtures: The mixtures that were summed, `(B, M, N)`.
        lengths: Each item's number of samples, `(B,)`, or `None`.

    Returns:
        Each item's loss under its best grouping, `(B,)`; and that grouping as zeros and ones, `(B, M, S)`.

    Raises:
        ValueError: There are more than 4,096 groupings to try.
    """

    def cost(grouping: Tensor) -> Tensor:
        return criterion(grouping @ estimates, mixtures, lengths).mean(1)

    grouping = best_grouping(cost, estimates, mixtures.shape[1])
    return cost(grouping), grouping
