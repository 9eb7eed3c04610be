import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from enhkit.layers import State, carry, is_batch_first, streaming_conv, streaming_rnn


def in_blocks(run, x, axis):
    state, outputs = State(), []
    for block in x.split([1, 5, 2, 9, 3], axis):
        with carry(state, len(x)):
            outputs.append(run(block))
        state = state.next()
    return torch.cat(outputs, axis)


def padded(conv, x):
    return conv(F.pad(x, (0, 0, 4, 0)))


def trimmed(conv, x):
    return conv(x)[:, :, :-4]


@pytest.mark.parametrize(
    ("conv", "run", "shape", "axis"),
    [
        (nn.Conv2d(3, 2, 3, dilation=(2, 1), padding=(0, 1)), padded, (2, 3, 20, 7), 2),
        (nn.Conv2d(3, 2, (5, 3), stride=(1, 2), padding=(4, 1)), trimmed, (2, 3, 20, 7), 2),
        (nn.Conv1d(3, 3, 3, dilation=2, padding=4, groups=3), trimmed, (2, 3, 20), 2),
        (nn.Conv1d(3, 2, 1, padding="same"), lambda conv, x: conv(x), (2, 3, 20), 2),
        (nn.ConvTranspose1d(3, 2, 5), trimmed, (2, 3, 20), 2),
        (nn.ConvTranspose2d(3, 2, 3, dilation=(2, 1), padding=(4, 1)), padded, (2, 3, 20, 7), 2),
        (nn.ConvTranspose2d(3, 2, (5, 2), (2, 1), (2, 0), (1, 0)), lambda conv, x: conv(x)[..., :-1], (2, 3, 7, 20), 3),
    ],
)
def test_a_convolution_in_blocks_equals_the_original(conv, run, shape, axis):
    x = torch.randn(shape)
    wrapped = pickle.loads(pickle.dumps(streaming_conv(copy.deepcopy(conv), axis)))
    wrapped.load_state_dict(conv.state_dict())
    torch.testing.assert_close(run(wrapped, x), run(conv, x), rtol=0, atol=0)
    torch.testing.assert_close(in_blocks(lambda block: run(wrapped, block), x, axis), run(conv, x))


@pytest.mark.parametrize("starts", [False, True])
@pytest.mark.parametrize(
    "rnn", [nn.GRU(3, 4, 2, batch_first=True), nn.GRU(3, 4), nn.LSTM(3, 4, 2), nn.LSTM(3, 4, batch_first=True)]
)
def test_an_rnn_in_blocks_equals_the_original(rnn, starts):
    """Each of five bins is a sequence, and with `starts` the network gives a learned initial state."""
    learned = torch.randn(rnn.num_layers, 1, 4)

    def run(layer, x):
        rows = x.transpose(1, 2).flatten(0, 1)
        start = learned.expand(-1, len(rows), -1)
        initial = None if not starts else (start, -start) if rnn.mode == "LSTM" else start
        output = layer(rows, initial)[0] if rnn.batch_first else layer(rows.transpose(0, 1), initial)[0].transpose(0, 1)
        return output.unflatten(0, (len(x), -1)).transpose(1, 2)

    def step(block, state):
        with carry(state, len(block["x"])):
            return run(wrapped, block["x"])

    x = torch.randn(3, 20, 5, 3)
    wrapped = streaming_rnn(copy.deepcopy(rnn))
    wrapped.load_state_dict(rnn.state_dict())
    torch.testing.assert_close(in_blocks(lambda block: run(wrapped, block), x, 1), run(rnn, x))
    assert is_batch_first(step, [{"x": block} for block in x.split(4, 1)])


def test_the_state_stays_in_its_thread_and_its_block():
    gru = streaming_rnn(nn.GRU(3, 4, batch_first=True))
    state, x = State(), torch.randn(1, 2, 3)
    with carry(state, 1), ThreadPoolExecutor(1) as pool:
        pool.submit(gru, x).result()
    gru(x)
    assert not state.tensors


class Own(nn.Conv1d):
    pass


@pytest.mark.parametrize(
    ("wrap", "layer", "message"),
    [
        (streaming_rnn, nn.GRU(2, 2, bidirectional=True), "bidirectional"),
        (streaming_rnn, nn.GRUCell(2, 2), "not a GRUCell"),
        (streaming_conv, Own(2, 2, 3), "not a Own"),
        (streaming_conv, nn.ModuleDict({"conv": nn.Conv2d(2, 2, 3), "act": nn.ELU()}), "inside it: conv$"),
        (streaming_conv, nn.Conv2d(2, 2, (3, 2), stride=(2, 1)), "frame rate.*not axis 2.*set time_axis"),
        (streaming_conv, nn.Conv2d(2, 2, (3, 2), padding=(1, 0)), "not causal.*set time_axis"),
        (streaming_conv, nn.Conv1d(2, 2, 3, padding=1), "not causal"),
        (streaming_conv, nn.Conv1d(2, 2, 2, padding="same"), "not causal"),
        (streaming_conv, nn.Conv1d(2, 2, 3, stride=2), "frame rate"),
        (streaming_conv, nn.Conv1d(2, 2, 3, padding=2, padding_mode="reflect"), "zeros"),
        (lambda conv: streaming_conv(conv, 3), nn.Conv1d(2, 2, 3), "no time_axis"),
    ],
)
def test_what_cannot_stream_is_refused(wrap, layer, message):
    with pytest.raises(ValueError, match=message):
        wrap(layer)
