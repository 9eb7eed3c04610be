"""Giving state to a causal graph that was exported for whole signals, so that it can be called block by block."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from enhkit import ConfigError
from enhkit.inference import OnnxSession
from enhkit_pretrained.graphs.deepfilternet import STATE_IN, STATE_OUT, STATES
from enhkit_pretrained.graphs.stateful import StatefulGraph, Tensors

_TIME_AXIS = 2  # Of what a convolution reads: (batch, channels, time, frequency).
_INITIAL_STATE = 5  # Its place among a GRU's inputs.
_TRIAL_FRAMES = 8
_TOLERANCE = 1e-3  # The relative error allowed between a run frame by frame and a whole one.


def with_state(model: onnx.ModelProto, name: str, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    """A copy in which each GRU's state, and the frames that each Pad stands for, are inputs and outputs.

    Time must be the one axis of free size in each of `inputs`. Raises `ConfigError` unless `outputs` are then the
    same frame by frame as they were for the whole.
    """
    whole = OnnxSession(model.SerializeToString())
    trial = _noise(whole)
    expected = StatefulGraph(whole, name, inputs, outputs, {}).try_run(trial)
    shapes = _inner_shapes(model, trial)

    changed = deepcopy(model)
    graph = changed.graph
    del graph.node[:]
    del graph.value_info[:]
    for index, node in enumerate(deepcopy(model.graph).node):
        state_in = f"{STATE_IN}{index}"
        state_out = f"{STATE_OUT}{index}"
        if node.op_type == "GRU":
            shape = _carry_gru(graph, node, state_in, state_out, shapes)
        elif node.op_type == "Pad" and _added_frames(node, shapes) > 0:
            shape = _carry_padding(graph, node, state_in, state_out, shapes)
        else:
            graph.node.append(node)
            continue
        graph.input.append(helper.make_tensor_value_info(state_in, TensorProto.FLOAT, shape))
        graph.output.append(helper.make_tensor_value_info(state_out, TensorProto.FLOAT, shape))

    session = OnnxSession(changed.SerializeToString())
    live = StatefulGraph(session, name, inputs, outputs, STATES)
    _check_same(live, whole, trial, dict(zip(outputs, expected, strict=True)))
    return changed


def _noise(session: OnnxSession) -> Tensors:
    """Random inputs of `_TRIAL_FRAMES` frames."""
    generator = np.random.default_rng(0)
    inputs = {}
    for tensor in session.get_inputs():
        shape = [size if isinstance(size, int) else _TRIAL_FRAMES for size in tensor.shape]
        inputs[tensor.name] = generator.random(shape, np.float32)
    return inputs


def _inner_shapes(model: onnx.ModelProto, trial: Tensors) -> dict[str, tuple[int, ...]]:
    """The shapes of what goes into and out of each Pad, and out of each GRU. Shape inference does not find them all."""
    names = {node.output[0] for node in model.graph.node if node.op_type in ("GRU", "Pad")}
    names |= {node.input[0] for node in model.graph.node if node.op_type == "Pad"}
    opened = deepcopy(model)
    hidden = sorted(names - {tensor.name for tensor in model.graph.output})
    opened.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in hidden)
    session = OnnxSession(opened.SerializeToString())
    values = session.run(None, trial)
    return {info.name: value.shape for info, value in zip(session.get_outputs(), values, strict=True)}


def _added_frames(pad: onnx.NodeProto, shapes: dict[str, tuple[int, ...]]) -> int:
    return shapes[pad.output[0]][_TIME_AXIS] - shapes[pad.input[0]][_TIME_AXIS]


def _carry_gru(
    graph: onnx.GraphProto, gru: onnx.NodeProto, state_in: str, state_out: str, shapes: dict[str, tuple[int, ...]]
) -> list[int]:
    """Add the GRU to `graph`, with its first and last state under these names. Returns the state's shape."""
    gru.input.extend([""] * (_INITIAL_STATE + 1 - len(gru.input)))
    gru.input[_INITIAL_STATE] = state_in
    last = gru.output[1] if len(gru.output) > 1 and gru.output[1] else f"last_of_{state_out}"
    gru.output[1:] = [last]
    graph.node.extend([gru, helper.make_node("Identity", [last], [state_out])])
    return list(shapes[gru.output[0]][1:])


def _carry_padding(
    graph: onnx.GraphProto, pad: onnx.NodeProto, state_in: str, state_out: str, shapes: dict[str, tuple[int, ...]]
) -> list[int]:
    """Add to `graph`, in place of the Pad, nodes that prepend the previous call's last frames. Returns their shape."""
    count = _added_frames(pad, shapes)
    last_frames = numpy_helper.from_array(np.arange(-count, 0, dtype=np.int64), f"frames_of_{state_out}")
    graph.initializer.append(last_frames)
    graph.node.append(helper.make_node("Concat", [state_in, pad.input[0]], [pad.output[0]], axis=_TIME_AXIS))
    graph.node.append(helper.make_node("Gather", [pad.output[0], last_frames.name], [state_out], axis=_TIME_AXIS))
    shape = list(shapes[pad.input[0]])
    shape[_TIME_AXIS] = count
    return shape


def _check_same(live: StatefulGraph, whole: OnnxSession, trial: Tensors, expected: Tensors) -> None:
    """Raise `ConfigError` unless `live`, given `trial` frame by frame, gives the `expected` outputs."""
    pieces = {}
    for tensor in whole.get_inputs():
        free_axes = [axis for axis, size in enumerate(tensor.shape) if not isinstance(size, int)]
        if len(free_axes) != 1:
            raise ConfigError(
                f"{live.name}: the input {tensor.name}, {tensor.shape}, must have one free axis, for time"
            )
        pieces[tensor.name] = np.split(trial[tensor.name], _TRIAL_FRAMES, free_axes[0])
    frames = [{name: own[frame] for name, own in pieces.items()} for frame in range(_TRIAL_FRAMES)]
    live.try_run(frames[0])
    state = live.new_state()
    results = [live.run(frame, state) for frame in frames]
    for (name, wanted), own in zip(expected.items(), zip(*results, strict=True), strict=True):
        time_axis = int(np.argmax(np.subtract(wanted.shape, own[0].shape)))
        joined = np.concatenate(own, time_axis)
        if joined.shape != wanted.shape or np.linalg.norm(joined - wanted) > _TOLERANCE * np.linalg.norm(wanted):
            raise ConfigError(f"{live.name} cannot stream: frame by frame, its output {name} is not what it is whole")
