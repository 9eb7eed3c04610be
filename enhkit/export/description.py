"""A graph's metadata and shapes as a JSON file, for runtimes that cannot read the metadata, such as a browser's."""

import json
from collections.abc import Iterable
from pathlib import Path

import onnx

from enhkit.errors import ConfigError
from enhkit.files import atomic_path


def has_description(graph: Path) -> bool:
    """Whether an export has left a description beside `graph`."""
    path = graph.with_suffix(".json")
    return path.is_file() and b'"enhkit_format"' in path.read_bytes()


def description_path(graph: Path) -> Path:
    """Where the description of `graph` goes. A file there that describes no graph is not given up for it."""
    path = graph.with_suffix(".json")
    if path.exists() and not has_description(graph):
        raise ConfigError(f"the graph's metadata would replace {path}, which is not from an export; use another name")
    return path


def write_description(graph: onnx.ModelProto, path: Path) -> None:
    """Write the metadata, with numbers as numbers, and the shape of each input and output, in their order."""
    facts: dict[str, object] = {entry.key: _typed(entry.key, entry.value) for entry in graph.metadata_props}
    facts["input_shapes"] = _shapes(graph.graph.input)
    facts["output_shapes"] = _shapes(graph.graph.output)
    with atomic_path(path) as unfinished:
        unfinished.write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")


def _typed(key: str, text: str) -> object:
    return text if key == "digest" or key.startswith("embed_") else json.loads(text)


def _shapes(values: Iterable[onnx.ValueInfoProto]) -> dict[str, list[int | str]]:
    return {
        value.name: [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim] for value in values
    }
