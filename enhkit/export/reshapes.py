"""Rewrites that leave fewer reshapes in a graph. They rely on the shapes that tracing recorded."""

import math

import numpy as np
import onnx_ir as ir

_RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}
_ELEMENTWISE = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "Gelu"}
_ALONG_AXIS = {"Concat", "LayerNormalization", "Softmax"}


def merge_reshapes(graph: ir.Graph) -> None:
    """Turn each chain of nodes that move no data into one reshape to a constant shape, or into nothing."""
    for node in list(graph):
        if not _only_reshapes(node):
            continue
        source, result = node.inputs[0], node.outputs[0]
        while source.shape != result.shape and (before := source.producer()) and before.op_type in _RESHAPES:
            source = before.inputs[0]
        if source.shape == result.shape and not result.is_graph_output():
            result.replace_all_uses_with(source)
            continue
        constant = _shape_constant(result.shape)
        graph.insert_before(node, constant)
        node.op_type = "Reshape"
        node.attributes.clear()
        node.resize_inputs(2)
        node.replace_input_with(0, source)
        node.replace_input_with(1, constant.outputs[0])


def flatten_rows(graph: ir.Graph) -> None:
    """Run linear layers, and the row-by-row operators after them, on matrices.

    onnxruntime then fuses a product, its bias and its activation, without reshaping before and after each one.
    """
    flat: dict[ir.Value, ir.Value] = {}
    for node in list(graph):
        result = node.outputs[0]
        rows = _row_inputs(node)
        if not rows or result.is_graph_output() or not (node.op_type == "MatMul" or any(v in flat for v in rows)):
            continue
        for value in rows:
            if value not in flat:
                graph.insert_before(node, nodes := _reshape(value, _matrix_shape(value.shape)))
                flat[value] = nodes[-1].outputs[0]
        for index, value in enumerate(node.inputs):
            node.replace_input_with(index, flat[value] if value in rows else value)
        if node.op_type in _ALONG_AXIS:
            node.attributes["axis"] = ir.AttrInt64("axis", -1)
        users = list(result.uses())
        graph.insert_after(node, nodes := _reshape(result, result.shape))
        result.shape = _matrix_shape(result.shape)
        flat[nodes[-1].outputs[0]] = result
        for user, index in users:
            user.replace_input_with(index, nodes[-1].outputs[0])


def _is_simple(shape: ir.Shape | None) -> bool:
    """Whether a constant with one -1 can state the shape."""
    if shape is None or shape.has_unknown_dim() or 0 in list(shape):
        return False
    return sum(not isinstance(size, int) for size in shape) <= 1


def _only_reshapes(node: ir.Node) -> bool:
    if not node.inputs or not _is_simple(node.outputs[0].shape):
        return False
    if node.op_type in _RESHAPES:
        return True
    before, after = node.inputs[0].shape, node.outputs[0].shape
    if not _is_simple(before) or [size for size in before if size != 1] != [size for size in after if size != 1]:
        return False
    if node.op_type == "Transpose":
        moved = [axis for axis in node.attributes.get_ints("perm", ()) if before[axis] != 1]
        return "perm" in node.attributes and moved == sorted(moved)
    if node.op_type == "Gather":
        return before[node.attributes.get_int("axis", 0)] == 1
    if node.op_type == "Slice":
        steps = node.inputs[4] if len(node.inputs) > 4 else None
        return steps is None or (steps.const_value is not None and bool((steps.const_value.numpy() > 0).all()))
    return node.op_type == "Expand"


def _row_inputs(node: ir.Node) -> list[ir.Value]:
    """The inputs that have the output's rows, if the node treats each row of the last axis alone; else none."""
    shape = node.outputs[0].shape
    if not _is_simple(shape) or len(shape) < 3 or not isinstance(shape[-1], int):
        return []
    if any(value.uses() for value in node.outputs[1:]) or any(v is None or v.shape is None for v in node.inputs):
        return []
    rows = [value for value in node.inputs if value.shape[:-1] == shape[:-1] and isinstance(value.shape[-1], int)]
    others = [value for value in node.inputs if value not in rows]
    if node.op_type == "MatMul":
        return rows if others == [node.inputs[1]] and len(others[0].shape) == 2 else []
    along_last = node.op_type in _ALONG_AXIS and node.attributes.get_int("axis", -1) in (-1, len(shape) - 1)
    return rows if (along_last or node.op_type in _ELEMENTWISE) and all(len(v.shape) <= 1 for v in others) else []


def _matrix_shape(shape: ir.Shape) -> ir.Shape:
    fixed = math.prod(size for size in shape[:-1] if isinstance(size, int))
    free = [size for size in shape[:-1] if not isinstance(size, int)]
    return ir.Shape([f"{fixed}*({free[0]})" if free else fixed, shape[-1]])


def _shape_constant(shape: ir.Shape) -> ir.Node:
    sizes = np.array([size if isinstance(size, int) else -1 for size in shape], np.int64)
    return ir.node("Constant", [], {"value": ir.tensor(sizes)})


def _reshape(value: ir.Value, shape: ir.Shape) -> list[ir.Node]:
    constant = _shape_constant(shape)
    return [
        constant,
        ir.node("Reshape", [value, constant.outputs[0]], outputs=[ir.Value(shape=shape, type=value.type)]),
    ]
