"""The checks that run a causal model as a stream."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import torch
from torch import Tensor

from enhkit.export import export_onnx
from enhkit.interfaces import Model, Runnable
from enhkit.layers import State, is_batch_first
from enhkit.layers.batching import Block
from enhkit.testing.findings import Fault, Skip, require_equal
from enhkit.testing.future import find_weak_leak
from enhkit.testing.sensitivity import with_sensitive_copy
from enhkit.testing.signals import Signals, make_signals, num_channels
from enhkit.testing.whole import separator_of

#: The hops of a stream's first blocks. The blocks after them are as long as the model allows.
_UNEVEN_HOPS = (1, 1, 2, 1, 7, 3, 1, 16, 1)
#: Streams that are cut in two ways must agree to this many dB in double precision.
_MIN_DOUBLE_SNR = 160.0
#: How many streams share a call, and for how many blocks of how many hops.
_NUM_STREAMS = 3
_NUM_BLOCKS = 6
_BLOCK_HOPS = 2


def _stream(model: Runnable, signals: Signals, first_hops: Sequence[int], state: State) -> Tensor:
    """The joined output of a stream that starts from `state`."""
    traits = model.traits
    sizes = iter(first_hops)
    blocks = []
    start = 0
    while start < signals.size:
        hops = min(next(sizes, traits.max_hops), traits.max_hops)
        stop = start + hops * traits.hop
        blocks.append(signals.span(start, stop).separate(model, None, state))
        if any(tensor.is_complex() for tensor in state.tensors):
            raise Fault("a state tensor is complex; store torch.view_as_real of it")
        if state.previous and [t.shape for t in state.tensors] != [t.shape for t in state.previous]:
            raise Fault("the state's tensors changed in number or shape from one block to the next")
        state = state.next()
        start = stop
    return torch.cat(blocks, -1)


def _compare_with_whole(model: Runnable, signals: Signals) -> Tensor:
    """Require that a stream in uneven blocks equals the whole signal's result, and return the stream's output."""
    delay = model.traits.delay
    streamed = _stream(model, signals, _UNEVEN_HOPS, State())
    whole = signals.separate(model)[..., : signals.size - delay]
    require_equal(streamed[..., delay:], whole, "joined blocks differ from the whole signal's result")
    return streamed


def chunked(model: Runnable) -> None:
    """A stream gives the whole signal's result, wherever it is cut, and starts from a state of zeros."""
    signals = make_signals(model)
    streamed = _compare_with_whole(model, signals)
    first = State()
    signals.span(0, model.traits.hop).separate(model, None, first)
    zeros = State([torch.zeros_like(tensor) for tensor in first.tensors])
    require_equal(_stream(model, signals, (), zeros), streamed, "a state of zeros is not the start of a stream")
    for redraw in (False, True):
        with_sensitive_copy(_check_sensitive_copy, model, redraw)


def _check_sensitive_copy(model: Runnable, is_double: bool) -> None:
    signals = make_signals(model)
    if is_double:  # Whole signals take other paths, whose constants were rounded; two streams share all of theirs.
        streamed = _compare_with_whole(model, signals)
        long_blocks = _stream(model, signals, (), State())
        require_equal(streamed, long_blocks, "joined blocks differ with where they are cut", _MIN_DOUBLE_SNR)
    if find_weak_leak(model):
        raise Fault("joined blocks differ from the whole signal's result, which uses input that has not yet arrived")


@torch.no_grad()
def has_batch_first_state(model: Runnable) -> bool:
    """Try whether a model's streams can share a call, with their states joined by `enhkit.layers.join_states`.

    Args:
        model: A model in evaluation mode.

    Returns:
        Whether streams that began at different times gave the same results together as alone. False if the model
        is not causal.
    """
    traits = model.traits
    if not traits.causal:
        return False
    size = min(_BLOCK_HOPS, traits.max_hops) * traits.hop
    signals = make_signals(model, _NUM_STREAMS, _NUM_BLOCKS * size)

    def run(block: Block, state: State) -> Tensor:
        inputs = dict(block)
        return model.separate(inputs.pop("mixture"), None, state, **inputs)

    blocks = [signals.span(start, start + size).keywords for start in range(0, signals.size, size)]
    return is_batch_first(run, blocks)


def batch_first(model: Runnable) -> None:
    """Streams can share a call. It is a fault that they cannot only if the model declares `batch_first`."""
    if has_batch_first_state(model):
        return
    separator = separator_of(model)
    if getattr(model if separator is None else separator, "batch_first", False):
        raise Fault("it declares batch_first, and streams whose states are joined on axis 0 differ from each alone")
    raise Skip("its state is not batch-first: it streams, with one call for each stream")


def onnx(model: Runnable) -> None:
    """The model exports. The exporter itself compares the graph with torch."""
    with TemporaryDirectory() as folder:
        export_onnx(cast(Model, model), Path(folder) / "model.onnx", num_channels(model.traits))
