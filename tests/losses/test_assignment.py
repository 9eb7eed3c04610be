from itertools import permutations

import pytest
import torch

from enhkit.losses import SiSnr, Snr, best_permutation, mixit_loss, pit_loss


@pytest.mark.parametrize("count", range(1, 7))
def test_the_best_permutation_is_that_of_brute_force(count, device):
    costs = torch.randn(5, count, count)
    for matrix, found in zip(costs.tolist(), best_permutation(costs.to(device)).tolist(), strict=True):
        best = min(
            permutations(range(count)), key=lambda order: sum(row[e] for row, e in zip(matrix, order, strict=True))
        )
        assert tuple(found) == best


def test_pit_undoes_a_shuffle_of_eight_sources(device):
    references = torch.randn(2, 8, 2000, device=device)
    order = torch.randperm(8)
    estimates = (references + 0.1 * torch.randn_like(references))[:, order].requires_grad_()
    loss, permutation = pit_loss(SiSnr(), estimates, references)
    loss.sum().backward()
    assert permutation.tolist() == [order.argsort().tolist()] * 2
    assert loss.tolist() == pytest.approx([-20, -20], abs=0.3)
    assert estimates.grad.abs().amax(-1).min() > 0


def test_mixit_finds_which_sources_made_each_mixture():
    sources = torch.randn(1, 4, 500)
    truth = torch.tensor([[[0.0, 1, 0, 0], [1, 0, 1, 1]]])
    loss, grouping = mixit_loss(Snr(), 0.9 * sources, truth @ sources)
    assert grouping.tolist() == truth.tolist()
    assert loss.item() == pytest.approx(-20, abs=1e-3)
