"""What a stream remembers from one block to the next."""

from collections.abc import Sequence
from copy import copy

import torch
from torch import Tensor


class State:
    """The memory of a stream during one block. Modules hold none, so one model serves many streams.

    Every `forward` takes `state`: `None` for a whole signal, or a `State` for the next block of a stream.
    Layers find their tensors by the order of their calls to `read`, and answer each `read` with a `write`.
    The tensors are real and keep their shapes, and all zeros stand for a stream that has not begun.
    Those of the built-in layers have the batch on axis 0.

    >>> state = State()
    >>> for block in torch.arange(1.0, 7.0).view(3, 1, 2):
    ...     print(with_history(block, 1, state).tolist())
    ...     state = state.next()
    [[0.0, 1.0, 2.0]]
    [[2.0, 3.0, 4.0]]
    [[4.0, 5.0, 6.0]]

    Args:
        tensors: The `tensors` of the last block's state, or none for the first block.
    """

    def __init__(self, tensors: Sequence[Tensor] = ()) -> None:
        self.previous = list(tensors)
        self.tensors: list[Tensor] = []
        self._unanswered: list[int] = []  # Places in `tensors` that were read and are yet to be written.

    def read(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """What answered this `read` in the last block; in the first, zeros of `shape` with `like`'s type and device."""
        place = len(self.tensors)
        tensor = self.previous[place] if self.previous else like.new_zeros(tuple(shape))
        self.tensors.append(tensor)
        self._unanswered.append(place)
        return tensor

    def write(self, tensor: Tensor) -> None:
        """Keep `tensor` for the next block. It answers the earliest unanswered `read`, preferring one of its shape."""
        places = self._unanswered
        if not places:
            self.tensors.append(tensor)
            return
        if len(places) > 1:
            places = [place for place in places if self.tensors[place].shape == tensor.shape] or places
        self.tensors[places[0]] = tensor
        self._unanswered.remove(places[0])

    def scope(self) -> "State":
        """This state for one layer, whose writes then answer its own reads and never its caller's."""
        view = copy(self)
        view._unanswered = []
        return view

    def next(self) -> "State":
        """The state to pass with the following block."""
        return State(self.tensors)


class _FoldedState(State):
    def __init__(self, whole: State, batch: int) -> None:
        self.previous = whole.previous
        self.tensors = whole.tensors
        self._whole = whole.scope()
        self._batch = batch

    def read(self, shape: Sequence[int], like: Tensor) -> Tensor:
        rows, *rest = shape
        return self._whole.read((self._batch, rows // self._batch, *rest), like).flatten(0, 1)

    def write(self, tensor: Tensor) -> None:
        self._whole.write(tensor.unflatten(0, (self._batch, -1)))

    def scope(self) -> State:
        return _FoldedState(self._whole, self._batch)


def fold_state(state: State | None, batch: int) -> State | None:
    """The state for a layer that runs on `(batch * K, ...)`, item after item. It keeps `(batch, K, ...)`."""
    return None if state is None else _FoldedState(state, batch)


def with_history(x: Tensor, count: int, state: State | None, dim: int = 1) -> Tensor:
    """Put the `count` steps that came before `x` in front of it along `dim`: zeros at the start of a signal."""
    if count == 0:
        return x
    if x.is_complex():
        return torch.view_as_complex(with_history(torch.view_as_real(x), count, state, dim % x.ndim))
    shape = list(x.shape)
    shape[dim] = count
    if state is None:
        return torch.cat([x.new_zeros(shape), x], dim)
    state = state.scope()
    joined = torch.cat([state.read(shape, x), x], dim)
    state.write(joined[(slice(None),) * (dim % x.ndim) + (slice(-count, None),)])
    return joined


def delay(x: Tensor, count: int, state: State | None, dim: int = 1) -> Tensor:
    """`x`, `count` steps late along `dim`: zeros come first, and the last `count` steps wait for the next block."""
    if count == 0:
        return x
    return with_history(x, count, state, dim)[(slice(None),) * (dim % x.ndim) + (slice(-count),)]
