"""From a torch model to an ONNX graph that is not yet verified."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from typing import Any, TypeVar

import onnx
import torch
from torch import Tensor, nn

from enhkit.export.probe import graph_extras, run_step, run_torch
from enhkit.export.recurrent import replace_rnns
from enhkit.export.substitutes import Substitutes
from enhkit.export.tidy import tidy
from enhkit.interfaces import Batch, Model, Runnable
from enhkit.layers import State

OPSET = 20
_LONGEST_SECONDS = 3600  # A graph of a free length must take at least this much.

Module = TypeVar("Module", bound=nn.Module)
#: What a graph computes, from the model and the graph's inputs to its outputs.
Computation = Callable[[Any, list[Tensor]], list[Tensor]]
#: An axis of any size, and its name.
FreeAxis = tuple[int, str]
_SAMPLES: FreeAxis = (-1, "samples")


def copy_model(model: Module) -> Module:
    """A deep copy. `deepcopy` alone refuses modules that keep a computed tensor, as `weight_norm` makes them do."""
    copies = {}
    for module in model.modules():
        for value in vars(module).values():
            if isinstance(value, Tensor) and not value.is_leaf:
                copies[id(value)] = value.detach().clone()
    return deepcopy(model, copies)


class _Traced(nn.Module):
    """A computation on a copy of the model in which all that exports badly is replaced."""

    def __init__(self, model: Runnable | Model, computation: Computation, exact_sigmoid: bool = False) -> None:
        super().__init__()
        assert isinstance(model, nn.Module)
        self.model = copy_model(model)
        self.computation = computation
        self.exact_sigmoid = exact_sigmoid
        replace_rnns(self.model)

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        with Substitutes(self.exact_sigmoid):
            return self.computation(self.model, tensors)


@contextmanager
def _silence() -> Iterator[None]:
    """Torch's exporter warns, logs and prints as it goes, and dumps whole graphs when it fails."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


@torch.no_grad()
def trace_separate(
    model: Runnable, signals: dict[str, Tensor], free_length: bool, free_batch: bool = False
) -> onnx.ModelProto:
    """The graph of `model.separate` for `signals` like these. A causal model's graph is one step of a stream.

    Either the signals' length may be free, or the number of streams.
    """
    traits = model.traits
    extras = graph_extras(model)
    first_state = State()
    if traits.causal:
        run_step(model, signals, first_state)
    memory = {f"state_{index}": tensor.new_zeros(tensor.shape) for index, tensor in enumerate(first_state.tensors)}
    timed = ["audio", *traits.named("aligned")]

    def step(copy: Runnable, tensors: list[Tensor]) -> list[Tensor]:
        given = dict(zip(signals, tensors, strict=False))
        for name in timed[1:]:
            torch._check(given[name].shape[-1] == given["audio"].shape[-1])
        for tensor in tensors[1:] if free_batch else ():
            torch._check(tensor.shape[0] == given["audio"].shape[0])
        if not traits.causal:
            return [run_torch(copy, given)]
        return run_step(copy, given, State(tensors[len(signals) :]), extras)

    inputs = signals | memory
    outputs = ["estimates", *(f"next_{name}" for name in memory)]
    if traits.speech_probability:
        outputs.append("speech_probability")
    outputs += extras
    free: dict[str, FreeAxis] = {}
    if free_batch:
        free = dict.fromkeys([*inputs, *outputs], (0, "streams"))
    elif free_length:
        free = dict.fromkeys([*timed, "estimates"], _SAMPLES) | {"speech_probability": (-1, "hops")}
        free |= dict.fromkeys(extras, (2, "hops"))
    longest = 0 if traits.causal else _LONGEST_SECONDS * traits.rate
    traced = _Traced(model, step, exact_sigmoid=not traits.causal)  # In a single hop, each operator counts.
    return _trace(traced, inputs, outputs, free, longest)


@torch.no_grad()
def trace_embed(model: Runnable, name: str, example: Tensor) -> onnx.ModelProto:
    """The graph of `model.embed` for one input: `audio`, `(1, samples)` of any length, to `embedding`."""
    traced = _Traced(model, lambda copy, tensors: [copy.embed(name, tensors[0])])
    return _trace(traced, {"audio": example}, ["embedding"], {"audio": _SAMPLES}, _LONGEST_SECONDS * model.traits.rate)


@torch.no_grad()
def trace_predict(model: Model, field: str, example: Tensor, outputs: list[str]) -> onnx.ModelProto:
    """The graph of `model.predict`, from its waveform `field`, `(1, samples)` of any length, to its `outputs`."""

    def predict(copy: Model, tensors: list[Tensor]) -> list[Tensor]:
        prediction = copy.predict(Batch({field: tensors[0]}))
        return [prediction[name] for name in outputs]

    free = {"audio": _SAMPLES} | dict.fromkeys(outputs, (1, "frames"))
    return _trace(_Traced(model, predict), {"audio": example}, outputs, free, _LONGEST_SECONDS * model.rate)


def _trace(
    traced: _Traced, inputs: dict[str, Tensor], outputs: list[str], free: dict[str, FreeAxis], longest: int
) -> onnx.ModelProto:
    """The inputs and outputs named in `free` have an axis of any size, which must reach `longest`."""
    shapes = [
        {free[name][0] % value.ndim: torch.export.Dim.DYNAMIC} if name in free else None
        for name, value in inputs.items()
    ]
    with _silence():
        program = torch.onnx.export(
            traced.eval(),
            (list(inputs.values()),),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(shapes,) if free else None,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = tidy(program.model)
    if program.exported_program:  # No test signal could be long enough to show this.
        for lengths in program.exported_program.range_constraints.values():
            if lengths.upper < longest:
                raise ValueError(f"its code takes another path above {lengths.upper} samples, and a graph holds one")
    for value in (*graph.graph.input, *graph.graph.output):
        if value.name in free:
            axis, axis_name = free[value.name]
            value.type.tensor_type.shape.dim[axis].dim_param = axis_name
    return graph
