"""An ONNX graph whose state goes from its outputs back to its inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from enhkit import ConfigError
from enhkit.inference import OnnxSession

Tensors = dict[str, np.ndarray]

_SHOWN_CHARACTERS = 400  # Of an error from onnxruntime.

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
}


class StatefulGraph:
    """A session, checked against the names of its tensors. It holds no state itself, so threads can share it.

    Args:
        session: The graph.
        name: What messages call it.
        inputs: The tensors that the caller gives.
        outputs: The tensors that the caller wants.
        states: For each further input, the output that feeds it. A `*` stands for the same text in both.
    """

    def __init__(
        self, session: OnnxSession, name: str, inputs: Sequence[str], outputs: Sequence[str], states: Mapping[str, str]
    ) -> None:
        self.name = name
        self._session = session
        self._outputs = list(outputs)
        declared = {tensor.name: tensor for tensor in session.get_inputs()}
        self._require("input", inputs, list(declared))
        self._states = self._pair_states(states, [tensor for tensor in declared if tensor not in inputs])
        self._wanted = [*outputs, *self._states.values()]
        self._require("output", self._wanted, [tensor.name for tensor in session.get_outputs()])
        self._zeros = {tensor: self._zeros_for(declared[tensor]) for tensor in declared}

    def zeros(self, tensor: str) -> np.ndarray:
        """Zeros of an input's shape and type. An axis of free size has size 1."""
        return self._zeros[tensor]

    def new_state(self) -> Tensors:
        """The state at the start of a signal: zeros."""
        return {tensor: self._zeros[tensor] for tensor in self._states}

    def run(self, inputs: Tensors, state: Tensors) -> list[np.ndarray]:
        """The wanted outputs. `state` is updated."""
        values = self._session.run(self._wanted, inputs | state)
        state.update(zip(self._states, values[len(self._outputs) :], strict=True))
        return values[: len(self._outputs)]

    def try_run(self, inputs: Tensors) -> list[np.ndarray]:
        """The outputs of a first call. Raises `ConfigError` if it fails, or if a state does not fit its input."""
        state = self.new_state()
        try:
            outputs = self.run(inputs, state)
        except Exception as error:  # onnxruntime's errors share no other base.
            cause = " ".join(str(error).split())[:_SHOWN_CHARACTERS]
            raise ConfigError(f"{self.name} does not run: {cause}") from error
        for tensor, value in state.items():
            expected = self._zeros[tensor]
            if (value.shape, value.dtype) != (expected.shape, expected.dtype):
                raise ConfigError(
                    f"{self.name}: the output {self._states[tensor]}, {value.dtype} {list(value.shape)}, "
                    f"cannot feed the state {tensor}, {expected.dtype} {list(expected.shape)}"
                )
        return outputs

    def _require(self, side: str, names: Sequence[str], present: Sequence[str]) -> None:
        for name in names:
            if name not in present:
                raise ConfigError(f"{self.name} has no {side} named {name}; its {side}s are {', '.join(present)}")

    def _pair_states(self, states: Mapping[str, str], inputs: Sequence[str]) -> dict[str, str]:
        """For each of `inputs`, the output that feeds it, with the `*` of `states` filled in."""
        pairs: dict[str, str] = {}
        for pattern, output in states.items():
            expression = re.escape(str(pattern)).replace(r"\*", "(.*)", 1)
            matches = [match for name in inputs if (match := re.fullmatch(expression, name))]
            if not matches and "*" not in str(pattern):
                self._require("state input", [pattern], inputs or ["none"])
            pairs |= {match[0]: output.replace("*", "".join(match.groups())) for match in matches}
        for name in inputs:
            if name not in pairs:
                raise ConfigError(f"nothing feeds the input {name} of {self.name}: name its output under `states`")
        return pairs

    def _zeros_for(self, tensor: Any) -> np.ndarray:
        if tensor.type not in _TYPES:
            raise ConfigError(f"{self.name}: the input {tensor.name} has the type {tensor.type}, which cannot be fed")
        return np.zeros([size if isinstance(size, int) else 1 for size in tensor.shape], _TYPES[tensor.type])
