"""Leaving fewer reshapes in a graph, by the shapes that tracing recorded. onnxruntime does not merge them itself."""

import numpy as np
import onnx_ir as ir

_RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}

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
    """Whether the node, whose output has the shape `after`, leaves all values in their order."""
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


def _shape_constant(shape: Shape) -> ir.Node:
    sizes = np.array([size if isinstance(size, int) else -1 for size in shape], np.int64)
    return ir.node("Constant", [], {"value": ir.tensor(sizes)})
