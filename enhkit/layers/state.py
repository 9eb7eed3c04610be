"""What a stream remembers from one block to the next."""

from collections.abc import Sequence

import torch
from torch import Tensor


class State:
    """The memory of one stream during one block. Modules hold none, so one model serves many streams.

    Every `forward` takes `state`: `None` for a whole signal, or a `State` for the next block of a stream.
    Layers find their tensors by the order of their calls, each a `read` followed by its `write`.
    The tensors are real, keep their shapes, and are zero at the start.

    >>> state = State()
    >>> for block in blocks:  # doctest: +SKIP
    ...     output = layer(block, None, state)
    ...     state = state.next()
    """

    def __init__(self, tensors: Sequence[Tensor] = ()) -> None:
        self.previous = list(tensors)
        self.tensors: list[Tensor] = []

    def read(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """What the calling layer wrote during the last block, or zeros in the first."""
        return self.previous[len(self.tensors)] if self.previous else like.new_zeros(tuple(shape))

    def write(self, tensor: Tensor) -> None:
        """Keep `tensor` for the calling layer's `read` in the next block."""
        self.tensors.append(tensor)

    def next(self) -> "State":
        """The state to pass with the following block."""
        return State(self.tensors)


def with_history(x: Tensor, count: int, state: State | None, dim: int = 1) -> Tensor:
    """Put the `count` steps that came before `x` in front of it along `dim`: zeros at the start of a signal."""
    if count == 0:
        return x
    if x.is_complex():
        return torch.view_as_complex(with_history(torch.view_as_real(x), count, state, dim % x.ndim))
    shape = list(x.shape)
    shape[dim] = count
    joined = torch.cat([x.new_zeros(shape) if state is None else state.read(shape, x), x], dim)
    if state is not None:
        state.write(joined[(slice(None),) * (dim % x.ndim) + (slice(-count, None),)])
    return joined
