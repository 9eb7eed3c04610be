"""Running several streams in one call, which needs state with the batch on axis 0."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from enhkit.layers.state import State

#: The tensors that a network takes for one block, by name, each `(B, ...)`.
Block = Mapping[str, Tensor]

#: The relative error up to which a shared call equals separate ones: 60 dB.
_TOLERANCE = 1e-3


def join_states(states: Sequence[State]) -> State:
    """Join the states of several streams, so that their next blocks can run as one batch.

    Args:
        states: The state that each stream would take alone. One that has not begun, `State()`, joins as zeros.

    Returns:
        One state, with the streams along axis 0 of its tensors.

    Examples:
        >>> import torch
        >>> from enhkit.layers import delay
        >>> running = State([torch.tensor([[7.0]])])
        >>> shared = join_states([running, State()])
        >>> delay(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), 1, shared).tolist()
        [[7.0, 1.0], [0.0, 3.0]]
        >>> [state.previous for state in split_state(shared, 2)]
        [[tensor([[2.]])], [tensor([[4.]])]]
    """
    begun = [state.previous for state in states if state.previous]
    if not begun:
        return State()
    zeros = [torch.zeros_like(tensor[:1]) for tensor in begun[0]]
    by_stream = [state.previous or zeros for state in states]
    return State([torch.cat(tensors) for tensors in zip(*by_stream, strict=True)])


def split_state(state: State, count: int) -> list[State]:
    """Split the state of a shared call into those of its streams.

    Args:
        state: The state that the call has just used.
        count: The number of streams.

    Returns:
        The state for each stream's next block.
    """
    return [State([tensor[item : item + 1] for tensor in state.tensors]) for item in range(count)]


@torch.no_grad()
def is_batch_first(run: Callable[[Block, State], Tensor], blocks: Sequence[Block]) -> bool:
    """Whether streams that began at different times can share a call, found by trying it.

    Item i begins at block i. Its outputs and its state in shared calls must equal those that it gets alone.

    Args:
        run: Takes a block and a state, and gives an output with the batch on axis 0.
        blocks: Successive blocks of several streams; more blocks than streams.

    Returns:
        Whether they do, to 60 dB.
    """
    count = len(next(iter(blocks[0].values())))
    alone = [State() for _ in range(count)]
    for step, block in enumerate(blocks):
        begun = min(step + 1, count)
        shared = join_states(alone[:begun])
        outputs = [run(_items(block, item, item + 1), alone[item]) for item in range(begun)]
        alone[:begun] = [state.next() for state in alone[:begun]]
        if any(tensor.shape[:1] != (1,) for tensor in alone[0].previous):
            return False
        try:
            output = run(_items(block, 0, begun), shared)
        except (RuntimeError, ValueError, IndexError):  # Each stream ran alone, so the joined shapes are the cause.
            return False
        actual = [output, *shared.tensors]
        expected = [torch.cat(outputs), *join_states(alone[:begun]).previous]
        if len(actual) != len(expected) or not all(map(_agree, actual, expected)):
            return False
    return True


def _items(block: Block, start: int, stop: int) -> Block:
    return {name: tensor[start:stop] for name, tensor in block.items()}


def _agree(actual: Tensor, expected: Tensor) -> bool:
    if actual.shape != expected.shape:
        return False
    reference = expected.cpu().double()  # Apple's mps has no double precision.
    return bool((actual.cpu().double() - reference).norm() <= _TOLERANCE * reference.norm())
