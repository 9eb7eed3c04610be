"""Making a traced graph lean. For one hop, the number of operators costs more than their arithmetic.

onnxscript's own optimiser is not used: it takes `x + 1e-10` for `x + 0` and drops the term.
"""

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript.optimizer import fold_constants

from enhkit.export.reshapes import merge_reshapes

_ROUNDS = 3
#: A weight with fewer values is not worth an operator of its own.
_MIN_HALVED_VALUES = 256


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
    common.DeduplicateHashedInitializersPass()(model)  # Large ones too, such as a Fourier basis that is used twice.
    _halve_weights(model.graph)
    common.RemoveUnusedOpsetsPass()(model)
    common.OutputFixPass()(model)
    common.NameFixPass()(model)
    common.ClearMetadataAndDocStringPass()(model)
    for value in (*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values()):
        value.metadata_props.clear()
    proto = ir.to_proto(model)
    del proto.graph.value_info[:]  # Their free lengths would stay free when a runtime fixes `samples`.
    return proto


def _halve_weights(graph: ir.Graph) -> None:
    """Store in 16 bits each weight that loses nothing by it, as those of a model that was saved in 16 bits do.

    A `Cast` gives the same float32 values back. A runtime folds it when it opens the graph.
    """
    for weight in list(graph.initializers.values()):
        if weight.dtype != ir.DataType.FLOAT or weight.const_value is None or weight.is_graph_output():
            continue
        values = weight.const_value.numpy()
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if values.size < _MIN_HALVED_VALUES or not np.array_equal(halved, values):
            continue
        stored = ir.val(f"{weight.name}/half", const_value=ir.tensor(halved))
        cast = ir.node("Cast", [stored], {"to": ir.DataType.FLOAT})
        graph.register_initializer(stored)
        graph.insert_before(graph[0], cast)
        weight.replace_all_uses_with(cast.outputs[0])
        del graph.initializers[str(weight.name)]
