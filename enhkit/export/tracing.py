"""From a torch model to an ONNX graph that is not yet verified."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy

import onnx
import torch
from torch import Tensor, nn

from enhkit.export.recurrent import replace_rnns
from enhkit.export.substitutes import Substitutes
from enhkit.export.tidy import tidy
from enhkit.layers import State
from enhkit.models.enhancement import EnhancementModel

OPSET = 20
_LONGEST_SECONDS = 3600


def copy_model(model: EnhancementModel) -> EnhancementModel:
    """A deep copy. `deepcopy` alone refuses modules that keep a computed tensor, as `weight_norm` makes them do."""
    kept = (value for module in model.modules() for value in vars(module).values() if isinstance(value, Tensor))
    return deepcopy(model, {id(value): value.detach().clone() for value in kept if not value.is_leaf})


class _Step(nn.Module):
    def __init__(self, model: EnhancementModel) -> None:
        super().__init__()
        self.model = copy_model(model)
        replace_rnns(self.model)

    def forward(self, audio: Tensor, tensors: list[Tensor]) -> list[Tensor]:
        state = State(tensors) if self.model.causal else None
        with Substitutes():
            estimates = self.model.separate(audio, None, state)
        return [estimates, *(state.tensors if state else [])]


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
def trace(model: EnhancementModel, example: Tensor, free_length: bool) -> onnx.ModelProto:
    """The graph of `model.separate` for audio like `example`. A causal model's graph is one step of a stream."""
    state = State()
    if model.causal:
        model.separate(example, None, state)
    tensors = [tensor.new_zeros(tensor.shape) for tensor in state.tensors]
    names = [f"state_{index}" for index in range(len(tensors))]
    free = ({example.ndim - 1: torch.export.Dim.DYNAMIC}, [None] * len(tensors)) if free_length else None
    with _silence():
        program = torch.onnx.export(
            _Step(model).eval(),
            (example, tensors),
            input_names=["audio", *names],
            output_names=["estimates", *(f"next_{name}" for name in names)],
            dynamic_shapes=free,
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        graph = tidy(program.model)
    if not model.causal and program.exported_program:  # No test signal could be long enough to show this.
        for lengths in program.exported_program.range_constraints.values():
            if lengths.upper < _LONGEST_SECONDS * model.rate:
                raise ValueError(f"its code takes another path above {lengths.upper} samples, and a graph holds one")
    if free_length:
        for value in (graph.graph.input[0], graph.graph.output[0]):
            value.type.tensor_type.shape.dim[-1].dim_param = "samples"
    return graph
