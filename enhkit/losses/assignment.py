"""Which estimate answers which reference: permutation-invariant and mixture-invariant training."""

from collections.abc import Callable
from functools import cache
from itertools import permutations, product

import torch
from torch import Tensor

from enhkit.interfaces import Criterion

MAX_ENUMERATED = 4
MAX_MIXIT_GROUPINGS = 4096


@cache
def _permutations(count: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(list(permutations(range(count))), device=device)


def best_permutation(costs: Tensor) -> Tensor:
    """From `costs[b, reference, estimate]`, the estimate for each reference at the least total cost, `(B, S)`."""
    count = costs.shape[1]
    if count <= MAX_ENUMERATED:
        orders = _permutations(count, costs.device)
        return orders[costs[:, torch.arange(count, device=costs.device), orders].sum(-1).argmin(1)]
    from scipy.optimize import linear_sum_assignment

    matrices = costs.detach().float().nan_to_num(1e30, 1e30, -1e30).cpu().numpy()
    return torch.stack([torch.from_numpy(linear_sum_assignment(matrix)[1]) for matrix in matrices]).to(costs.device)


def permute(estimates: Tensor, permutation: Tensor) -> Tensor:
    """Put `(B, S, ...)` in the order of the references."""
    return estimates[torch.arange(len(estimates), device=estimates.device)[:, None], permutation]


def pit_loss(
    criterion: Criterion, estimates: Tensor, references: Tensor, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each item's mean loss under its best permutation, `(B,)`, and that permutation, `(B, S)`."""
    if estimates.shape != references.shape:
        raise ValueError(f"estimates {tuple(estimates.shape)} and references {tuple(references.shape)} differ in shape")
    with torch.no_grad():
        permutation = best_permutation(criterion.pairwise(estimates, references, lengths))
    return criterion(permute(estimates, permutation), references, lengths).mean(1), permutation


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
    """MixIT (Wisdom et al., 2020): add estimates `(B, S, N)` up to the mixtures `(B, M, N)` whose sum was separated.

    Gives each item's loss under its best grouping, `(B,)`, and that grouping, `(B, M, S)`.
    """

    def cost(grouping: Tensor) -> Tensor:
        return criterion(grouping @ estimates, mixtures, lengths).mean(1)

    grouping = best_grouping(cost, estimates, mixtures.shape[1])
    return cost(grouping), grouping
