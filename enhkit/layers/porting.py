"""Streaming a causal network that was written for whole signals, with its code and its checkpoint's keys unchanged.

Such a network does not pass a `state` down to its layers. The layers here find it in the context that `carry` opens.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from torch import Tensor, nn

from enhkit.layers.state import State, fold_state, slice_axis, with_history

Layer = TypeVar("Layer", bound=nn.Module)

_carried: ContextVar[State | None] = ContextVar("carried", default=None)


@contextmanager
def carry(state: State | None, batch: int) -> Iterator[None]:
    """A context in which the layers from `streaming_rnn` and `streaming_conv` use `state`. It holds for one thread.

    Args:
        state: As `forward` was given it. With `None`, the layers behave as torch's own.
        batch: The number of items. A layer may have another axis folded into its batch, item after item.

    Examples:
        >>> import torch
        >>> gru = streaming_rnn(torch.nn.GRU(3, 4, batch_first=True))
        >>> x = torch.randn(1, 6, 3)
        >>> state = State()
        >>> for block in x.split(2, dim=1):
        ...     with carry(state, batch=1):
        ...         output, _ = gru(block)
        ...     state = state.next()
        >>> whole, _ = gru(x)
        >>> torch.allclose(output, whole[:, -2:], atol=1e-5)
        True
    """
    token = _carried.set(fold_state(state, batch))
    try:
        yield
    finally:
        _carried.reset(token)


class _Recurrent(nn.RNNBase):
    """The stream's state holds the hidden state less the caller's initial one, so that zeros start a stream."""

    def forward(self, x: Tensor, hx: Any = None) -> Any:
        state = _carried.get()
        if state is None:
            return super().forward(x, hx)
        state = state.scope()
        is_lstm = self.mode == "LSTM"
        sizes = [self.proj_size or self.hidden_size, self.hidden_size] if is_lstm else [self.hidden_size]
        rows = x.shape[0 if self.batch_first else 1]
        memories = [state.read((rows, self.num_layers, size), x).transpose(0, 1).contiguous() for size in sizes]
        initial = hx if is_lstm or hx is None else [hx]
        if initial is not None:
            memories = [memory + start for memory, start in zip(memories, initial, strict=True)]
        output, last = super().forward(x, tuple(memories) if is_lstm else memories[0])
        for index, memory in enumerate(last if is_lstm else [last]):
            if initial is not None:
                memory = memory - initial[index]
            state.write(memory.transpose(0, 1))
        return output, last


class _Convolution(nn.Module):
    """`reach` counts the past steps that the kernel sees. In a stream they replace the zeros that stood for them."""

    time_axis: int
    reach: int
    caller_pads: bool

    def forward(self, x: Tensor) -> Tensor:
        state = _carried.get()
        if state is None:
            return super().forward(x)
        if self.caller_pads:
            x = self._drop_reach(x)  # The caller's zeros.
        output = super().forward(with_history(x, self.reach, state, self.time_axis))
        return output if self.caller_pads else self._drop_reach(output)

    def _drop_reach(self, x: Tensor) -> Tensor:
        return slice_axis(x, self.time_axis, self.reach, None)


class StreamingGRU(_Recurrent, nn.GRU):  # type: ignore[misc]
    pass


class StreamingLSTM(_Recurrent, nn.LSTM):  # type: ignore[misc]
    pass


class StreamingConv1d(_Convolution, nn.Conv1d):  # type: ignore[misc]
    pass


class StreamingConv2d(_Convolution, nn.Conv2d):  # type: ignore[misc]
    pass


class StreamingConvTranspose1d(_Convolution, nn.ConvTranspose1d):  # type: ignore[misc]
    pass


class StreamingConvTranspose2d(_Convolution, nn.ConvTranspose2d):  # type: ignore[misc]
    pass


_RECURRENT: dict[type, type] = {nn.GRU: StreamingGRU, nn.LSTM: StreamingLSTM}
_CONVOLUTIONS: dict[type, type] = {
    nn.Conv1d: StreamingConv1d,
    nn.Conv2d: StreamingConv2d,
    nn.ConvTranspose1d: StreamingConvTranspose1d,
    nn.ConvTranspose2d: StreamingConvTranspose2d,
}


def streaming_rnn(rnn: Layer) -> Layer:
    """Make a torch RNN that runs along time remember its state from block to block, under `carry`.

    Args:
        rnn: An `nn.GRU` or `nn.LSTM`. It is changed in place.

    Returns:
        The same layer, with the same weights under the same names.

    Raises:
        ValueError: It is bidirectional, or of another class.

    Examples:
        >>> from torch import nn
        >>> gru = streaming_rnn(nn.GRU(3, 4))
        >>> isinstance(gru, nn.GRU), next(iter(gru.state_dict()))
        (True, 'weight_ih_l0')
    """
    streaming = _streaming_class(rnn, _RECURRENT)
    if rnn.bidirectional:
        raise ValueError("a bidirectional RNN cannot stream. If it runs along frequency, leave it as it is")
    rnn.__class__ = streaming
    return rnn


def streaming_conv(conv: Layer, time_axis: int = 2) -> Layer:
    """Make a causal torch convolution remember its input from block to block, under `carry`.

    Its padding tells how the network makes it causal. If the layer shortens its input by the kernel's reach, the
    network must put that many zeros in front. If it lengthens its input, the network must cut the end off.

    Args:
        conv: An `nn.Conv1d`, `nn.Conv2d`, `nn.ConvTranspose1d` or `nn.ConvTranspose2d`. It is changed in place.
        time_axis: The time axis of its input: 2 for `(B, C, T)` and `(B, C, T, F)`, and 3 for `(B, C, F, T)`.

    Returns:
        The same layer, with the same weights under the same names.

    Raises:
        ValueError: It has a stride along time, its padding is not causal or not zeros, or it is of another class.
    """
    streaming = _streaming_class(conv, _CONVOLUTIONS)
    layer: Any = conv
    axis = time_axis - 2  # The kernel has no axes for the batch and the channels.
    if not 0 <= axis < len(layer.kernel_size):
        raise ValueError(f"the input of {conv} has no time_axis {time_axis}")
    reach = (layer.kernel_size[axis] - 1) * layer.dilation[axis]
    named_paddings = {"valid": 0, "same": reach / 2}
    padding = named_paddings[layer.padding] if isinstance(layer.padding, str) else layer.padding[axis]
    axis_hint = f". If time is not axis {time_axis} of its input, set time_axis" if len(layer.kernel_size) > 1 else ""
    if layer.stride[axis] != 1 or layer.output_padding[axis]:
        raise ValueError(f"{conv} cannot stream: it changes the frame rate{axis_hint}")
    if padding not in (0, reach):
        raise ValueError(f"{conv} is not causal: its padding along time must be 0 or {reach}{axis_hint}")
    if padding and layer.padding_mode != "zeros":
        raise ValueError(f"{conv} cannot stream: it must pad with zeros")
    layer.__class__ = streaming
    layer.time_axis = time_axis
    layer.reach = reach
    layer.caller_pads = padding == (reach if layer.transposed else 0)
    return conv


def _streaming_class(layer: nn.Module, classes: dict[type, type]) -> type:
    if type(layer) in classes.values():
        return type(layer)
    if type(layer) not in classes:
        names = ", ".join(f"nn.{kind.__name__}" for kind in classes)
        inner = [name for name, module in layer.named_modules() if type(module) in classes]
        advice = f"Mark the layers inside it: {', '.join(inner)}" if inner else "Other classes cannot be marked"
        raise ValueError(f"expected one of {names}, not a {type(layer).__name__}. {advice}")
    return classes[type(layer)]
