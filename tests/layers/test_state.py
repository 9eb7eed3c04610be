"""How reads find their writes, and streams that share a call."""

import pytest
import torch

from enhkit.layers import (
    RNN,
    ProjectedRnn,
    RelativeAttention,
    RunningNorm,
    State,
    TimeConv,
    across,
    delay,
    is_batch_first,
    join_states,
    split_state,
)


def second_block(step):
    state = State()
    step(state)
    return step(state.next())


@pytest.mark.parametrize("shapes", [[(1, 2), (1, 2)], [(1, 2), (1, 3)], [(2,), (3,), (2,)]])
def test_reads_before_their_writes_each_get_their_own_tensor(shapes):
    def step(state):
        tensors = [state.read(shape, torch.ones(1)) for shape in shapes]
        for index, tensor in enumerate(tensors, 1):
            state.write(tensor + index)
        return tensors

    for index, (tensor, shape) in enumerate(zip(second_block(step), shapes, strict=True), 1):
        assert torch.equal(tensor, torch.full(shape, float(index)))


def test_writes_of_different_shapes_may_come_in_any_order():
    def step(state):
        first, second = state.read((1, 2), torch.ones(1)), state.read((1, 3), torch.ones(1))
        state.write(second + 2)
        state.write(first + 1)
        return first.tolist(), second.tolist()

    assert second_block(step) == ([[1, 1]], [[2, 2, 2]])


@torch.no_grad()
def test_a_layer_between_a_read_and_its_write_keeps_its_own_memory():
    rnn, x = RNN(4, 4, cell="gru"), torch.randn(1, 6, 4)
    total, state, outputs = torch.zeros(1, 4), State(), []
    for frame in x.split(1, 1):
        kept = state.read((1, 4), frame)  # The shape of the GRU's own state.
        assert torch.equal(kept, total)
        outputs.append(rnn(frame, None, state))
        state.write(kept + frame[:, 0])
        total, state = total + frame[:, 0], state.next()
    torch.testing.assert_close(torch.cat(outputs, 1), rnn(x))


def test_delay():
    assert delay(torch.arange(1.0, 5.0)[None], 2, None).tolist() == [[0, 0, 1, 2]]
    assert second_block(lambda state: delay(torch.tensor([[1.0, 2.0, 3.0]]), 1, state)).tolist() == [[3, 1, 2]]


class OverGrid(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths=None, state=None):
        return across(self.layer, x.unflatten(2, (3, 4)), lengths, state).flatten(2)


LAYERS = {
    "lstm": lambda: RNN(12, 5, layers=2),
    "gru": lambda: RNN(12, 5, layers=3, cell="gru"),
    "conv": lambda: TimeConv(12, 4, 3, dilation=2),
    "attention": lambda: RelativeAttention(12, 2, window=7),
    "norm": lambda: RunningNorm(12),
    "rnn_across": lambda: OverGrid(ProjectedRnn(4, 5, causal=True)),
    "attention_across": lambda: OverGrid(RelativeAttention(4, 2, window=7)),
}


@pytest.mark.parametrize("name", LAYERS)
@torch.no_grad()
def test_streams_that_began_at_different_times_share_a_call(name):
    layer, x = LAYERS[name]().eval(), torch.randn(3, 12, 12)
    states, outputs = [State(), State(), State()], [[], [], []]
    for step, block in enumerate(x.split(2, 1)):
        count = min(step + 1, 3)
        shared = join_states(states[:count])
        for item, output in enumerate(layer(block[:count], None, shared)):
            outputs[item].append(output)
        assert all(len(tensor) == count for tensor in shared.tensors)
        states[:count] = split_state(shared, count)
    for item in range(3):
        torch.testing.assert_close(torch.cat(outputs[item]), layer(x[item : item + 1, 2 * item :])[0])
    assert is_batch_first(lambda block, state: layer(block["x"], None, state), [{"x": b} for b in x.split(2, 1)])


def shared_clock(block, state):
    time = state.read((1,), block["x"])
    state.write(time + 1)
    return block["x"] + time[0]


def batch_second(block, state):
    total = state.read((1, *block["x"].shape), block["x"]) + block["x"]
    state.write(total)
    return total[0]


def starts_at_one(block, state):
    total = (state.read(block["x"].shape, block["x"]) if state.previous else 1) + block["x"]
    state.write(total)
    return total


@pytest.mark.parametrize("run", [shared_clock, batch_second, starts_at_one])
def test_state_that_cannot_be_shared_is_found(run):
    assert not is_batch_first(run, [{"x": block} for block in torch.randn(4, 2, 3)])
