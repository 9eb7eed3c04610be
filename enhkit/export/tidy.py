"""Making a traced graph lean. For one hop, the number of operators costs more than their arithmetic.

onnxscript's own optimiser is not used: it takes `x + 1e-10` for `x + 0` and drops the term.
"""

import onnx
import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript.optimizer import fold_constants

from enhkit.export.reshapes import merge_reshapes

_ROUNDS = 3


def tidy(model: ir.Model) -> onnx.ModelProto:
    """Fold constants and merge reshapes. Drop what only served tracing, such as this machine's paths."""
    common.InlinePass()(model)
    for _ in range(_ROUNDS):
        fold_constants(model, onnx_shape_inference=True)
        merge_reshapes(model.graph)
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
