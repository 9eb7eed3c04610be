import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from enhkit.layers import (
    RNN,
    GlobalNorm,
    MaskHead,
    RunningMean,
    RunningNorm,
    SelfAttention,
    State,
    TimeConv,
    masked_mean,
    with_history,
)

CAUSAL = {
    "lstm": lambda: RNN(6, 5, layers=2),
    "gru": lambda: RNN(6, 5, layers=2, cell="gru"),
    "conv": lambda: TimeConv(6, 4, 3, dilation=4, groups=2),
    "pointwise": lambda: TimeConv(6, 4, 1),
    "attention": lambda: SelfAttention(6, 2, window=9),
    "attention_on_itself": lambda: SelfAttention(6, 2, window=1),
    "norm": lambda: RunningNorm(6, frames=50),
}
NOT_CAUSAL = {
    "blstm": lambda: RNN(6, 5, layers=2, bidirectional=True),
    "centred_conv": lambda: TimeConv(6, 4, 4, dilation=3, causal=False),
    "full_attention": lambda: SelfAttention(6, 2),
    "global_norm": lambda: GlobalNorm(6),
}


def stream(run, x, seed):
    cuts = sorted({1, 2, *np.random.default_rng(seed).integers(1, x.shape[1], 12).tolist()})
    state, blocks = State(), []
    for block in x.tensor_split(cuts, 1):
        blocks.append(run(block, state))
        assert not state.previous or [t.shape for t in state.tensors] == [t.shape for t in state.previous]
        state = state.next()
    return torch.cat(blocks, 1)


@pytest.mark.parametrize("name", CAUSAL)
@torch.no_grad()
def test_chunked_equals_whole(name, device):
    layer, x = CAUSAL[name]().to(device).eval(), torch.randn(2, 600, 6, device=device)
    tolerance = 1e-5 if device == "cpu" else 3e-3
    for seed in range(2):
        chunked = stream(lambda block, state: layer(block, None, state), x, seed)
        torch.testing.assert_close(chunked, layer(x), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("name", CAUSAL | NOT_CAUSAL)
@torch.no_grad()
def test_padding_changes_nothing(name):
    layer, x, lengths = (CAUSAL | NOT_CAUSAL)[name]().eval(), torch.randn(3, 40, 6), [40, 1, 23]
    together = layer(x, torch.tensor(lengths))
    for index, length in enumerate(lengths):
        torch.testing.assert_close(together[index, :length], layer(x[index : index + 1, :length])[0])


def test_running_mean_is_the_weighted_recursion():
    x, weights = torch.randn(1, 700, 3), (torch.rand(1, 700, 1) > 0.3).float()
    weights[:, 0] = 1
    total, count, expected = torch.zeros(3), 0.0, []
    for frame, weight in zip(x[0], weights[0], strict=True):
        total, count = total * np.exp(-1 / 30) + weight * frame, count * np.exp(-1 / 30) + weight
        expected.append(total / count)
    layer = RunningMean(30)
    torch.testing.assert_close(layer(x, None, weights)[0], torch.stack(expected))
    chunked = stream(lambda block, state: layer(block[..., :3], state, block[..., 3:]), torch.cat([x, weights], 2), 0)
    torch.testing.assert_close(chunked[0], torch.stack(expected))


def test_running_norm_without_forgetting_is_the_cumulative_layer_norm():
    x = torch.randn(1, 30, 4, 6) + 1
    expected = [(x[0, t] - x[0, : t + 1].mean()) / x[0, : t + 1].std(correction=0) for t in range(30)]
    torch.testing.assert_close(RunningNorm(6, frames=1e9)(x)[0], torch.stack(expected))


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("shape, offset", [((2, 30, 6), 0), ((2, 300, 9, 6), 5), ((1, 1, 6), 0)])
def test_global_norm_is_a_layer_norm_over_all_but_the_batch(shape, offset, tracked, frozen):
    layer, x = GlobalNorm(6).requires_grad_(not frozen), (torch.randn(shape) + offset).requires_grad_(tracked)
    actual, expected = layer(x), F.layer_norm(x, shape[1:], eps=1e-8) * layer.weight + layer.bias
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    if inputs := [tensor for tensor in (x, layer.weight) if tensor.requires_grad]:
        slope = torch.randn(shape)
        gradients = [torch.autograd.grad(result, inputs, slope) for result in (actual, expected)]
        torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_global_norm_of_a_constant_is_finite():
    assert all(GlobalNorm(6)(torch.full((1, 999, 6), value)).abs().max() < 0.1 for value in (0.0, -11.513, 0.37))


def test_time_conv_is_a_padded_conv1d():
    rng = np.random.default_rng(0)
    for kernel, dilation, steps, causal in rng.integers([1, 1, 1, 0], [6, 9, 30, 2], (60, 4)).tolist():
        layer, x = TimeConv(4, 6, kernel, dilation, groups=2, causal=bool(causal)), torch.randn(2, steps, 4)
        before = layer.context if causal else layer.context // 2
        padded = F.pad(x.transpose(1, 2), (before, layer.context - before))
        expected = F.conv1d(padded, layer.weight, layer.bias, dilation=dilation, groups=2)
        torch.testing.assert_close(layer(x), expected.transpose(1, 2))


@pytest.mark.parametrize("window", [None, 5])
def test_attention_equals_torchs(window):
    ours, theirs = SelfAttention(6, 2, window), torch.nn.MultiheadAttention(6, 2, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.project_in.weight, ours.project_in.bias
    theirs.out_proj = ours.project_out
    x, age = torch.randn(2, 300, 6), torch.arange(300)[:, None] - torch.arange(300)
    hidden = None if window is None else (age < 0) | (age >= window)
    torch.testing.assert_close(ours(x), theirs(x, x, x, attn_mask=hidden)[0])


def test_history_of_complex_frames():
    x = torch.randn(1, 20, 3, dtype=torch.complex64)
    delayed = stream(lambda block, state: with_history(block, 4, state)[:, :-4], x, 0)
    assert torch.equal(delayed, F.pad(x, (0, 0, 4, 0))[:, :20])


def test_masked_mean_ignores_nan_in_the_padding():
    x = torch.tensor([[1.0, 3.0, torch.nan], [1.0, 2.0, 6.0]])
    torch.testing.assert_close(masked_mean(x, torch.tensor([2, 3]), [1]), torch.tensor([2.0, 3.0]))


@pytest.mark.parametrize("lengths", [None, torch.tensor([7])])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_an_rnn_drops_out_only_in_training(lengths, bidirectional):
    layer, x = RNN(6, 5, layers=2, dropout=0.5, bidirectional=bidirectional), torch.randn(1, 9, 6)
    assert not torch.equal(layer.train()(x, lengths), layer(x, lengths))
    assert torch.equal(layer.eval()(x, lengths), layer(x, lengths))


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_padded_rnn_has_the_values_and_gradients_of_torchs_packed_sequences(cell):
    layer, lengths = RNN(6, 5, layers=3, cell=cell, bidirectional=True), torch.tensor([4, 9, 1, 8])
    x = torch.randn(4, 10, 6)
    x[0, 4:] = torch.nan
    x.requires_grad_()
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(layer.rnn(packed)[0], batch_first=True, total_length=10)[0]
    actual = layer(x, lengths)
    torch.testing.assert_close(actual, expected)
    inputs, direction = [x, *layer.parameters()], torch.randn_like(actual)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (actual, expected)))


@pytest.mark.parametrize("activation", ["sigmoid", "relu", "tanh", "complex"])
def test_masks_keep_their_declared_bounds(activation):
    head = MaskHead(6, 9, 2, activation)
    masks = head(100 * torch.randn(3, 20, 6))
    values = torch.view_as_real(masks) if head.complex else masks
    assert masks.shape == (3, 2, 20, 9)
    assert values.min().item() == pytest.approx(head.bounds[0], abs=1e-3) and values.max() <= head.bounds[1]
