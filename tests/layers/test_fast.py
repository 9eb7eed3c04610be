"""The CPU's fast paths give the values and gradients of the plain forms."""

import pytest
import torch
from torch import nn

from enhkit.layers import Pointwise, Prelu, ProjectedRnn, across, within, zero_padding
from enhkit.layers.fast import MIN_PRODUCTS


def assert_same(fast, plain, inputs):
    weights = torch.randn_like(plain)
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad((output * weights).sum(), inputs) for output in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("axes", [(0, 1), (1, 0), (1, 2)])
def test_pointwise_is_linear(axes):
    layer, x = Pointwise(64, 128), torch.randn(20, 64, 64, requires_grad=True)
    assert x.numel() * 128 >= MIN_PRODUCTS
    y = x if axes == (0, 1) else x.transpose(*axes)
    assert_same(layer(y), nn.Linear.forward(layer, y), [x, *layer.parameters()])


@pytest.mark.parametrize("slope", [0.25, 0.0, -0.5, 2.0])
def test_prelu_is_torchs(slope):
    layer, x = Prelu(), torch.randn(3, 5, 7, requires_grad=True)
    nn.init.constant_(layer.weight, slope)
    assert_same(layer(x.mT), nn.PReLU.forward(layer, x.mT), [x, layer.weight])


def test_groups_of_sequences_equal_one_batch(device):
    layer, x = ProjectedRnn(3, 4, causal=False).to(device), torch.randn(2, 70, 90, 3, device=device, requires_grad=True)
    assert_same(within(layer, x), layer(x.flatten(0, 1)).reshape(x.shape), [x, *layer.parameters()])


@pytest.mark.parametrize("lengths", [None, [9, 4]])
def test_across_runs_along_time_within_each_length(lengths, device):
    layer, x = ProjectedRnn(3, 4, causal=False).to(device), torch.randn(2, 9, 5, 3, device=device, requires_grad=True)
    lengths = lengths and torch.tensor(lengths, device=device)
    plain = torch.stack([layer(part, lengths) for part in x.unbind(2)], 2)
    fast = across(layer, x, lengths, None)
    assert_same(zero_padding(fast, lengths), zero_padding(plain, lengths), [x, *layer.parameters()])
