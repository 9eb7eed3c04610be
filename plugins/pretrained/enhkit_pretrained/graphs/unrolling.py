"""Giving state to a causal graph that was exported for whole signals, so that it can be called block by block."""

from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from enhkit import ConfigError
from enhkit.inference import OnnxSession
from enhkit_pretrained.graphs.deepfilternet import STATE_IN, STATE_OUT
from enhkit_pretrained.graphs.stateful import StatefulGraph, Tensors

_TIME_AXIS = 2  # Of what a convolution reads: (batch, channels, time, frequency).
_INITIAL_STATE = 5  # Its place among a GRU's inputs.
_TRIAL_FRAMES = 8
_TOLERANCE = 1e-3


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
        before, after = f"{STATE_IN}{index}", f"{STATE_OUT}{index}"
        if node.op_type == "GRU":
            shape = _carry_gru(graph, node, before, after, shapes)
        elif node.op_type == "Pad" and _added_frames(node, shapes) > 0:
            shape = _carry_padding(graph, node, before, after, shapes)
        else:
            graph.node.append(node)
            continue
        graph.input.append(helper.make_tensor_value_info(before, TensorProto.FLOAT, shape))
        graph.output.append(helper.make_tensor_value_info(after, TensorProto.FLOAT, shape))

    session = OnnxSession(changed.SerializeToString())
    live = StatefulGraph(session, name, inputs, outputs, {f"{STATE_IN}*": f"{STATE_OUT}*"})
    _check_same(live, whole, trial, dict(zip(outputs, expected, strict=True)))
    return changed


def _noise(session: OnnxSession) -> Tensors:
    generator = np.random.default_rng(0)
    return {
        tensor.name: generator.random([size if isinstance(size, int) else _TRIAL_FRAMES for size in tensor.shape], "f4")
        for tensor in session.get_inputs()
    }


def _inner_shapes(model: onnx.ModelProto, trial: Tensors) -> dict[str, tuple[int, ...]]:
    """The shapes of what goes into and out of each Pad, and out of each GRU. Shape inference does not find them all."""
    names = {node.output[0] for node in model.graph.node if node.op_type in ("GRU", "Pad")}
    names |= {node.input[0] for node in model.graph.node if node.op_type == "Pad"}
    opened = deepcopy(model)
    hidden = sorted(names - {tensor.name for tensor in model.graph.output})
    opened.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in hidden)
    session = OnnxSession(opened.SerializeToString())
    return {info.name: value.shape for info, value in zip(session.get_outputs(), session.run(None, trial), strict=True)}


def _added_frames(pad: onnx.NodeProto, shapes: dict[str, tuple[int, ...]]) -> int:
    return shapes[pad.output[0]][_TIME_AXIS] - shapes[pad.input[0]][_TIME_AXIS]


def _carry_gru(
    graph: onnx.GraphProto, gru: onnx.NodeProto, before: str, after: str, shapes: dict[str, tuple[int, ...]]
) -> list[int]:
    gru.input.extend([""] * (_INITIAL_STATE + 1 - len(gru.input)))
    gru.input[_INITIAL_STATE] = before
    last = gru.output[1] if len(gru.output) > 1 and gru.output[1] else f"last_of_{after}"
    gru.output[1:] = [last]
    graph.node.extend([gru, helper.make_node("Identity", [last], [after])])
    return list(shapes[gru.output[0]][1:])


def _carry_padding(
    graph: onnx.GraphProto, pad: onnx.NodeProto, before: str, after: str, shapes: dict[str, tuple[int, ...]]
) -> list[int]:
    count = _added_frames(pad, shapes)
    last_frames = numpy_helper.from_array(np.arange(-count, 0, dtype=np.int64), f"frames_of_{after}")
    graph.initializer.append(last_frames)
    graph.node.append(helper.make_node("Concat", [before, pad.input[0]], [pad.output[0]], axis=_TIME_AXIS))
    graph.node.append(helper.make_node("Gather", [pad.output[0], last_frames.name], [after], axis=_TIME_AXIS))
    shape = list(shapes[pad.input[0]])
    shape[_TIME_AXIS] = count
    return shape


def _check_same(live: StatefulGraph, whole: OnnxSession, trial: Tensors, expected: Tensors) -> None:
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
