"""Making a traced graph lean. For one hop, the number of operators costs more than their arithmetic.

onnxscript's own optimiser is not used: it takes `x + 1e-10` for `x + 0` and drops the term.
"""

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript.optimizer import fold_constants

_ROUNDS = 3
_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")


def tidy(model: ir.Model) -> onnx.ModelProto:
    """Fold constants and merge reshapes. Drop what only served tracing, such as this machine's paths."""
    common.InlinePass()(model)
    for _ in range(_ROUNDS):
        fold_constants(model, onnx_shape_inference=True)
        for node in list(model.graph):
            if _only_reshapes(node):
                _merge_reshape(model.graph, node)
        common.RemoveUnusedNodesPass()(model)
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
        common.DeduplicateInitializersPass()(model)
        common.CommonSubexpressionEliminationPass()(model)
    common.RemoveUnusedOpsetsPass()(model)
    common.OutputFixPass()(model)
    common.NameFixPass()(model)
    common.ClearMetadataAndDocStringPass()(model)
    for value in (*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values()):
        value.metadata_props.clear()
    proto = ir.to_proto(model)
    del proto.graph.value_info[:]  # Their free lengths would stay free when a runtime fixes `samples`.
    return proto


def _long_axes(shape: ir.Shape) -> list[int | ir.SymbolicDim]:
    return [size for size in shape if size != 1]


def _is_known(shape: ir.Shape | None) -> bool:
    return shape is not None and not shape.has_unknown_dim() and 0 not in list(shape)


def _only_reshapes(node: ir.Node) -> bool:
    """Whether the node leaves every value where it is in memory, and its shape has at most one free axis."""
    source, shape = node.inputs[0] if node.inputs else None, node.outputs[0].shape
    if source is None or not _is_known(shape) or sum(not isinstance(size, int) for size in shape) > 1:
        return False
    if node.op_type in _RESHAPES:
        return True
    if not _is_known(source.shape) or _long_axes(source.shape) != _long_axes(shape):
        return False
    if node.op_type == "Transpose":
        moved = [axis for axis in node.attributes.get_ints("perm", ()) if source.shape[axis] != 1]
        return "perm" in node.attributes and moved == sorted(moved)
    if node.op_type == "Gather":
        return source.shape[node.attributes.get_int("axis", 0)] == 1
    if node.op_type == "Slice":
        steps = node.inputs[4] if len(node.inputs) > 4 else None
        return steps is None or (steps.const_value is not None and (steps.const_value.numpy() > 0).all())
    return node.op_type == "Expand"


def _merge_reshape(graph: ir.Graph, node: ir.Node) -> None:
    """Replace the node by one reshape to a constant shape, from the start of its chain; or by nothing."""
    source, result = node.inputs[0], node.outputs[0]
    while source.shape != result.shape and (before := source.producer()) and before.op_type in _RESHAPES:
        source = before.inputs[0]
    if source.shape == result.shape and not result.is_graph_output():
        result.replace_all_uses_with(source)
        return
    sizes = np.array([size if isinstance(size, int) else -1 for size in result.shape], np.int64)
    constant = ir.node("Constant", [], {"value": ir.tensor(sizes)})
    graph.insert_before(node, constant)
    node.op_type = "Reshape"
    node.attributes.clear()
    node.resize_inputs(2)
    node.replace_input_with(0, source)
    node.replace_input_with(1, constant.outputs[0])
