"""Store a trained model with the graph that runs it, both in 16 bits: `python bundle.py MODEL FOLDER`.

MODEL is a `voice-net`, or a separator of two talkers, which is then set to run on the engine `talkers`.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper
from onnx_ir.passes.common import DeduplicateHashedInitializersPass

import enhkit
from enhkit.config import read_config, write_config
from enhkit.export import export_frames, export_onnx
from enhkit_talkers.encoder import GRAPH

#: Smaller tensors are not worth an operator.
MIN_SIZE = 1024


def shrink(path: Path) -> None:
    """Store equal tensors once, and in 16 bits those that lose nothing by it. onnxruntime widens them on opening."""
    traced = ir.load(path)
    DeduplicateHashedInitializersPass()(traced)
    model = ir.to_proto(traced)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= MIN_SIZE and (values.astype(np.float16) == values).all():
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}_half"))
            model.graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)


def main(trained: str, folder: Path) -> None:
    enhkit.save_model(enhkit.load_model(trained), folder, half=True)
    model = enhkit.load_model(folder)
    if enhkit.is_runnable(model):
        graph = folder / "model.onnx"
        export_onnx(model, graph)
        write_config(read_config(folder / "config.yaml") | {"engine": "talkers"}, folder / "config.yaml")
    else:
        graph = folder / GRAPH
        export_frames(model, graph)
    shrink(graph)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
