"""Rewrites that leave fewer reshapes in a graph. They rely on the shapes that tracing recorded."""

import math

import numpy as np
import onnx_ir as ir

_RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}
_ELEMENTWISE = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "Gelu"}
_ALONG_AXIS = {"Concat", "LayerNormalization", "Softmax"}

#: A size for each axis; a free axis has its formula.
Shape = tuple[int | str, ...]


def merge_reshapes(graph: ir.Graph) -> None:
    """Turn each chain of nodes that move no data into one reshape to a constant shape, or into nothing."""
    for node in list(graph):
        result = node.outputs[0]
        if (shape := _shape(result)) is None or not _only_reshapes(node, shape):
            continue
        source = _first_input(node)
        while _shape(source) != shape and (before := source.producer()) and before.op_type in _RESHAPES:
            source = _first_input(before)
        if _shape(source) == shape and not result.is_graph_output():
            result.replace_all_uses_with(source)
            continue
        graph.insert_before(node, constant := _shape_constant(shape))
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
        if (shape := _shape(result)) is None or result.is_graph_output():
            continue
        rows = _row_inputs(node, shape)
        if not rows or not (node.op_type == "MatMul" or any(value in flat for value in rows)):
            continue
        for index, value in enumerate(node.inputs):
            if value in rows:
                if value not in flat:
                    graph.insert_before(node, nodes := _reshape(value, _as_matrix(rows[value])))
                    flat[value] = nodes[-1].outputs[0]
                node.replace_input_with(index, flat[value])
        if node.op_type in _ALONG_AXIS:
            node.attributes["axis"] = ir.AttrInt64("axis", -1)
        users = list(result.uses())
        graph.insert_after(node, nodes := _reshape(result, shape))
        result.shape = ir.Shape(_as_matrix(shape))
        flat[nodes[-1].outputs[0]] = result
        for user, index in users:
            user.replace_input_with(index, nodes[-1].outputs[0])


def _first_input(node: ir.Node) -> ir.Value:
    assert node.inputs[0] is not None
    return node.inputs[0]


def _shape(value: ir.Value | None) -> Shape | None:
    """The value's shape, if a constant with one -1 can state it."""
    if value is None or value.shape is None or value.shape.has_unknown_dim():
        return None
    shape = tuple(size if isinstance(size, int) else str(size) for size in value.shape)
    return shape if 0 not in shape and sum(isinstance(size, str) for size in shape) <= 1 else None


def _only_reshapes(node: ir.Node, after: Shape) -> bool:
    if node.op_type in _RESHAPES:
        return True
    before = _shape(node.inputs[0]) if node.inputs else None
    if before is None or [size for size in before if size != 1] != [size for size in after if size != 1]:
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


def _row_inputs(node: ir.Node, shape: Shape) -> dict[ir.Value, Shape]:
    """The inputs that have the output's rows, if the node treats each row of the last axis alone; else none."""
    if len(shape) < 3 or isinstance(shape[-1], str) or any(value.uses() for value in node.outputs[1:]):
        return {}
    rows, other_ranks = {}, []
    for value in node.inputs:
        if value is None or (own := _shape(value)) is None:
            return {}
        if own[:-1] == shape[:-1] and isinstance(own[-1], int):
            rows[value] = own
        else:
            other_ranks.append(len(own))
    if node.op_type == "MatMul":
        return rows if node.inputs[0] in rows and other_ranks == [2] else {}
    along_last = node.op_type in _ALONG_AXIS and node.attributes.get_int("axis", -1) in (-1, len(shape) - 1)
    return rows if (along_last or node.op_type in _ELEMENTWISE) and max(other_ranks, default=0) <= 1 else {}


def _as_matrix(shape: Shape) -> Shape:
    fixed = math.prod(size for size in shape[:-1] if isinstance(size, int))
    free = [size for size in shape[:-1] if isinstance(size, str)]
    return f"{fixed}*({free[0]})" if free else fixed, shape[-1]


def _shape_constant(shape: Shape) -> ir.Node:
    sizes = np.array([size if isinstance(size, int) else -1 for size in shape], np.int64)
    return ir.node("Constant", [], {"value": ir.tensor(sizes)})


def _reshape(value: ir.Value, shape: Shape) -> list[ir.Node]:
    constant, result = _shape_constant(shape), ir.Value(shape=ir.Shape(shape), type=value.type)
    return [constant, ir.node("Reshape", [value, constant.outputs[0]], outputs=[result])]
