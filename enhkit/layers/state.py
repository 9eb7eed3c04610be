"""What a stream remembers from one block to the next."""

from collections.abc import Sequence
from copy import copy

import torch
from torch import Tensor


class State:
    """The memory of a stream during one block. Modules hold none, so one model serves many streams.

    Every `forward` takes `state`: `None` for a whole signal, or a `State` for the next block of a stream. Start with
    `State()`, and call `next` after each block. A network that is made of enhkit's layers only has to pass it on.

    A layer with a memory of its own calls `read` to get a tensor from the previous block, and then `write` to replace
    it. Tensors are identified by the order of the calls to `read`, so every block must make the same calls. They must
    be real and keep their shapes, and all zeros must stand for a stream that has not begun. Put the batch on axis 0,
    as the built-in layers do, so that streams can share a call.

    Args:
        tensors: The `tensors` of the previous block's state; none for the first block.

    Attributes:
        previous: The tensors that this block started from.
        tensors: The tensors for the next block, complete once `forward` has returned.

    Examples:
        >>> import torch
        >>> def running_total(x, state):
        ...     totals = state.read((len(x), 1), like=x) + x.cumsum(1)
        ...     state.write(totals[:, -1:])
        ...     return totals
        >>> state = State()
        >>> for block in torch.ones(3, 1, 2):
        ...     print(running_total(block, state).tolist())
        ...     state = state.next()
        [[1.0, 2.0]]
        [[3.0, 4.0]]
        [[5.0, 6.0]]
    """

    def __init__(self, tensors: Sequence[Tensor] = ()) -> None:
        self.previous = list(tensors)
        self.tensors: list[Tensor] = []
        self._unanswered: list[int] = []  # Places in `tensors` that were read and are yet to be written.

    def read(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """Get the next tensor that the previous block left. Follow it with a `write`.

        Args:
            shape: The tensor's shape.
            like: A tensor with its type and device.

        Returns:
            What was written for this `read` in the previous block, or zeros in the first.
        """
        place = len(self.tensors)
        tensor = self.previous[place] if self.previous else like.new_zeros(tuple(shape))
        self.tensors.append(tensor)
        self._unanswered.append(place)
        return tensor

    def write(self, tensor: Tensor) -> None:
        """Keep a tensor for the next block.

        It belongs to the earliest `read` that has no `write` yet, preferring one of the same shape.

        Args:
            tensor: What that `read` will return in the next block.
        """
        places = self._unanswered
        if not places:
            self.tensors.append(tensor)
            return
        if len(places) > 1:
            places = [place for place in places if self.tensors[place].shape == tensor.shape] or places
        self.tensors[places[0]] = tensor
        self._unanswered.remove(places[0])

    def scope(self) -> "State":
        """A view of this state for one layer, whose writes are paired with its own reads and never its caller's."""
        view = copy(self)
        view._unanswered = []
        return view

    def next(self) -> "State":
        """The state to pass with the following block."""
        return State(self.tensors)


class _FoldedState(State):
    """A view that stores a layer's `(batch * K, ...)` tensors as `(batch, K, ...)`."""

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
    """Adapt a state for a layer that has another axis, such as bands, folded into its batch.

    Args:
        state: `None` for whole signals, or the stream's state.
        batch: The true number of items. The layer runs on `(batch * K, ...)`, item after item.

    Returns:
        The state to give that layer. It stores the tensors as `(batch, K, ...)`, so that streams can share a call.
    """
    return None if state is None else _FoldedState(state, batch)


def slice_axis(x: Tensor, dim: int, start: int | None, stop: int | None) -> Tensor:
    """`x[start:stop]` along the axis `dim`."""
    earlier_axes = (slice(None),) * (dim % x.ndim)
    return x[(*earlier_axes, slice(start, stop))]


def with_history(x: Tensor, count: int, state: State | None, dim: int = 1) -> Tensor:
    """Put the steps that came before a block in front of it, as a causal convolution needs.

    Args:
        x: A real or complex signal or block, `(B, ...)`.
        count: How many earlier steps. Those before the start of a signal are zeros.
        state: `None` for whole signals, or the stream's state.
        dim: The time axis of `x`.

    Returns:
        A tensor that is `count` steps longer along `dim`.

    Examples:
        >>> import torch
        >>> state = State()
        >>> with_history(torch.tensor([[1.0, 2.0]]), 1, state).tolist()
        [[0.0, 1.0, 2.0]]
        >>> with_history(torch.tensor([[3.0, 4.0]]), 1, state.next()).tolist()
        [[2.0, 3.0, 4.0]]
    """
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
    state.write(slice_axis(joined, dim, -count, None))
    return joined


def delay(x: Tensor, count: int, state: State | None, dim: int = 1) -> Tensor:
    """Delay a signal. Zeros come first; the last steps come out in a stream's next block, or are dropped.

    Args:
        x: A real or complex signal or block, `(B, ...)`.
        count: The delay, in steps.
        state: `None` for whole signals, or the stream's state.
        dim: The time axis of `x`.

    Returns:
        A tensor of the same shape.

    Examples:
        >>> import torch
        >>> delay(torch.tensor([[1.0, 2.0, 3.0]]), 1, None).tolist()
        [[0.0, 1.0, 2.0]]
    """
    if count == 0:
        return x
    return slice_axis(with_history(x, count, state, dim), dim, None, -count)
