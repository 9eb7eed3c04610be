"""Cleaning a traced graph."""

import onnx
import onnx_ir as ir
from onnx_ir.passes import common


def tidy(model: ir.Model) -> onnx.ModelProto:
    """Drop what only served tracing: stack traces with this machine's paths, and the shapes of inner values."""
    common.ClearMetadataAndDocStringPass()(model)
    for value in (*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values()):
        value.metadata_props.clear()
    proto = ir.to_proto(model)
    del proto.graph.value_info[:]
    return proto
