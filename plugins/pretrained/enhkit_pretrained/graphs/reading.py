"""Reading ONNX files."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from enhkit import ConfigError
from enhkit_pretrained.places import refuse_pointer


def parse_graph(content: bytes, name: str) -> onnx.ModelProto:
    """The graph in a file's `content`. Errors call it `name`."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise ConfigError(f"{name} is not an ONNX graph, or is cut short") from error
    if not model.graph.input:
        raise ConfigError(f"{name} is not an ONNX graph, or is cut short")
    return model


def read_graph(path: Path) -> onnx.ModelProto:
    """A graph, with the weights that it keeps in files beside it."""
    if path.is_dir():
        raise ConfigError(f"{path} is a folder: name the .onnx file in it")
    refuse_pointer(path)
    model = parse_graph(path.read_bytes(), str(path))
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise ConfigError(f"{path} keeps its weights in another file, which cannot be read: {error}") from error
    return model


def input_shapes(model: onnx.ModelProto) -> dict[str, list[int]]:
    """The shape of each input. An axis of free size has size 0."""
    return {tensor.name: [axis.dim_value for axis in tensor.type.tensor_type.shape.dim] for tensor in model.graph.input}
